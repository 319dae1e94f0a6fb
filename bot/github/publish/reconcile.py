"""Brings one PR to the comment, labels and check that it should have. Every event ends here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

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
from bot.github.publish.merge_queue import explain_failure, has_verdict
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
    sibling: int | None = None  # the PR that holds the check on this one's commit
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
            return self._reconcile(number, own_run, known_comment)

    def create_labels(self) -> None:
        if not self.has_labels:
            existing = self.repository.label_names()
            for name, (color, description) in labels.label_catalogue(self.settings).items():
                if name.lower() not in existing:
                    self.repository.create_label(name, color, description)
            self.has_labels = True

    def _reconcile(self, number: int, own_run: WorkflowRun | None, known: int) -> Reconciled:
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

        writes = Writes(pull, self.create_labels, self.warn)
        commands = CommandRunner(pull, posted.state)
        if pull.is_open:
            with writes.needing("pull-requests", "answer commands"):
                commands.carry_out_all(comments)
        status = self._assess(pull, commands.state, f"pr-{number}", outcome)
        state = replace(commands.state, result=status.result or commands.state.result)
        if status.comparison and state.acceptance and state.acceptance.format == 1:
            shown = commands.state.result.text if commands.state.result else ""
            acceptance = migrated(state.acceptance, shown, status.comparison, pull.patch)
            state = replace(state, acceptance=acceptance)
        outcome.display = display = display_for(pull, status, state)

        # The comment is written last, since its state records that the other writes are done.
        with writes.needing("pull-requests", "set labels"):
            writes.labels(display, status)
        sibling = writes.verdict(pull, display)
        settled = "" if status.phase in WAITING or writes.was_denied else _runs_digest(pull)
        with writes.needing("pull-requests", "comment"):
            written = writes.comment(posted, replace(state, settled=settled), display)
            outcome.comment = (written, display.key) if written and pull.is_open else None
            for comment in commands.to_thumb_up:
                self.repository.thumb_up(comment)
        if not own_run:
            self._reconcile_merge_queue(writes, state, comments, outcome)

        outcome.pull_digest = pull_digest(pull.data, pull.labels)
        outcome.again = commands.has_more or (status.phase == "no_run" and _is_unsettled(pull))
        outcome.sibling, outcome.was_denied = sibling if pull.is_open else None, writes.was_denied
        return outcome

    def _reconcile_merge_queue(
        self, writes: Writes, state: CommentState, comments: Sequence[Comment], outcome: Reconciled
    ) -> None:
        with writes.needing("statuses", "answer the merge queue"):
            queued = in_merge_queue(writes.pull)
            if not queued or has_verdict(queued):
                return
            status = self._assess(queued, CommentState(), f"pr-{queued.number}-queue", outcome)
            display = display_for(queued, status, replace(state, result=status.result))
            # The status is written last, since it records that the reply is done.
            with writes.needing("pull-requests", "comment"):
                explain_failure(queued, display, comments)
            writes.verdict(queued, display)

    def _assess(
        self, pull: LivePull, state: CommentState, name: str, outcome: Reconciled
    ) -> PullStatus:
        """Also starts any reruns, keeps a new report, and notes the runs to wait for."""
        status = self._start_reruns(assess(pull, state.result, self.report_url, self.recall))
        if status.comparison:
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

    def _start_reruns(self, status: PullStatus) -> PullStatus:
        for run in status.rerun:
            try:
                self.repository.rerun(run.id)
            except Refused as error:
                if not self.repository.run(run.id).under_way:
                    return cannot_rerun(run, status.detail, f"GitHub refused ({error.status})")
        return status


def _is_unsettled(pull: LivePull) -> bool:
    """Whether a PR with no run may still get one, or turn out to have a conflict."""
    is_recent = pull.data.updated_at > iso(pull.repository.api.now, before=MERGEABILITY_WAIT)
    return (is_recent and pull.data.mergeable is None) or may_yet_start(pull)


def _runs_digest(pull: LivePull) -> str:
    return digest_of(sorted(run.progress for run in pull.runs.values()))
