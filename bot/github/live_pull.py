"""A PR as it is now. Each fact is fetched once, and only if something asks for it."""

import re
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from msgspec.structs import replace

from bot.core.digests import digest_of
from bot.core.errors import InputError
from bot.core.run import Selection
from bot.diff.paths import kind_of
from bot.github import labels
from bot.github.client import payloads
from bot.github.client.payloads import Comment, IssueEvent, Named, Pull, WorkflowRun, login_of
from bot.github.client.repository import Repository, ignoring
from bot.github.comment_state import MAX_COMMENT, Posted, cut_to, find_posted, marked
from bot.github.settings import MEASURER, SETTINGS_PATH, WORKFLOWS, FileSettings

MAX_COMPARED_FILES = 300
MAX_LISTED_FILES = 3000
RERUN_WINDOW = timedelta(days=30)
MAX_ATTEMPTS = 50
HUNK_HEADER = re.compile(r"^@@.*", re.MULTILINE)
# The `run-name` of the measuring workflow. A fork's run names its PR in no other way.
RUN_TITLE = re.compile(r"Dr\. PTE #(\d{1,9})( \(ignored\))?")
CONTEXT = "Dr. PTE verdict"  # of the commit status
QUEUE_TITLE = "Dr. PTE merge queue"
QUEUE_BRANCH = re.compile(r"(?:refs/heads/)?gh-readonly-queue/.+/pr-(\d{1,9})-([0-9a-f]+)")


def queued_number(branch: str | None) -> int | None:
    match = QUEUE_BRANCH.fullmatch(branch or "")
    return int(match[1]) if match else None


def is_planned(run: WorkflowRun) -> bool:
    """A planned run is made of drpte's own jobs, which measure the base too."""
    if run.event == "merge_group":
        return run.display_title == QUEUE_TITLE
    return bool(RUN_TITLE.fullmatch(run.display_title))


