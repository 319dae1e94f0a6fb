"""A PR's commit in the merge queue. Its labels, paths and acceptance are those of the PR."""

import re
from dataclasses import dataclass, field

from bot.github.client.payloads import WorkflowRun
from bot.github.client.repository import ignoring
from bot.github.live_pull import LivePull, latest_run

QUEUE_BRANCH = re.compile(r"(?:refs/heads/)?gh-readonly-queue/.+/pr-(\d{1,9})-([0-9a-f]+)")


def queued_number(branch: str | None) -> int | None:
    match = QUEUE_BRANCH.fullmatch(branch or "")
    return int(match[1]) if match else None


@dataclass
class QueuedPull(LivePull):
    newest_run: WorkflowRun = field(kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        workflows = self.settings.github.workflows
        found = {name: self.repository.runs(name, "merge_group", self.head) for name in workflows}
        self.runs = {name: latest_run(runs) for name, runs in found.items() if runs}

    @property
    def head(self) -> str:
        return self.newest_run.head_sha

    @property
    def merge_base(self) -> str:
        """The queue's branch is named for the commit that is ahead of it."""
        return (self.newest_run.head_branch or "").rpartition("-")[2]

    def is_merged(self, commit: str) -> bool:
        with ignoring(404):
            compared = self.repository.compare(self.data.base.ref, commit)
            return compared.merge_base_commit.sha == commit
        return False

    def numbers_behind(self) -> set[int]:
        """Returns the PRs whose commits in the queue are built on this one."""
        runs = self.repository.seen_runs()
        branches = (run.head_branch or "" for run in runs if run.event == "merge_group")
        behind = (branch for branch in branches if branch.endswith(f"-{self.head}"))
        return set(filter(None, map(queued_number, behind)))

    def runs_before_rerun_label(self) -> list[WorkflowRun]:
        return []

    def merge_base_run(self, workflow: str) -> WorkflowRun | None:
        ahead = self.repository.runs(workflow, "merge_group", self.merge_base)
        return latest_run(ahead) if ahead else super().merge_base_run(workflow)


def in_merge_queue(pull: LivePull) -> QueuedPull | None:
    """Finds the PR's latest place in the queue among the runs already seen, to spare a search."""
    runs = [
        run
        for workflow in pull.settings.github.workflows
        for run in pull.repository.known_runs[workflow].values()
        if run.event == "merge_group" and queued_number(run.head_branch) == pull.number
    ]
    if not runs or not pull.is_open:
        return None
    newest = max(runs, key=lambda run: run.created_at)
    return QueuedPull(pull.repository, pull.settings, pull.data, newest_run=newest)
