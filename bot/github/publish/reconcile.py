"""Brings one PR to the comment, labels and check that it should have. Every event ends here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from msgspec.structs import replace

from bot.core.digests import digest_of
from bot.core.report import Comparison
from bot.github import labels
from bot.github.client.api import Refused, Unavailable
from bot.github.client.payloads import Pull, WorkflowRun, iso
from bot.github.client.repository import Repository
from bot.github.commands.runner import CommandRunner
from bot.github.comment_state import CommentState, Posted, find_posted, state_line
from bot.github.live_pull import LivePull
from bot.github.publish.acceptance_migration import migrated
from bot.github.publish.check import write_check
from bot.github.publish.display import Display, display_for
from bot.github.publish.pull_notes import missing_release_note
from bot.github.publish.pull_status import WAITING, PullStatus, assess, cannot_rerun
from bot.github.settings import FileSettings

MERGEABILITY_WAIT = timedelta(hours=1)


@dataclass(frozen=True)
class Reconciled:
    pull_digest: str
    display: Display | None = None  # None: the PR was left alone
    awaited: tuple[int, ...] = ()  # runs whose end may come with no event
    again: bool = False  # the PR must stay in the queue
    sibling: int | None = None  # the PR that holds the check on this one's commit


def pull_digest(pull: Pull, names: set[str]) -> str:
    """Changes with the PR's commits, state and our labels, but not with its comments."""
    ours = sorted(name for name in names if name.startswith((labels.PREFIX, labels.RELEASE_NOTES)))
    return digest_of(pull.head.sha, pull.base.ref, pull.base.sha, pull.state, ours)


@dataclass
class Publisher:
    repository: Repository
    settings: FileSettings
    report_url: str
    keep_report: Callable[[int, Comparison], None]
    warn: Callable[[str], None]
    has_labels: bool = False

    def reconcile(self, number: int, own_run: WorkflowRun | None = None) -> Reconciled:
        """`own_run` is the run that this job is part of, if it also measured."""
        try:
            return self._reconcile(number, own_run)
        except (Unavailable, Refused):
            # The failed write may have taken effect, so start over and read the PR again.
            self.repository.api.sleep(2)
            return self._reconcile(number, own_run)

    def create_labels(self) -> None:
        if not self.has_labels:
            existing = self.repository.label_names()
            for name, (color, description) in labels.label_catalogue(self.settings).items():
                if name.lower() not in existing:
                    self.repository.create_label(name, color, description)
            self.has_labels = True

    def _reconcile(self, number: int, own_run: WorkflowRun | None) -> Reconciled:
        pull = LivePull(self.repository, self.settings, self.repository.pull(number))
        left_alone = Reconciled(pull_digest(pull.data, pull.labels))
        if own_run:
            if own_run.head_sha != pull.head:
                return left_alone
            pull.adopt(own_run)
        comments = self.repository.comments(number)
        posted = find_posted(comments, self.settings.github.login)
        if not pull.is_open and (not pull.runs or posted.state.settled == _runs_digest(pull)):
            return left_alone

        commands = CommandRunner(pull, posted.state)
        if pull.is_open:
            with self._if_allowed("answer commands"):
                commands.carry_out_all(comments)
        status = self._start_reruns(assess(pull, commands.state.result, self.report_url))
        if status.comparison:
            self.keep_report(number, status.comparison)
        state = replace(commands.state, result=status.result or commands.state.result)
        if status.comparison and state.acceptance and state.acceptance.format == 1:
            shown = commands.state.result.text if commands.state.result else ""
            acceptance = migrated(state.acceptance, shown, status.comparison, pull.patch)
            state = replace(state, acceptance=acceptance)
        display = display_for(pull, status, state)
        settled = "" if status.phase in WAITING else _runs_digest(pull)

        # The comment is written last, since its state records that the other writes are done.
        with self._if_allowed("set labels"):
            self._write_labels(pull, display, status)
        sibling = None
        with self._if_allowed("set the check"):
            sibling = write_check(pull, display)
        with self._if_allowed("comment"):
            self._write_comment(pull, posted, replace(state, settled=settled), display)
            for comment in commands.to_thumb_up:
                self.repository.thumb_up(comment)

        awaited = (*pull.runs.values(), status.run) if status.phase == "pending" else ()
        run_ids = tuple({run.id for run in awaited if run})
        again = commands.has_more or self._may_turn_out_a_conflict(pull, status)
        digest = pull_digest(pull.data, pull.labels)
        return Reconciled(digest, display, run_ids, again, sibling if pull.is_open else None)

    def _may_turn_out_a_conflict(self, pull: LivePull, status: PullStatus) -> bool:
        recent = pull.data.updated_at > iso(self.repository.api.now, before=MERGEABILITY_WAIT)
        return status.phase == "no_run" and pull.data.mergeable is None and recent

    def _start_reruns(self, status: PullStatus) -> PullStatus:
        for run in status.rerun:
            try:
                self.repository.rerun(run.id)
            except Refused as error:
                if not self.repository.run(run.id).under_way:
                    return cannot_rerun(run, status.detail, f"GitHub refused ({error.status})")
        return status

    def _write_labels(self, pull: LivePull, display: Display, status: PullStatus) -> None:
        missing = {
            label
            for label in display.labels - pull.labels
            if not pull.removed_by_a_person(label, since=pull.pushed_at)
        }
        if self.settings.github.release_notes == "apply":
            note = missing_release_note(pull)
            if note and not pull.removed_by_a_person(note) and self.repository.label(note):
                missing.add(note)
        if missing:
            self.create_labels()
            pull.add_labels(missing)
        for label in sorted(pull.labels.intersection(labels.STATUS_LABELS) - display.labels):
            pull.remove_label(label)
        ended = status.phase not in WAITING and labels.RERUN in pull.labels
        if ended and (status.phase == "skipped" or not pull.runs_before_rerun_label()):
            pull.remove_label(labels.RERUN)

    def _write_comment(
        self, pull: LivePull, posted: Posted, state: CommentState, display: Display
    ) -> None:
        state = replace(state, view=digest_of(display.text))
        body = state_line(state) + display.text
        if not posted.comment:
            if display.wants_comment:
                self.repository.add_comment(pull.number, body)
        elif state != posted.state:
            self.repository.edit_comment(posted.comment.id, body)
        for duplicate in posted.duplicates:
            self.repository.delete_comment(duplicate.id)

    @contextmanager
    def _if_allowed(self, doing: str) -> Iterator[None]:
        """A fork's token is read-only, and a conversation can be locked."""
        try:
            yield
        except Refused as error:
            if error.status != 403:
                raise
            self.warn(f"The token may not {doing}. {error}")


def _runs_digest(pull: LivePull) -> str:
    return digest_of(sorted(run.progress for run in pull.runs.values()))
