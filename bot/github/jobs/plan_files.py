"""The formats that pass from one job to another, other than Runs."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from bot.core.errors import InputError
from bot.core.record import Record
from bot.core.run import Selection
from bot.github.client.payloads import Artifact
from bot.github.jobs.matrix import JobGroup
from bot.github.settings import FileSettings

T = TypeVar("T")

FORMAT = 1
MAX_MANIFEST_BYTES = 2**20
# A matrix job's upload: the attempt that planned it, its number, and the attempt that ran it.
JOB_ARTIFACT = re.compile(r"drpte-job-(\d{1,4})-(\d{1,4})-(\d{1,4})")

Sha = Annotated[str, Meta(pattern="^([0-9a-f]{40})?$")]


class Subject(Record, frozen=True):
    """What a workflow run set out to measure. A push has no PR and no merge base."""

    format: int
    head: Sha
    selection: Selection
    pull: int = 0
    merge_base: Sha = ""
    fresh: bool = False
    request: str = ""  # the PR's `request` when this was planned
    why: str = ""  # a sentence for the report, if the diff added to the selection


class Plan(Record, frozen=True):
    subject: Subject
    settings: FileSettings
    attempt: int
    groups: tuple[JobGroup, ...]
    found_models: tuple[tuple[str, str], ...] = ()  # each that broke an earlier push, with its flow

    @property
    def jobs(self) -> list[tuple[int, int]]:
        """Lists the group and shard of each job."""
        return [
            (index, shard)
            for index, group in enumerate(self.groups)
            for shard in range(1, group.shards.count + 1)
            if not group.is_answered
        ]

    @property
    def builds(self) -> list[tuple[str, str]]:
        """Lists each runner and `build` command that some group needs."""
        return list(dict.fromkeys(filter(None, map(self.build_of, self.groups))))

    def build_of(self, group: JobGroup) -> tuple[str, str] | None:
        command = self.settings.build_for(group.selection.on_a_side.flows)
        return (group.runner, command) if command and not group.is_answered else None


class Manifest(Record, frozen=True):
    """A job uploads this beside its Runs, which are named base-*.json and head-*.json."""

    subject: Subject
    error: str = ""


def decode(content: bytes, kind: type[T], name: str) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or from another drpte ({error}).") from None


def read_plan(folder: Path) -> Plan:
    path = folder / "plan/plan.json"
    if not path.is_file():
        raise InputError("There is no plan. `drpte action --mode fetch` must run first.")
    return decode(path.read_bytes(), Plan, "The plan")


def decode_manifest(content: bytes) -> Manifest:
    manifest = decode(content[:MAX_MANIFEST_BYTES], Manifest, "manifest.json")
    if manifest.subject.format != FORMAT:
        raise InputError("manifest.json is from another drpte. Use one version in all workflows.")
    return manifest


def job_artifacts(artifacts: Iterable[Artifact]) -> list[Artifact]:
    """Returns the latest upload of each job of the latest plan."""
    numbered = [
        ([int(number) for number in match.groups()], artifact)
        for artifact in artifacts
        if (match := JOB_ARTIFACT.fullmatch(artifact.name))
    ]
    numbered.sort(key=lambda item: (item[0], item[1].upload_order))
    latest = {job: artifact for (plan, job, _), artifact in numbered if plan == numbered[-1][0][0]}
    return list(latest.values())
