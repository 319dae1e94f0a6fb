"""Turns a PR's finished runs into one comparison, if they measured what they had to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from bot.core.compare.comparison import compare
from bot.core.errors import InputError
from bot.core.merge import merge_runs
from bot.core.report import Comparison
from bot.core.run import Gap, Run, Selection
from bot.core.usage import Usage
from bot.core.words import in_full, listed, quote
from bot.github.client.payloads import Artifact, WorkflowRun
from bot.github.client.repository import ignoring
from bot.github.jobs.plan_files import Subject
from bot.github.jobs.uploads import JobUpload, Uploads, matching
from bot.github.labels import RERUN
from bot.github.live_pull import LivePull
from bot.github.publish.own_jobs import asked_of_own_jobs, is_variant, narrowed, skips_a_job

TIME_OUT = "exceeded the maximum execution time"
EXPIRED = "its artifacts have expired"


@dataclass
class NoResult(Exception):
    """The runs give no comparison. If the phase is "stale", running `run` again would mend that."""

    phase: Literal["stale", "pending", "skipped", "failed", "cancelled", "timed_out"]
    run: WorkflowRun
    detail: str = ""


@dataclass
class UploadedResults:
    pull: LivePull
    base_runs: Mapping[str, WorkflowRun | None]  # by workflow
    base: list[Run] = field(default_factory=list)
    head: list[Run] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    base_gaps: list[Gap] = field(default_factory=list)
    base_only: dict[str, set[str]] = field(default_factory=dict)  # artifacts and flows, by workflow
    skipped: set[str] = field(default_factory=set)  # the workflows that skipped their tests
    planned: Subject | None = None

    def __post_init__(self) -> None:
        self._uploads = Uploads(self.pull.repository, self.pull.settings.github.artifacts)
        self._merge_base = self.pull.merge_base

    def comparison(self) -> Comparison:
        for workflow, run in self.pull.runs.items():
            self._add(workflow, run)
        runs = list(self.pull.runs.values())
        if self.skipped == {*self.pull.settings.github.workflows} and not self._asks_for_more():
            raise NoResult("skipped", runs[0])
        if not self.head:
            if stopped := next((run for run in runs if run.was_stopped), None):
                raise NoResult("timed_out" if self._timed_out(stopped) else "cancelled", stopped)
            skipped = [f"{quote(workflow)} skipped its tests." for workflow in sorted(self.skipped)]
            reasons = [*(gap.detail for gap in self.gaps), *skipped]
            raise NoResult("failed", runs[0], " ".join(reasons[:3]))
        if self.planned and not self.base_only:
            wanted, why = self.planned.selection, self.planned.why
        else:  # A repository's own jobs run what they run, whatever the diff.
            wanted, why = asked_of_own_jobs(self.pull), ""
        gaps = (*self._stopped(), *self.gaps, *_lost_jobs(wanted, self.head))
        head = merge_runs(self.head)
        if head.changes is None and not self.pull.touches_code:  # Own jobs read no diff.
            head = replace(head, changes={})
        if self.base:
            base = merge_runs(self.base)
        else:
            base = replace(
                head,
                commit=self._merge_base,
                tree="",
                cases=(),
                gaps=(),
                sources=None,
                usage=Usage(),
            )
        base = replace(base, gaps=(*self.base_gaps, *base.gaps))
        lost, notes = self._not_measured(set(head.selection.flows), wanted)
        found = compare(base, replace(head, gaps=(*gaps, *lost, *head.gaps)), self.pull.settings)
        report = replace(found.report, notes=(*filter(None, [why]), *notes, *found.report.notes))
        return Comparison(report, found.pairs, found.base, found.head)

    def _asks_for_more(self) -> bool:
        """A label or a rule of the settings can add to what every PR measures."""
        return not _covers(self.pull.settings.selection(), asked_of_own_jobs(self.pull))

    def _not_measured(self, flows: set[str], wanted: Selection) -> tuple[list[Gap], list[str]]:
        gaps, notes = [], []
        for workflow in self.pull.settings.github.workflows:
            if workflow not in self.pull.runs:
                notes.append(f"Not measured: {quote(workflow)}, which did not run for this commit.")
            if workflow in self.skipped:
                notes.append(f"Not measured: {quote(workflow)}, which skipped its tests.")
            names = self.base_only.get(workflow, set()) - flows
            extra = {name for name in names if is_variant(name, flows, wanted)}
            where = f"which {quote(workflow)} has for the merge base only"
            if lost := names - extra:
                gaps.append(Gap("lost_job", f"Not measured: {listed(sorted(lost), 6)}, {where}."))
            if extra:
                notes.append(f"Not measured: {in_full(sorted(extra))}, {where}.")
        return gaps, notes

    def _stopped(self) -> Iterator[Gap]:
        for workflow, run in self.pull.runs.items():
            if run.was_stopped:
                how = "timed out" if self._timed_out(run) else "was cancelled"
                yield Gap("job_failed", f"A job of {quote(workflow)} {how}.")

    def _timed_out(self, run: WorkflowRun) -> bool:
        """GitHub concludes a job that timed out as cancelled. Only an annotation tells which."""
        if run.conclusion == "cancelled":
            with ignoring(403, 404):
                jobs = [j for j in self.pull.repository.jobs(run.id) if j.conclusion == "cancelled"]
                if oldest := min(jobs, key=lambda job: job.started_at or "", default=None):
                    notes = self.pull.repository.annotations(oldest.id)
                    return any(TIME_OUT in (note.message or "") for note in notes)
        return run.conclusion == "timed_out"

    def _current(self, run: WorkflowRun, uploads: list[Artifact]) -> list[Artifact]:
        """A rerun of some jobs builds on earlier attempts' uploads, unless it failed with none."""
        if run.run_attempt == 1 or not uploads:
            return uploads
        asked = [time for time in self.pull.times_added(RERUN) if time <= run.run_started_at]
        uploads = [each for each in uploads if each.upload_order[0] >= max(asked, default="")]
        if any(each.upload_order[0] >= run.run_started_at for each in uploads):
            return uploads
        if run.conclusion:
            return uploads if run.conclusion == "success" else []
        # The run that we are part of has no conclusion yet, so its jobs tell whether it failed.
        ends = {job.conclusion for job in self.pull.repository.jobs(run.id)}
        return uploads if ends <= {None, "success", "skipped"} else []

    def _add(self, workflow: str, run: WorkflowRun) -> None:
        jobs, others = (self._current(run, each) for each in self._uploads.listed(run.id))
        if any(artifact.expired for artifact in jobs + others):
            raise NoResult("stale", run, EXPIRED)
        for artifact in jobs:
            self._add_job(run, self._uploads.of_job(artifact))
        if others:
            self._add_other_jobs(workflow, others)
        if not (jobs or others):
            if run.conclusion == "success" and workflow not in self.base_runs:
                raise NoResult("stale", run, "its run measured nothing")
            if run.conclusion == "success" and skips_a_job(self.pull.repository.jobs(run.id)):
                self.skipped.add(workflow)
            else:
                self.gaps.append(Gap("no_upload", f"{quote(workflow)} uploaded no result."))
        elif others and run.conclusion != "success" and not run.was_stopped:
            # With no plan to check against, a failed job may be a lost result.
            self.gaps.append(Gap("job_failed", f"A job of {quote(workflow)} failed."))

    def _add_job(self, run: WorkflowRun, upload: JobUpload) -> None:
        subject, pull = upload.manifest.subject, self.pull
        if (subject.head, subject.pull) != (pull.head, pull.number):
            found = f"{subject.head[:7]} for PR {subject.pull}"
            raise InputError(f"It measured {found}, not {pull.head[:7]} for PR {pull.number}.")
        # In the queue the merge base is fixed. A merge moves it, but then nothing can rerun.
        if pull.is_queued or not pull.is_open:
            self._merge_base = subject.merge_base
        if subject.merge_base != self._merge_base:
            raise NoResult("stale", run, f"the merge base is now {quote(pull.merge_base[:7])}")
        self.planned = self.planned or subject
        is_as_asked = subject.request == pull.request and _covers(subject.selection, pull.asked)
        if not is_as_asked or subject.selection != self.planned.selection:
            raise NoResult("stale", run, "the labels, paths and settings now select other tests")
        if upload.manifest.error:
            error = quote(upload.manifest.error, 600)
            self.gaps.append(Gap("job_failed", f"A job failed: {error}"))
        if len(upload.base) != len(upload.head):
            raise InputError("It holds one side of a comparison only.")
        self.base += upload.base
        self.head += upload.head

    def _add_other_jobs(self, workflow: str, artifacts: Sequence[Artifact]) -> None:
        base_run = self.base_runs.get(workflow)
        if base_run and base_run.under_way:
            raise NoResult("pending", base_run)
        head = self._uploads.of_other_jobs(artifacts, self.pull.head)
        found = self.pull.repository.artifacts(base_run.id) if base_run else []
        found = matching(found, self.pull.settings.github.artifacts)
        names = {artifact.name for artifact in artifacts}
        base_only = self.base_only[workflow] = set()
        if shared := [artifact for artifact in found if artifact.name in names]:
            base_only |= {artifact.name for artifact in found} - names
            found = shared
        kept = (artifact for artifact in found if not artifact.expired)
        base = self._uploads.of_other_jobs(kept, self._merge_base)
        flows = {flow for run in head for flow in run.selection.flows}
        base_only |= {flow for run in base for flow in run.selection.flows} - flows
        base = [run for run in base if not run.selection.flows or flows & set(run.selection.flows)]
        if not base:
            problem = f"{quote(workflow)} has no result for the merge base"
            self.base_gaps.append(Gap("no_base", f"{problem}, so no failure is excused."))
        self.base += [narrowed(run, flows) for run in base]
        self.head += head


