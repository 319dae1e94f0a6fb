"""Decides, once for all the jobs of a run, what is measured and against which baseline."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from bot.core.errors import InputError
from bot.core.merge import merge_runs
from bot.core.run import Run, Selection
from bot.github.client.api import ApiError
from bot.github.client.archives import Archives
from bot.github.client.payloads import Repo
from bot.github.client.repository import Repository
from bot.github.jobs.matrix import plan_groups
from bot.github.jobs.plan_files import FORMAT, Plan, Subject, job_artifacts
from bot.github.jobs.uploads import Uploads
from bot.github.labels import RERUN
from bot.github.live_pull import LivePull
from bot.github.settings import FileSettings

Baselines = dict[Selection, Run]


@dataclass(frozen=True)
class Planner:
    repository: Repository
    settings: FileSettings
    home: Repo
    workflow: str
    attempt: int
    warn: Callable[[str], None]

    def for_pull(self, number: int, head: str) -> tuple[Plan, Baselines]:
        """Labels are read live, since a rerun repeats the event as it was."""
        pull = LivePull(self.repository, self.settings, self.repository.pull(number))
        fresh = RERUN in pull.labels
        subject = Subject(FORMAT, head, pull.selection, number, pull.merge_base, fresh)
        if pull.head != head or pull.skipped_by:
            return Plan(subject, self.settings, self.attempt, ()), {}
        baselines = self._baselines(pull.merge_base)
        return self._plan(subject, baselines), {} if fresh else baselines

    def for_push(self, commit: str) -> tuple[Plan, Baselines]:
        subject = Subject(FORMAT, commit, self.settings.selection())
        return self._plan(subject, self._baselines("")), {}

    def _plan(self, subject: Subject, baselines: Baselines) -> Plan:
        groups = plan_groups(subject.selection, self.settings, baselines)
        return Plan(subject, self.settings, self.attempt, groups)

    def _baselines(self, commit: str) -> Baselines:
        """The commit's own Runs, or else the latest, whose durations still balance the shards."""
        try:
            run = self._push_run(head_sha=commit) if commit else None
            run = run or self._push_run(branch=self.home.default_branch)
            uploads = Uploads(Archives(self.repository))
            shards = defaultdict(list)
            for artifact in job_artifacts(self.repository.artifacts(run)) if run else ():
                for shard in uploads.of_job(artifact).head:
                    shards[shard.selection].append(shard)
            merged = {selection: merge_runs(runs) for selection, runs in shards.items()}
        except (ApiError, InputError) as error:
            self.warn(f"The baseline could not be read, so the base will be measured. {error}")
            return {}
        return {selection: run for selection, run in merged.items() if not run.gaps}

    def _push_run(self, **query: str) -> int | None:
        pages = self.repository.run_pages(self.workflow, 1, event="push", status="success", **query)
        for run in next(pages, []):
            if run.comes_from(self.home) and run.head_branch == self.home.default_branch:
                return run.id
        return None
