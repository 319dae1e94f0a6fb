"""Brings one PR to the comment, labels and check that it should have. Every event ends here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

from msgspec.structs import replace

from bot.core.digests import digest_of
from bot.core.report import Comparison
from bot.github import labels
from bot.github.client.api import Refused, Unavailable
from bot.github.client.payloads import Pull, WorkflowRun, login_of
from bot.github.client.repository import Repository, ignoring
from bot.github.commands.runner import CommandRunner
from bot.github.comment_state import CommentState, Posted
from bot.github.live_pull import LivePull
from bot.github.publish.acceptance_migration import migrated
from bot.github.publish.display import Display, display_for, may_yet_start
from bot.github.publish.merge_queue import explain_failure, has_verdict, held, in_merge_queue
from bot.github.publish.pull_status import WAITING, PullStatus, Recall, assess, cannot_rerun
from bot.github.publish.uploaded_results import EXPIRED
from bot.github.publish.writes import Writes
from bot.github.settings import ACTIONS_BOT, FileSettings

MERGEABILITY_WAIT = timedelta(hours=1)


def pull_digest(pull: Pull, names: set[str]) -> str:
    """The digest changes with the PR's commits, state and our labels, but not its comments."""
    ours = sorted(name for name in names if name.startswith((labels.PREFIX, labels.RELEASE_NOTES)))
    return digest_of(pull.head.sha, pull.base.ref, pull.base.sha, pull.state, ours)


@dataclass
class Publisher:
    repository: Repository
    settings: FileSettings
    report_url: str
    keep_report: Callable[[str, Comparison], None]  # takes a name such as "pr-7"
    warn: Callable[[str], None]
    recall: Recall = field(default=lambda comparison: comparison)
    settings_fault: str = ""  # why the default branch's settings cannot be read
    own_run: WorkflowRun | None = None  # the run that this job is part of, if it also measured
    has_labels: bool = False
    reported: set[str] = field(default_factory=set)

    def reconcile(self, number: int, known_comment: int = 0) -> "Reconciliation":
        try:
            return Reconciliation(self, number).carry_out(known_comment)
        except (Unavailable, Refused):
            # The failed write may have taken effect, so start over and read the PR again.
            self.repository.api.sleep(2)
            return Reconciliation(self, number).carry_out(known_comment, is_retry=True)

    def create_labels(self) -> None:
        if not self.has_labels:
            existing = self.repository.label_names()
            for name, (color, description) in labels.label_catalogue(self.settings).items():
                if name.lower() not in existing:
                    self.repository.create_label(name, color, description)
            self.has_labels = True

    def assess(self, pull: LivePull, state: CommentState) -> PullStatus:
        return assess(pull, state.result, self.report_url, self.recall, self.settings_fault)

    def display_of(self, other: LivePull) -> Display | None:
        """Returns what another PR on the same commit should show, and writes nothing."""
        state = other.posted().state
        if not self.own_run or other.skipped_by:
            status = self.assess(other, state)
        elif state.result and state.result.head == other.head:
            status = PullStatus("result", result=state.result)
        else:  # Its own run will publish, and count this PR then.
            return None
        return display_for(other, status, replace(state, result=status.result))


