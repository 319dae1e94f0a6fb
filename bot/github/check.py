"""Keeps the check run on a PR's head commit as the view has it."""

import re

from bot.github.payloads import CheckRun
from bot.github.pull import LivePull
from bot.github.repository import ignoring
from bot.github.view import View

NAME = "Dr. PTE"
EXTERNAL_ID = re.compile(r"drpte:(\d{1,9}):\w+")
MAX_SUMMARY_BYTES = 65_535


def write_check(pull: LivePull, view: View) -> None:
    name, existing = NAME, _latest(pull, NAME)
    if existing and _belongs_to_a_sibling(pull, existing):
        name = f"{NAME} (#{pull.number})"
        existing = _latest(pull, name)
    external_id = f"drpte:{pull.number}:{view.key}"
    if existing and (existing.external_id, existing.conclusion) == (external_id, view.conclusion):
        return
    if not existing and view.status == "no_run":
        return
    fits = len(view.text.encode()) <= MAX_SUMMARY_BYTES
    fields: dict[str, object] = {
        "name": name,
        "external_id": external_id,
        "status": "completed" if view.conclusion else "in_progress",
        "output": {
            "title": view.status.replace("_", " ").capitalize(),
            "summary": view.text if fits else "The result is in the bot's comment on the PR.",
        },
    }
    if view.conclusion:
        fields["conclusion"] = view.conclusion
    # A check that has concluded cannot be reopened. A newer one of its name replaces it.
    if existing and (view.conclusion or not existing.conclusion):
        with ignoring(403, 404):  # Only the app that created a check may edit it.
            pull.repository.edit_check(existing.id, fields)
            return
    pull.repository.add_check(pull.head, fields)


def _latest(pull: LivePull, name: str) -> CheckRun | None:
    checks = pull.repository.checks(pull.head, name)
    ours = [check for check in checks if EXTERNAL_ID.fullmatch(check.external_id or "")]
    return max(ours, key=lambda check: check.id, default=None)


def _belongs_to_a_sibling(pull: LivePull, check: CheckRun) -> bool:
    """Checks hang on commits, which PRs can share. The PR into the default branch comes first."""
    owner = int((check.external_id or "").split(":")[1])
    base = pull.data.base
    if owner == pull.number or (
        pull.is_open and base.repo and base.ref == base.repo.default_branch
    ):
        return False
    sibling = pull.repository.pull(owner)
    return sibling.state == "open" and sibling.head.sha == pull.head