@dataclass
class LivePull:
    repository: Repository
    settings: FileSettings
    data: Pull
    _within_run: bool = False

    def __post_init__(self) -> None:
        self.labels = self.data.label_names  # kept current as we add and remove labels

    @property
    def number(self) -> int:
        return self.data.number

    @property
    def head(self) -> str:
        return self.data.head.sha

    @property
    def is_open(self) -> bool:
        return self.data.state == "open"

    @cached_property
    def _compared(self) -> payloads.Compared:
        # `base.sha` can lag behind the branch. But after a merge, the branch contains the head.
        base = self.data.base.ref if self.is_open else self.data.base.sha
        return self.repository.compare(base, self.data.head.sha)

    @property
    def merge_base(self) -> str:
        return self._compared.merge_base_commit.sha

    @cached_property
    def expects_a_run(self) -> bool:
        """A run is due if our measuring workflow, which has no path filter, is on the base."""
        if not self.is_open or MEASURER not in self.settings.github.workflows:
            return False
        return self.repository.file(f"{WORKFLOWS}/{MEASURER}", self.data.base.ref) is not None

    @cached_property
    def files(self) -> list[payloads.ChangedFile] | None:
        """Returns None if the PR changes more files than GitHub lists."""
        files = list(self._compared.files)
        if len(files) >= MAX_COMPARED_FILES:
            files = self.repository.files(self.number)
        return files if len(files) < MAX_LISTED_FILES else None

    @cached_property
    def paths(self) -> set[str] | None:
        if (files := self.files) is None:
            return None
        return {path for file in files for path in (file.filename, file.previous_filename) if path}

    @property
    def touches_code(self) -> bool:
        return self.paths is None or any(
            kind_of(p) in ("product", "test", "example") for p in self.paths
        )

    @cached_property
    def settings_fault(self) -> str:
        """Says why the settings that this PR brings would stop the bot, if they would."""
        if self.paths is None or SETTINGS_PATH in self.paths:
            try:
                self.repository.settings(self.head)
            except InputError as error:
                return str(error)
        return ""

    @property
    def is_queued(self) -> bool:
        """In the merge queue, `head` is the queue's commit and not the PR's own."""
        return self.head != self.data.head.sha

    @property
    def patch(self) -> str:
        """Digests the PR's own change. A rebase moves line numbers, so they are left out."""
        if self.files is None:
            return self.data.head.sha
        changes = {}
        for file in self.files:
            content = HUNK_HEADER.sub("@@", file.patch) or file.sha or self.data.head.sha
            changes[file.filename] = file.previous_filename, file.status, content
        return digest_of(changes)

    @property
    def asked(self) -> Selection:
        """The plan job adds to this what the diff calls for."""
        return labels.select(self.settings, self.labels)

    @property
    def request(self) -> str:
        """Digests the labels and settings from which the plan job chooses what to measure."""
        built = {name: flow.build for name, flow in self.settings.flow.items() if flow.build}
        return digest_of(self.asked, self.settings.path_rules(), self.settings.build, built)

    @cached_property
    def comments(self) -> list[Comment]:
        return self.repository.comments(self.number)

    def posted(self, known: int = 0) -> Posted:
        return find_posted(self.comments, self.settings.github.login, known)

    def has_posted(self, marker: str) -> bool:
        return bool(marked(self.comments, self.settings.github.login, marker))

    def post_once(self, marker: str, rest: str) -> int:
        """Another publisher may be posting the same, so this keeps the first and returns its id."""
        repository, login = self.repository, self.settings.github.login
        added = repository.add_comment(self.number, cut_to(MAX_COMMENT, marker + rest))
        ours = marked(repository.comments(self.number), login, marker)
        first, *others = sorted({added, *(each.id for each in ours)})
        for other in others:
            repository.delete_comment(other)
        return first

    @cached_property
    def _events(self) -> list[IssueEvent]:
        return self.repository.events(self.number)

    def _label_events(self, label: str) -> list[IssueEvent]:
        name = label.lower()
        return [event for event in self._events if event.label and event.label.name.lower() == name]

    def times_added(self, label: str) -> list[str]:
        return [event.created_at for event in self._label_events(label) if event.event == "labeled"]

    def added(self, label: str) -> IssueEvent | None:
        events = self._label_events(label) if label in self.labels else []
        return events[-1] if events and events[-1].event == "labeled" else None

    def removed_by_a_person(self, label: str, since: str = "") -> bool:
        return any(
            (last.event == "unlabeled" and last.created_at >= since)
            and login_of(last.actor) != self.settings.github.login
            for last in self._label_events(label)[-1:]
        )

    @cached_property
    def skipped_by(self) -> str:
        """Triage rights are enough to add a label, so the one who added it is checked."""
        with ignoring(403):
            event = self.added(labels.SKIP)
            login = login_of(event.actor) if event else ""
            if login not in ("", self.settings.github.login) and self.repository.can_write(login):
                return login
        return ""

    def runs_before_rerun_label(self) -> list[WorkflowRun]:
        asked = self.added(labels.RERUN)
        if not asked:
            return list(self.runs.values()) if labels.RERUN in self.labels else []
        return [run for run in self.runs.values() if run.run_started_at < asked.created_at]

    def add_labels(self, names: set[str]) -> None:
        if missing := {name for name in names if name.lower() not in self.labels}:
            # GitHub's list of events can lag behind the write, so the new ones are added here.
            events = self._events
            self.repository.add_labels(self.number, missing)
            now = self.repository.api.ago()
            events += (
                IssueEvent(event="labeled", created_at=now, label=Named(name=name))
                for name in missing
            )
            self.labels.update(map(str.lower, missing))

    def remove_label(self, name: str) -> None:
        self.repository.remove_label(self.number, name)
        self.labels.discard(name)

    @cached_property
    def _runs_by_workflow(self) -> dict[str, list[WorkflowRun]]:
        return {
            name: list(filter(self._owns, self.repository.runs(name, "pull_request", self.head)))
            for name in self.settings.github.workflows
        }

    @cached_property
    def runs(self) -> dict[str, WorkflowRun]:
        """Maps each workflow to its latest run on the head commit."""
        return {name: latest_run(runs) for name, runs in self._runs_by_workflow.items() if runs}

    def adopt(self, run: WorkflowRun) -> None:
        """Takes the run that this job is part of as the PR's only run, and as finished."""
        finished = replace(run, status="completed", display_title=f"Dr. PTE #{self.number}")
        self.runs = {self.settings.github.workflows[0]: finished}
        self._within_run = True

    @property
    def pushed_at(self) -> str:
        runs = (run for runs in self._runs_by_workflow.values() for run in runs)
        return min((run.created_at for run in runs), default="")

    def final_status(self) -> payloads.CommitStatus | None:
        """Returns our status on the head, if it is a verdict that came after all the runs."""
        posted = self.repository.status(self.head, CONTEXT)
        if not posted or posted.state == "pending":
            return None
        ended = (not r.under_way and r.updated_at <= posted.created_at for r in self.runs.values())
        return posted if all(ended) else None

    def merge_base_run(self, workflow: str) -> WorkflowRun | None:
        """Only a push to the repository itself may speak for the base."""
        runs = self.repository.runs(workflow, "push", self.merge_base)
        return next((run for run in runs if run.comes_from(self.data.base.repo)), None)

    def why_not_rerun(self, run: WorkflowRun) -> str:
        if not self.is_open:
            return "the PR is closed"
        if self._within_run:
            return "a workflow cannot rerun itself"
        if run.created_at < self.repository.api.ago(RERUN_WINDOW):
            return f"its run is over {RERUN_WINDOW.days} days old"
        if run.run_attempt >= MAX_ATTEMPTS:
            return f"its run has had {MAX_ATTEMPTS} attempts"
        return ""

    def _owns(self, run: WorkflowRun) -> bool:
        title = RUN_TITLE.fullmatch(run.display_title)
        fork = self.data.head.repo
        return (
            run.conclusion != "skipped"
            and run.head_sha == self.head
            and run.head_branch == self.data.head.ref
            and (not fork or run.comes_from(fork))
            and (not title or (int(title[1]) == self.number and not title[2]))
            and (self.is_open or run.created_at <= (self.data.closed_at or ""))
        )


def latest_run(runs: list[WorkflowRun]) -> WorkflowRun:
    """Of two runs that start together, the concurrency group can cancel either."""
    last = max(runs, key=lambda run: (run.under_way, run.updated_at, run.conclusion != "cancelled"))
    counted = (run for run in runs if run is last or run.conclusion != "cancelled")
    return max(counted, key=lambda run: (run.run_started_at, run.id))
