"""Brings one PR to the comment, labels and check that it should have. Every event ends here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from bot.core.digests import digest_of
from bot.core.report import Comparison
from bot.github import labels
from bot.github.client.api import Refused, Unavailable
from bot.github.client.payloads import Comment, Pull, WorkflowRun, iso, login_of
from bot.github.client.repository import Repository
from bot.github.commands.runner import CommandRunner
from bot.github.comment_state import CommentState, find_posted
from bot.github.live_pull import LivePull
from bot.github.publish.acceptance_migration import migrated
from bot.github.publish.display import Display, display_for, may_yet_start
from bot.github.publish.merge_queue import explain_failure, has_verdict, held, hold_on
from bot.github.publish.pull_status import WAITING, PullStatus, Recall, assess, cannot_rerun
from bot.github.publish.writes import Writes
from bot.github.queued_pull import in_merge_queue
from bot.github.settings import ACTIONS_BOT, FileSettings

MERGEABILITY_WAIT = timedelta(hours=1)


@dataclass
class Reconciled:
    pull_digest: str = ""
    display: Display | None = None  # None: the PR was left alone
    awaited: tuple[int, ...] = ()  # the runs that it waits for
    unannounced: dict[int, str] = field(default_factory=dict)  # as the cursor's
    again: bool = False  # the PR must stay in the queue
    siblings: dict[int, int] = field(default_factory=dict)  # as in Writes
    behind: set[int] = field(default_factory=set)  # the PRs in the merge queue that wait for it
    comment: tuple[int, str] | None = None  # as the cursor's
    was_denied: bool = False  # the token may not make some write


def pull_digest(pull: Pull, names: set[str]) -> str:
    """Changes with the PR's commits, state and our labels, but not with its comments."""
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
    has_labels: bool = False
    reported: set[str] = field(default_factory=set)

    def reconcile(
        self, number: int, own_run: WorkflowRun | None = None, known_comment: int = 0
    ) -> Reconciled:
        """`own_run` is the run that this job is part of, if it also measured."""
        try:
            return self._reconcile(number, own_run, known_comment)
        except (Unavailable, Refused):
            # The failed write may have taken effect, so start over and read the PR again.
            self.repository.api.sleep(2)
            return self._reconcile(number, own_run, known_comment, is_retry=True)

    def create_labels(self) -> None:
        if not self.has_labels:
            existing = self.repository.label_names()
            for name, (color, description) in labels.label_catalogue(self.settings).items():
                if name.lower() not in existing:
                    self.repository.create_label(name, color, description)
            self.has_labels = True

    def _reconcile(
        self, number: int, own_run: WorkflowRun | None, known: int, *, is_retry: bool = False
    ) -> Reconciled:
        pull = LivePull(self.repository, self.settings, self.repository.pull(number))
        outcome = Reconciled(pull_digest(pull.data, pull.labels))
        if own_run:
            if own_run.head_sha != pull.head:
                return outcome
            pull.adopt(own_run)
        comments = self.repository.comments(number)
        posted = find_posted(comments, self.settings.github.login, known)
        if not pull.is_open and (not pull.runs or posted.state.settled == _runs_digest(pull)):
            return outcome

        writes = Writes(pull, self.create_labels, self.warn, partial(self._display_of, own_run))
        commands = CommandRunner(pull, posted.state)
        if pull.is_open:
            with writes.needing("pull-requests", "answer commands"):
                commands.carry_out_all(comments)
        status = self._assess(pull, commands.state, writes, outcome)
        state = replace(commands.state, result=status.result or commands.state.result)
        if status.comparison and state.acceptance and state.acceptance.format == 1:
            shown = commands.state.result.text if commands.state.result else ""
            acceptance = migrated(state.acceptance, shown, status.comparison, pull.patch)
            state = replace(state, acceptance=acceptance)
        outcome.display = display = display_for(pull, status, state)

        # The comment is written last, since its state records that the other writes are done.
        writes.verdict(pull, display)
        writes.labels(display, status)
        is_due = status.phase in WAITING or writes.was_denied or writes.error
        settled = "" if is_due else _runs_digest(pull)
        with writes.needing("pull-requests", "comment"):
            written = writes.comment(posted, replace(state, settled=settled), display)
            outcome.comment = (written, display.key) if written and pull.is_open else None
            for comment in commands.to_thumb_up:
                self.repository.thumb_up(comment)
        if not own_run:
            self._reconcile_merge_queue(writes, state, comments, outcome, is_retry)
        if writes.error:
            raise writes.error

        outcome.pull_digest = pull_digest(pull.data, pull.labels)
        outcome.again = commands.has_more or (status.phase == "no_run" and _is_unsettled(pull))
        # No event on this PR will tell that the settings were mended.
        outcome.again |= status.phase == "broken_settings" and pull.is_open
        outcome.siblings, outcome.was_denied = writes.siblings, writes.was_denied
        return outcome

    def _reconcile_merge_queue(
        self,
        writes: Writes,
        state: CommentState,
        comments: Sequence[Comment],
        outcome: Reconciled,
        is_retry: bool,
    ) -> None:
        with writes.needing("statuses", "answer the merge queue"):
            if not (queued := in_merge_queue(writes.pull)):
                return
            hold = hold_on(queued)
            if not is_retry and has_verdict(queued, hold):
                return
            status = self._assess(queued, CommentState(), writes, outcome)
            display = display_for(queued, status, replace(state, result=status.result))
            # The status is written last, since it records that the reply is done.
            with writes.needing("pull-requests", "comment"):
                explain_failure(queued, display, comments)
            writes.verdict(queued, held(display, hold))
            outcome.behind = queued.numbers_behind()
            if hold == "waiting_ahead":  # so that its runs stay known, however long the list gets
                outcome.awaited += tuple(run.id for run in queued.runs.values())

    def _display_of(self, own_run: WorkflowRun | None, other: LivePull) -> Display | None:
        """What another PR on the same commit should show. Only reads."""
        comments = self.repository.comments(other.number)
        state = find_posted(comments, self.settings.github.login).state
        if not own_run or other.skipped_by:
            status = assess(other, state.result, self.report_url, self.recall, self.settings_fault)
        elif state.result and state.result.head == other.head:
            status = PullStatus("result", result=state.result)
        else:  # Its own run will publish, and count this PR then.
            return None
        return display_for(other, status, replace(state, result=status.result))

    def _assess(
        self, pull: LivePull, state: CommentState, writes: Writes, outcome: Reconciled
    ) -> PullStatus:
        """Also starts any reruns, keeps a new report, and notes the runs to wait for."""
        status = assess(pull, state.result, self.report_url, self.recall, self.settings_fault)
        status = self._start_reruns(status, writes)
        if status.comparison:
            name = f"pr-{pull.number}" + "-queue" * pull.is_queued
            self.keep_report(name, status.comparison)
            self.reported.add(name)
        if status.phase == "pending" and status.run:
            runs = {run.id: run for run in (*pull.runs.values(), status.run)}
            outcome.awaited += tuple(runs)
            for run in runs.values():
                if run in status.rerun and self.settings.github.login == ACTIONS_BOT:
                    outcome.unannounced[run.id] = iso(self.repository.api.now)
                elif run.under_way and login_of(run.triggering_actor) == ACTIONS_BOT:
                    outcome.unannounced[run.id] = run.run_started_at
        return status

    def _start_reruns(self, status: PullStatus, writes: Writes) -> PullStatus:
        for run in status.rerun:
            obstacle = ""
            with writes.needing("actions", "rerun the measuring workflow"):
                try:
                    self.repository.rerun(run.id)
                except Refused as error:
                    if error.lacks_permission:
                        obstacle = "the bot's token lacks `actions: write`. It will try again"
                        raise
                    if not self.repository.run(run.id).under_way:
                        obstacle = f"GitHub refused ({error.status})"
            if obstacle:
                return cannot_rerun(run, status.detail, obstacle)
        return status


def _is_unsettled(pull: LivePull) -> bool:
    """Whether a PR with no run may still get one, or turn out to have a conflict."""
    is_recent = pull.data.updated_at > iso(pull.repository.api.now, before=MERGEABILITY_WAIT)
    return (is_recent and pull.data.mergeable is None) or may_yet_start(pull)


def _runs_digest(pull: LivePull) -> str:
    return digest_of(sorted(run.progress for run in pull.runs.values()))
