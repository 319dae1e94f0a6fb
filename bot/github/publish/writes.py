"""Writes a PR's status, check, labels and comment. One that fails does not stop the rest."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from bot.github import labels
from bot.github.client.api import Refused, Unavailable
from bot.github.comment_state import MARKER, CommentState, Posted, comment_body
from bot.github.live_pull import LivePull
from bot.github.publish.check import Checks
from bot.github.publish.commit_status import write_status
from bot.github.publish.display import Display
from bot.github.publish.pull_notes import missing_release_note
from bot.github.publish.pull_status import WAITING, PullStatus


@dataclass
class Writes:
    pull: LivePull
    create_labels: Callable[[], None]
    warn: Callable[[str], None]
    display_of: Callable[[LivePull], Display | None]  # for another PR on the same commit
    was_denied: bool = False
    error: Refused | Unavailable | None = None  # the first, to raise once the rest is written
    # By PR: another on its commit that decides its status or has its check.
    siblings: dict[int, int] = field(default_factory=dict)

    @contextmanager
    def needing(self, permission: str, doing: str) -> Iterator[None]:
        try:
            yield
        except (Refused, Unavailable) as error:
            if isinstance(error, Unavailable) or error.status != 403:
                self.error = self.error or error
                return
            if self.pull.data.locked and "/comments" in str(error):
                self.warn(f"The conversation of PR {self.pull.number} is locked. {error}")
                return
            self.was_denied = True
            self.warn(
                f"The token may not {doing} on PR {self.pull.number}. Its job needs "
                f"`{permission}: write`, which `drpte init --force` gives it. {error}"
            )

    def verdict(self, commit: LivePull, display: Display) -> None:
        checks = None
        with self.needing("checks", "set the check"):
            checks = Checks(commit)
        owner = checks.owner if checks else None
        with self.needing("statuses", "set the commit status"):
            self.siblings |= write_status(commit, display, owner, self.display_of)
        if checks:
            if checks.is_yielded and commit.is_open:
                self.siblings.setdefault(commit.number, checks.owner)
            with self.needing("checks", "set the check"):
                checks.write(display)

    def labels(self, display: Display, status: PullStatus) -> None:
        with self.needing("pull-requests", "set labels"):
            self._add_labels(display)
        with self.needing("pull-requests", "remove labels"):
            self._remove_labels(display, status)

    def _add_labels(self, display: Display) -> None:
        pull = self.pull
        missing = {
            label
            for label in display.labels - pull.labels
            if not pull.removed_by_a_person(label, since=pull.pushed_at)
        }
        if pull.settings.github.release_notes == "apply":
            note = missing_release_note(pull)
            if note and not pull.removed_by_a_person(note) and pull.repository.label(note):
                missing.add(note)
        if missing:
            self.create_labels()
            pull.add_labels(missing)

    def _remove_labels(self, display: Display, status: PullStatus) -> None:
        pull = self.pull
        for label in sorted(pull.labels.intersection(labels.STATUS_LABELS) - display.labels):
            pull.remove_label(label)
        ended = status.phase not in WAITING and labels.RERUN in pull.labels
        if ended and (status.phase == "skipped" or not pull.runs_before_rerun_label()):
            pull.remove_label(labels.RERUN)

    def comment(self, posted: Posted, state: CommentState, display: Display) -> int | None:
        """Returns the comment's id, if there is one."""
        pull, repository = self.pull, self.pull.repository
        state, body = comment_body(replace(state, display=display.key), display.text)
        if not posted.comment:
            return pull.post_once(MARKER, body[len(MARKER) :]) if display.wants_comment else None
        if state != posted.state or not posted.is_intact:
            repository.edit_comment(posted.comment.id, body)
        for duplicate in posted.duplicates:
            repository.delete_comment(duplicate.id)
        return posted.comment.id
