"""Gives a PR's commit in the merge queue its verdict. A failure is explained in a reply.

A queue can be set to merge a whole group on its last commit's status. That commit is compared
with the one ahead, and shows none of its regressions. So it passes only if that one has.
"""

from dataclasses import dataclass, field, replace

from bot.core.digests import digest_of
from bot.github.client.payloads import WorkflowRun
from bot.github.client.repository import ignoring
from bot.github.live_pull import CONTEXT, LivePull, is_planned, latest_run, queued_number
from bot.github.publish.display import TITLES, Display
from bot.report.templates import render

QUEUE_MARKER = "<!-- drpte:queue "


@dataclass
class QueuedPull(LivePull):
    """A PR's commit in the queue. Its labels and acceptance are those of the PR."""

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

    def hold(self) -> str:
        """Returns the status that the entry ahead forces on this one, if it does."""
        ahead = self.repository.status(self.merge_base, CONTEXT)
        if ahead and ahead.state == "success":
            return ""
        with ignoring(404):
            compared = self.repository.compare(self.data.base.ref, self.merge_base)
            if compared.merge_base_commit.sha == self.merge_base:  # It has been merged.
                return ""
        return "failed_ahead" if ahead and ahead.state != "pending" else "waiting_ahead"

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
    """Finds the PR's latest place in the queue, if its group still stands.

    GitHub lets the runs of a dissolved group go on, so this cancels the bot's own.
    """
    repository = pull.repository
    runs = [  # Those already seen spare a search.
        run
        for workflow in pull.settings.github.workflows
        for run in repository.known_runs[workflow].values()
        if run.event == "merge_group" and queued_number(run.head_branch) == pull.number
    ]
    newest = max(runs, key=lambda run: run.created_at, default=None)
    tip = repository.tip_of(newest.head_branch or "") if newest and pull.is_open else None
    for run in runs:
        if run.under_way and run.head_sha != tip and is_planned(run):
            with ignoring(403):  # That costs only minutes, so it must not hold up a verdict.
                repository.cancel(run.id)
    if not newest or newest.head_sha != tip:
        return None
    return QueuedPull(repository, pull.settings, pull.data, newest_run=newest)


def held(display: Display, hold: str) -> Display:
    if not (hold and display.passes):
        return display
    text = f"{TITLES[hold]}\n\n{display.text}"
    return replace(display, status=hold, text=text, key=digest_of(display.key, hold))


def has_verdict(queued: QueuedPull, hold: str) -> bool:
    if not (posted := queued.final_status()):
        return False
    if posted.state == "success":
        return not hold
    return posted.description != TITLES["failed_ahead"] or hold == "failed_ahead"


def explain_failure(queued: QueuedPull, display: Display) -> None:
    marker = f"{QUEUE_MARKER}{queued.head} -->"
    # GitHub cancels runs whenever it rebuilds the queue, which is no news.
    if display.passes or display.conclusion in (None, "cancelled") or queued.has_posted(marker):
        return
    opening = render(
        "github/queue_reply.md.j2",
        head=queued.head,
        status=display.status,
        pull=queued.data,
        github=queued.settings.github,
    )
    queued.post_once(marker, f"\n{opening.strip()}\n\n{display.text}")
