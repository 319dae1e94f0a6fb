"""Writes a PR's labels, status, check and comment. One that is refused does not stop the rest."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from bot.github import labels
from bot.github.client.api import Refused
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
    was_denied: bool = False

    @contextmanager
    def needing(self, permission: str, doing: str) -> Iterator[None]:
        try:
            yield
        except Refused as error:
            if error.status != 403:
                raise
            if self.pull.data.locked and "/comments" in str(error):
                self.warn(f"The conversation of PR {self.pull.number} is locked. {error}")
                return
            self.was_denied = True
            self.warn(
                f"The token may not {doing} on PR {self.pull.number}. Its job needs "
                f"`{permission}: write`, which `drpte init --force` gives it. {error}"
            )

    def verdict(self, commit: LivePull, display: Display) -> int | None:
        """Returns the PR that holds the check and status of this commit, if that is another."""
        sibling = None
        with self.needing("checks", "set the check"):
            checks = Checks(commit)
            sibling = checks.sibling
            checks.write(display)
        if not sibling:
            with self.needing("statuses", "set the commit status"):
                write_status(commit, display)
        return sibling

    def labels(self, display: Display, status: PullStatus) -> None:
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
        for label in sorted(pull.labels.intersection(labels.STATUS_LABELS) - display.labels):
            pull.remove_label(label)
        ended = status.phase not in WAITING and labels.RERUN in pull.labels
        if ended and (status.phase == "skipped" or not pull.runs_before_rerun_label()):
            pull.remove_label(labels.RERUN)

    def comment(self, posted: Posted, state: CommentState, display: Display) -> int | None:
        """Returns the comment's id, if there is one."""
        repository, bot = self.pull.repository, self.pull.settings.github.login
        state, body = comment_body(replace(state, display=display.key), display.text)
        if not posted.comment:
            if not display.wants_comment:
                return None
            return repository.add_only_comment(self.pull.number, body, MARKER, bot)
        if state != posted.state or not posted.is_intact:
            repository.edit_comment(posted.comment.id, body)
        for duplicate in posted.duplicates:
            repository.delete_comment(duplicate.id)
        return posted.comment.id
