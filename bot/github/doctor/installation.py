"""The bot's files on the default branch, and the form of a complaint about them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import quote

from bot.github import workflow_files
from bot.github.client.payloads import Repo
from bot.github.client.repository import Repository, ignoring
from bot.github.settings import (
    KEEPER,
    MEASURER,
    PUBLISHER,
    RECORDER,
    TIMER,
    WORKFLOWS,
    GitHubSettings,
)
from bot.github.workflow_files import Workflow, table


class Problem(NamedTuple):
    what: str
    cure: str


@dataclass
class Installation:
    repository: Repository
    home: Repo
    github: GitHubSettings

    def get(self, path: str) -> dict[str, Any]:
        return self.repository.api.get(self.repository.path + path, dict[str, Any])

    @cached_property
    def files(self) -> dict[str, bytes | None]:
        names = (*self.github.workflows, PUBLISHER, TIMER, *[RECORDER] * self.github.history)
        files = {name: self.repository.file(f"{WORKFLOWS}/{name}") for name in (*names, KEEPER)}
        # Without the kept baselines a review is only slower.
        return {name: each for name, each in files.items() if name != KEEPER or each is not None}

    @cached_property
    def workflows(self) -> dict[str, Workflow]:
        """A workflow that is absent or cannot be read is left out."""
        parsed = {name: workflow_files.parse_workflow(t or b"") for name, t in self.files.items()}
        return {name: workflow for name, workflow in parsed.items() if workflow}

    @property
    def measurers(self) -> dict[str, Workflow]:
        return {
            name: each for name, each in self.workflows.items() if name in self.github.workflows
        }

    @property
    def is_one_workflow(self) -> bool:
        """A measuring workflow that also publishes needs no other file."""
        return any(any(workflow_files.action_steps(w, "publish")) for w in self.measurers.values())

    def steps(self, *modes: str) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
        """Yields the file, job and step of each use of the action in one of these modes."""
        for name, workflow in self.workflows.items():
            for job, step in workflow_files.action_steps(workflow, *modes):
                yield name, job, step

    def cure(self, name: str, by_hand: str = "") -> str:
        """`init` mends the files that it writes. `by_hand` is the cure for a team's own."""
        if name not in (MEASURER, PUBLISHER, TIMER, RECORDER, KEEPER):
            return by_hand
        action = "" if workflow_files.named_action(self.workflows) else " --action OWNER/REPO@SHA"
        return f"Run `drpte init --force{action}`, and commit the result to the default branch."

    def rules(self, branch: str) -> list[dict[str, Any]]:
        path = f"{self.repository.path}/rules/branches/{quote(branch, safe='')}"
        with ignoring(403):  # The plan of a private repository may have no rulesets.
            return self.repository.api.all(path, dict[str, Any])
        return []

    def required_checks(self, branch: str) -> set[str]:
        """Those of the branch's protection, which is older than rulesets and apart from them."""
        protection = table(self.get(f"/branches/{quote(branch, safe='')}").get("protection"))
        return set(table(protection.get("required_status_checks")).get("contexts", []))
