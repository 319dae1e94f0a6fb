"""Brings one PR to the comment, labels and check that it should have. Every event ends here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from msgspec.structs import replace

from bot.core import labels
from bot.core.report import Comparison
from bot.core.settings import Settings
from bot.github.api import Refused, Unavailable
from bot.github.check import write_check
from bot.github.migration import migrated
from bot.github.notes import missing_release_note, notes_on
from bot.github.obey import Orders
from bot.github.payloads import Pull, WorkflowRun, iso
from bot.github.pull import LivePull
from bot.github.repository import Repository
from bot.github.standing import WAITING, Standing, assess, cannot_rerun, runs_before_rerun_label
from bot.github.state import Posted, State, find_posted, state_line
from bot.github.stored import digest
from bot.github.view import View, view_of

MERGEABILITY_WAIT = timedelta(hours=1)


@dataclass(frozen=True)
class Outcome:
    signature: str
    view: View | None = None  # None: the PR was left alone
    awaited: tuple[int, ...] = ()  # runs whose end may come with no event
    again: bool = False
    sibling: int | None = None  # the PR that holds the check on this one's commit


def signature(pull: Pull, names: set[str]) -> str:
    """Changes when the PR changes in a way that matters. Chatter does not."""
    ours = sorted(name for name in names if name.startswith((labels.PREFIX, labels.RELEASE_NOTES)))
    return digest(pull.head.sha, pull.base.ref, pull.base.sha, pull.state, ours)


@dataclass
class Publisher:
    repository: Repository
    settings: Settings
    report_url: str
    keep_report: Callable[[int, Comparison], None]
    warn: Callable[[str], None]
    has_labels: bool = False

    def reconcile(self, number: int, own_run: WorkflowRun | None = None) -> Outcome:
        """`own_run` is the run that this job is part of, if it also measured."""
        try:
            return self._reconcile(number, own_run)
        except (Unavailable, Refused):
            # A POST may have landed, or a comment gone, so all is read before it is tried again.
            self.repository.api.sleep(2)
            return self._reconcile(number, own_run)

    def create_labels(self) -> None:
        if not self.has_labels:
            existing = self.repository.label_names()
            for name, (color, description) in labels.label_catalogue(self.settings).items():
                if name.lower() not in existing:
                    self.repository.create_label(name, color, description)
            self.has_labels = True

    def _reconcile(self, number: int, own_run: WorkflowRun | None) -> Outcome:
        pull = LivePull(self.repository, self.settings, self.repository.pull(number))
        left_alone = Outcome(signature(pull.data, pull.labels))
        if own_run:
            if own_run.head_sha != pull.head:
                return left_alone
            pull.adopt(own_run)
        comments = self.repository.comments(number)
        posted = find_posted(comments, self.settings.github.login)
        if not pull.is_open and (not pull.runs or posted.state.settled == _progress(pull)):
            return left_alone

        orders = Orders(pull, posted.state)
        if pull.is_open:
            with self._if_allowed("answer commands"):
                orders.obey(comments)
        standing = self._start_reruns(assess(pull, orders.state.result, self.report_url))
        if standing.comparison:
            self.keep_report(number, standing.comparison)
        state = replace(orders.state, result=standing.result or orders.state.result)
        if standing.comparison and state.acceptance and state.acceptance.format == 1:
            shown = orders.state.result.text if orders.state.result else ""
            acceptance = migrated(state.acceptance, shown, standing.comparison, pull.patch)
            state = replace(state, acceptance=acceptance)
        notes = list(notes_on(pull))
        view = view_of(standing, state, pull.head, notes, self.settings.github)
        settled = "" if standing.phase in WAITING else _progress(pull)

        # The comment holds the state, so it goes after the writes that the state vouches for.
        with self._if_allowed("set labels"):
            self._write_labels(pull, view, standing)
        sibling = None
        with self._if_allowed("set the check"):
            sibling = write_check(pull, view)
        with self._if_allowed("comment"):
            self._write_comment(pull, posted, replace(state, settled=settled), view)
            for comment in orders.to_thank:
                self.repository.thumb_up(comment)

        awaited = (*pull.runs.values(), standing.run) if standing.phase == "pending" else ()
        return Outcome(
            signature(pull.data, pull.labels),
            view,
            tuple({run.id for run in awaited if run}),
            again=orders.more or self._may_turn_out_a_conflict(pull, standing),
            sibling=sibling if pull.is_open else None,
        )

    def _may_turn_out_a_conflict(self, pull: LivePull, standing: Standing) -> bool:
        recent = pull.data.updated_at > iso(self.repository.api.now, before=MERGEABILITY_WAIT)
        return standing.phase == "no_run" and pull.data.mergeable is None and recent

    def _start_reruns(self, standing: Standing) -> Standing:
        for run in standing.rerun:
            try:
                self.repository.rerun(run.id)
            except Refused as error:
                if not self.repository.run(run.id).under_way:
                    return cannot_rerun(run, standing.detail, f"GitHub refused ({error.status})")
        return standing

    def _write_labels(self, pull: LivePull, view: View, standing: Standing) -> None:
        missing = {
            label
            for label in view.labels - pull.labels
            if not pull.removed_by_a_person(label, since=pull.pushed_at)
        }
        if self.settings.github.release_notes == "apply":
            note = missing_release_note(pull)
            if note and not pull.removed_by_a_person(note) and self.repository.label(note):
                missing.add(note)
        if missing:
            self.create_labels()
            pull.add_labels(missing)
        for label in sorted(pull.labels.intersection(labels.STATUS_LABELS) - view.labels):
            pull.remove_label(label)
        ended = standing.phase not in WAITING and labels.RERUN in pull.labels
        if ended and (standing.phase == "skipped" or not runs_before_rerun_label(pull)):
            pull.remove_label(labels.RERUN)

    def _write_comment(self, pull: LivePull, posted: Posted, state: State, view: View) -> None:
        state = replace(state, view=digest(view.text))
        body = state_line(state) + view.text
        if not posted.comment:
            if view.wants_comment:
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


def _progress(pull: LivePull) -> str:
    return digest(sorted(run.progress for run in pull.runs.values()))
