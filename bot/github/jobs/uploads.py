"""Reads the Runs that workflow runs uploaded. A PR wrote them, so all of it is checked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from msgspec import Raw, Struct
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.run import Run
from bot.formats.run_file import decode_run
from bot.formats.upstream.reports import run_from_reports
from bot.github.client.archives import Archives
from bot.github.client.payloads import Artifact
from bot.github.jobs.plan_files import Manifest, decode, decode_manifest, job_artifacts

MAX_CASES = 400_000


@dataclass
class JobUpload:
    manifest: Manifest
    base: list[Run] = field(default_factory=list)
    head: list[Run] = field(default_factory=list)


class _TopLevelKeys(Struct):
    """Tells a Run from a pytest report, and both from other JSON."""

    schema: Raw = Raw()
    tests: Raw = Raw()


@dataclass
class Uploads(Archives):
    patterns: tuple[str, ...] = ()  # the names of what a repository's own jobs upload

    def listed(self, run: int) -> tuple[list[Artifact], list[Artifact]]:
        """Returns the uploads of drpte's jobs, or failing those, of the repository's own."""
        artifacts = self.repository.artifacts(run)
        jobs = job_artifacts(artifacts)
        return jobs, [] if jobs else matching(artifacts, self.patterns)

    def of_job(self, artifact: Artifact) -> JobUpload:
        """Reads what `drpte action` measured."""
        files = {name: t for name, t in self.json_files(artifact) if not name.startswith("logs/")}
        if "manifest.json" not in files:
            raise InputError(f"{artifact.name} has no manifest.json.")
        upload = JobUpload(decode_manifest(files.pop("manifest.json")))
        subject = upload.manifest.subject
        for name in sorted(files):
            run = decode_run(files.pop(name), name)
            if name.startswith("base-"):
                upload.base.append(self._checked(run, subject.merge_base, artifact.name))
            else:
                upload.head.append(self._checked(run, subject.head, artifact.name))
        return upload

    def of_other_jobs(self, artifacts: Iterable[Artifact], commit: str) -> list[Run]:
        """Reads what `drpte measure` or upstream's pytest wrote in a repository's own jobs."""
        runs, reports = [], {}
        for artifact in artifacts:
            for name, content in self.json_files(artifact):
                is_object = content.lstrip().startswith(b"{") or not content.strip()
                keys = decode(content, _TopLevelKeys, name) if is_object else _TopLevelKeys()
                if keys.tests:
                    reports[f"{artifact.name}/{name}"] = content
                elif keys.schema:
                    runs.append(self._checked(decode_run(content, name), commit, artifact.name))
        if reports:
            run = replace(run_from_reports(reports, ""), commit=commit)  # A report names no commit.
            runs.append(self._checked(run, commit, ""))
        return runs

    def _checked(self, run: Run, commit: str, name: str) -> Run:
        self.count("cases", len(run.cases), MAX_CASES)
        if run.commit != commit:
            found = run.commit[:7] or "no commit"
            raise InputError(f"{name} holds a Run of {found}, not of {commit[:7]}.")
        # The label is dropped, since the comment would show it in place of the commit.
        # So are the flags: a fork must not choose the --python that a maintainer will paste.
        return replace(run, label="", flags=())


def matching(artifacts: Iterable[Artifact], patterns: Iterable[str]) -> list[Artifact]:
    """Returns the latest upload under each name that the settings cover."""
    latest = {each.name: each for each in sorted(artifacts, key=lambda each: each.upload_order)}
    return [
        artifact
        for name, artifact in sorted(latest.items())
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    ]
