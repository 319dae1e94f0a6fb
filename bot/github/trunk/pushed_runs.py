"""Reads the Run of a commit of the trunk. Only a push to the repository itself speaks for one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.merge import merge_runs
from bot.core.run import Gap, Run
from bot.core.words import quote
from bot.github.client.payloads import Repo, WorkflowRun
from bot.github.client.repository import Repository
from bot.github.jobs.uploads import Uploads
from bot.github.settings import GitHubSettings

OWN_JOB_TIME = timedelta(minutes=15)  # after this, a push with no entry has lost its own job


@dataclass
class PushedRuns:
    repository: Repository
    settings: GitHubSettings
    home: Repo
    _read: dict[str, Run | None] = field(default_factory=dict)

    def settled_commits(self) -> list[str]:
        """Lists the latest pushed commits whose runs succeeded a while ago, newest first."""
        ended = self.repository.api.ago(OWN_JOB_TIME)
        runs = self.repository.passed_pushes(self.settings.workflows[0], self.home)
        return list(dict.fromkeys(run.head_sha for run in runs if run.updated_at < ended))

    def run_of(self, commit: str) -> Run | None:
        """Returns None while the commit is being measured, or if its uploads are gone."""
        if commit not in self._read:
            self._read[commit] = self._merged(commit)
        return self._read[commit]

    def has_ended_empty(self, commit: str) -> bool:
        """A push has ended empty if its runs are over and left no result."""
        runs = [run for _, run in self._latest(commit) if run]
        if not runs or any(run.under_way for run in runs):
            return False
        try:
            return not self.run_of(commit)
        except InputError:
            return True

    def _latest(self, commit: str) -> Iterator[tuple[str, WorkflowRun | None]]:
        for name in self.settings.workflows:
            runs = self.repository.runs(name, "push", commit)
            yield name, next((run for run in runs if run.is_of_the_trunk(self.home)), None)

    def _merged(self, commit: str) -> Run | None:
        latest = dict(self._latest(commit))
        if any(run and run.under_way for run in latest.values()):
            return None
        uploads, runs, gaps = Uploads(self.repository, self.settings.artifacts), list[Run](), []
        for name, run in latest.items():
            found = list(self._uploaded(run, uploads)) if run else []
            runs += found
            if not (run and found):
                gaps.append(Gap("no_upload", f"{quote(name)} uploaded no result."))
            elif run.conclusion != "success":
                gaps.append(Gap("job_failed", f"A job of {quote(name)} did not succeed."))
        if not runs:
            return None
        merged = merge_runs(runs)
        return replace(merged, gaps=(*merged.gaps, *gaps))

    def _uploaded(self, run: WorkflowRun, uploads: Uploads) -> Iterator[Run]:
        jobs, others = uploads.listed(run.id)
        if any(artifact.expired for artifact in jobs + others):
            return
        for artifact in jobs:
            upload = uploads.of_job(artifact)
            if upload.manifest.subject.head != run.head_sha:
                raise InputError(f"{artifact.name} is not of {run.head_sha[:7]}.")
            yield from upload.head
        yield from uploads.of_other_jobs(others, run.head_sha)
