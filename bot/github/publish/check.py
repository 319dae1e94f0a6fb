"""Creates or updates the check run on a PR's head commit."""

import re

from bot.github.client.payloads import CheckRun, Pull
from bot.github.client.repository import ignoring
from bot.github.comment_state import NOT_RUN
from bot.github.live_pull import LivePull
from bot.github.publish.display import Display

NAME = "Dr. PTE"
EXTERNAL_ID = re.compile(r"drpte:(\d{1,9}):\w+")
MAX_SUMMARY_BYTES = 65_535
RETIRED = {"conclusion": "neutral", "output": {"title": "Moved", "summary": f"See `{NAME}`."}}


class Checks:
    """The check runs of a commit, which other PRs may share."""

    def __init__(self, pull: LivePull) -> None:
        self._pull = pull
        self._shared = shared = self._latest(NAME)
        self.owner = int((shared.external_id or "").split(":")[1]) if shared else pull.number
        self.is_yielded = self.owner != pull.number and self._yields_to(self.owner)

    def write(self, display: Display) -> None:
        """A PR that yields the shared check to its owner gets a numbered one."""
        name, existing = NAME, self._shared
        if self.owner != self._pull.number:
            own = self._latest(numbered := f"{NAME} (#{self._pull.number})")
            if self.is_yielded:
                name, existing = numbered, own
            elif own:  # The PR now has the shared check, so its numbered one would go stale.
                with ignoring(403, 404):
                    self._pull.repository.edit_check(own.id, RETIRED)
        _write(self._pull, display, name, existing)

    def _latest(self, name: str) -> CheckRun | None:
        checks = self._pull.repository.checks(self._pull.head, name)
        ours = [check for check in checks if EXTERNAL_ID.fullmatch(check.external_id or "")]
        return max(ours, key=lambda check: check.id, default=None)

    def _yields_to(self, number: int) -> bool:
        """The owner keeps the check, unless only this PR targets the default branch."""
        pull, owner = self._pull, self._pull.repository.pull(number)
        is_still_here = owner.state == "open" and owner.head.sha == pull.head
        return is_still_here and (_targets_default(owner) or not _targets_default(pull.data))


def _write(pull: LivePull, display: Display, name: str, existing: CheckRun | None) -> None:
    external_id = f"drpte:{pull.number}:{display.key}"
    wanted = external_id, display.conclusion
    if existing and (existing.external_id, existing.conclusion) == wanted:
        return
    if not existing and not display.wants_status:
        return
    fields: dict[str, object] = {
        "name": name,
        "external_id": external_id,
        "status": "completed" if display.conclusion else "in_progress",
        "output": _output(display),
    }
    if display.conclusion:
        fields["conclusion"] = display.conclusion
    # A check cannot be reopened, nor lose an annotation. A newer one of its name replaces it.
    can_edit = existing and not existing.output.annotations_count
    if existing and can_edit and (display.conclusion or not existing.conclusion):
        with ignoring(403, 404):  # Only the app that created a check may edit it.
            pull.repository.edit_check(existing.id, fields)
            return
    pull.repository.add_check(pull.head, fields)


def _output(display: Display) -> dict[str, object]:
    fits = len(display.text.encode()) <= MAX_SUMMARY_BYTES
    level = "notice" if display.passes else "failure"
    annotations = [
        {
            "path": note.path,
            "start_line": note.line,
            "end_line": note.line + note.more_lines,
            "annotation_level": "warning" if note.title == NOT_RUN else level,
            "title": note.title,
            "message": note.message,
        }
        for note in display.line_notes
    ]
    return {
        "title": display.title,
        "summary": display.text if fits else "The result is in the bot's comment on the PR.",
        **({"annotations": annotations} if annotations else {}),
    }


def _targets_default(pull: Pull) -> bool:
    base = pull.base
    return bool(pull.state == "open" and base.repo and base.ref == base.repo.default_branch)