class Reconciliation:
    """One pass over one PR, and what the next publisher must know of it."""

    def __init__(self, publisher: Publisher, number: int) -> None:
        self._publisher, self._repository = publisher, publisher.repository
        self.pull = LivePull(self._repository, publisher.settings, self._repository.pull(number))
        self.writes = Writes(
            self.pull, publisher.create_labels, publisher.warn, publisher.display_of
        )
        self.display: Display | None = None  # It stays None if the PR is left alone.
        self.comment: int | None = None
        self.awaited: tuple[int, ...] = ()  # the runs that the PR waits for
        self.unannounced: dict[int, str] = {}  # by run that will end with no event: its start
        self.behind: set[int] = set()  # the PRs in the merge queue that wait for this one
        self.again = False  # whether the PR needs another pass

    def carry_out(self, known_comment: int, *, is_retry: bool = False) -> "Reconciliation":
        pull, writes, own_run = self.pull, self.writes, self._publisher.own_run
        if own_run:
            if own_run.head_sha != pull.head:
                return self
            pull.adopt(own_run)
        posted = pull.posted(known_comment)
        if not pull.is_open and (not pull.runs or _is_published(pull, posted)):
            return self

        commands = CommandRunner(pull, posted.state)
        if pull.is_open:
            with writes.needing("pull-requests", "answer commands"):
                commands.carry_out_all()
        status = self._assess(pull, commands.state)
        # With no comment to hold its result, a PR that has passed outlasts its artifacts this way.
        has_expired = status.phase == "stale" and EXPIRED in status.detail
        if has_expired and not posted.comment and _is_published(pull, posted):
            commands.thumb_up()
            return self
        state = replace(commands.state, result=status.result or commands.state.result)
        if status.comparison and state.acceptance and state.acceptance.format == 1:
            shown = commands.state.result.text if commands.state.result else ""
            acceptance = migrated(state.acceptance, shown, status.comparison, pull.patch)
            state = replace(state, acceptance=acceptance)
        self.display = display = display_for(pull, status, state)

        # The comment is written last, since its state records that the other writes are done.
        writes.verdict(pull, display)
        writes.labels(display, status)
        is_due = status.phase in WAITING or writes.was_denied or writes.error
        settled = "" if is_due else _runs_digest(pull)
        with writes.needing("pull-requests", "comment"):
            self.comment = writes.comment(posted, replace(state, settled=settled), display)
            commands.thumb_up()
        if not own_run:
            with writes.needing("statuses", "answer the merge queue"):
                self._answer_merge_queue(state, is_retry)
        if writes.error:
            raise writes.error

        self.again = commands.has_more or (status.phase == "no_run" and _is_unsettled(pull))
        # No event on this PR will tell that the settings were mended.
        self.again |= status.phase == "broken_settings" and pull.is_open
        return self

    def _answer_merge_queue(self, state: CommentState, is_retry: bool) -> None:
        if not (queued := in_merge_queue(self.pull)):
            return
        hold = queued.hold()
        if not is_retry and has_verdict(queued, hold):
            return
        status = self._assess(queued, CommentState())
        display = display_for(queued, status, replace(state, result=status.result))
        # The status is written last, since it records that the reply is done.
        with self.writes.needing("pull-requests", "comment"):
            explain_failure(queued, display)
        self.writes.verdict(queued, held(display, hold))
        self.behind = queued.numbers_behind()
        if hold == "waiting_ahead":  # Its runs must stay known, however long the list gets.
            self.awaited += tuple(run.id for run in queued.runs.values())

    def _assess(self, pull: LivePull, state: CommentState) -> PullStatus:
        """This also starts any reruns, keeps a new report, and notes the runs to wait for."""
        status = self._start_reruns(self._publisher.assess(pull, state))
        if status.comparison:
            name = f"pr-{pull.number}" + "-queue" * pull.is_queued
            self._publisher.keep_report(name, status.comparison)
            self._publisher.reported.add(name)
        if status.phase == "pending" and status.run:
            runs = {run.id: run for run in (*pull.runs.values(), status.run)}
            self.awaited += tuple(runs)
            for run in runs.values():
                if run in status.rerun and pull.settings.github.login == ACTIONS_BOT:
                    self.unannounced[run.id] = self._repository.api.ago()
                elif run.under_way and login_of(run.triggering_actor) == ACTIONS_BOT:
                    self.unannounced[run.id] = run.run_started_at
        return status

    def _start_reruns(self, status: PullStatus) -> PullStatus:
        for run in status.rerun:
            obstacle = ""
            with self.writes.needing("actions", "rerun the measuring workflow"):
                try:
                    self._repository.rerun(run.id)
                except Refused as error:
                    if error.lacks_permission:
                        obstacle = "the bot's token lacks `actions: write`. It will try again"
                        raise
                    if not self._repository.run(run.id).under_way:
                        obstacle = f"GitHub refused ({error.status})"
            if obstacle:
                return cannot_rerun(run, status.detail, obstacle)
        return status


def _is_unsettled(pull: LivePull) -> bool:
    """A PR with no run may still get one, or turn out to have a conflict."""
    is_recent = pull.data.updated_at > pull.repository.api.ago(MERGEABILITY_WAIT)
    return (is_recent and pull.data.mergeable is None) or may_yet_start(pull)


def _is_published(pull: LivePull, posted: Posted) -> bool:
    """Whether the PR shows how its runs ended. If it has no comment, its status tells."""
    if posted.comment:
        return posted.state.settled == _runs_digest(pull)
    with ignoring(403):
        return bool((status := pull.final_status()) and status.state == "success")
    return False


def _runs_digest(pull: LivePull) -> str:
    return digest_of(sorted(run.progress for run in pull.runs.values()))
