"""Reads the Runs that workflow runs uploaded. A PR wrote them, so all of it is checked."""

from collections.abc import Iterable, Iterator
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
from bot.github.jobs.plan_files import Manifest, decode, decode_manifest

MAX_CASES = 400_000
MAX_FILES = 2000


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
class Uploads:
    archives: Archives
    cases: int = 0
    files: int = 0

    def of_job(self, artifact: Artifact) -> JobUpload:
        """What `drpte action` measured."""
        files = {name: text for name, text in self._files(artifact) if not name.startswith("logs/")}
        if "manifest.json" not in files:
            raise InputError(f"{artifact.name} has no manifest.json.")
        upload = JobUpload(decode_manifest(files.pop("manifest.json")))
        for name in sorted(files):
            side = upload.base if name.startswith("base-") else upload.head
            side.append(self._counted(decode_run(files.pop(name), name)))
        subject = upload.manifest.subject
        _require_commit(upload.head, subject.head, artifact)
        _require_commit(upload.base, subject.merge_base, artifact)
        return upload

    def of_other_jobs(self, artifacts: Iterable[Artifact], commit: str) -> list[Run]:
        """What `drpte measure`, or upstream's pytest command, wrote in a repository's own jobs."""
        runs, reports = [], {}
        for artifact in artifacts:
            for name, content in self._files(artifact):
                is_object = content.lstrip().startswith(b"{") or not content.strip()
                keys = decode(content, _TopLevelKeys, name) if is_object else _TopLevelKeys()
                if keys.tests:
                    reports[f"{artifact.name}/{name}"] = content
                elif keys.schema:
                    runs.append(self._counted(decode_run(content, name)))
                    _require_commit(runs[-1:], commit, artifact)
        if reports:
            runs.append(self._counted(replace(run_from_reports(reports, ""), commit=commit)))
        return runs

    def _files(self, artifact: Artifact) -> Iterator[tuple[str, bytes]]:
        for file in self.archives.json_files(artifact):
            self.files += 1
            if self.files > MAX_FILES:
                raise InputError(f"There are more than {MAX_FILES:,} JSON files.")
            yield file

    def _counted(self, run: Run) -> Run:
        self.cases += len(run.cases)
        if self.cases > MAX_CASES:
            raise InputError(f"There are more than {MAX_CASES:,} cases.")
        # The label is dropped, since the comment would show it in place of the commit.
        # So are the flags: a fork must not choose the --python that a maintainer will paste.
        return replace(run, label="", flags=())


def matching(artifacts: Iterable[Artifact], patterns: Iterable[str]) -> list[Artifact]:
    """The latest upload under each name that the settings cover."""
    latest = {each.name: each for each in sorted(artifacts, key=lambda each: each.upload_order)}
    return [
        artifact
        for name, artifact in sorted(latest.items())
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    ]


def _require_commit(runs: Iterable[Run], commit: str, artifact: Artifact) -> None:
    for run in runs:
        if run.commit != commit:
            found = run.commit[:7] or "no commit"
            raise InputError(f"{artifact.name} holds a Run of {found}, not of {commit[:7]}.")