def _covers(wide: Selection, narrow: Selection) -> bool:
    has_all = {*wide.flows} >= {*narrow.flows} and {*wide.suites} >= {*narrow.suites}
    return has_all and (wide.keyword, wide.export) == (narrow.keyword, narrow.export)


def _lost_jobs(wanted: Selection, runs: Sequence[Run]) -> Iterator[Gap]:
    """A manifest only says what was planned, so check that the Runs cover all of it."""
    covered = {
        (flow, suite)
        for run in runs
        if run.selection.keyword in ("", wanted.keyword)
        for flow in run.selection.flows
        for suite in run.selection.suites
    }
    for flow in wanted.flows:
        if lost := [suite for suite in wanted.suites if (flow, suite) not in covered]:
            suites = ", ".join(map(quote, lost))
            yield Gap("lost_job", f"No job reported on all of {suites} for {quote(flow)}.", flow)
    if lost := sorted(set(wanted.tests).difference(*(run.selection.tests for run in runs))):
        yield Gap("lost_job", f"No job reported on the tests in {listed(lost)}.")
    if lost := sorted(set(wanted.searched).difference(*(run.selection.searched for run in runs))):
        yield Gap("lost_job", f"No job reported on the search of {listed(lost)}.")
    if wanted.export and all(run.selection.export != wanted.export for run in runs):
        yield Gap("lost_job", "No job reported on the `export` command.")
