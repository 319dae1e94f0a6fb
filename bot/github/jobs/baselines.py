"""Finds the trunk's Runs, on which a plan can build.

Each push uploads a Run of the usual flows. The others have a workflow of their own, which uploads
one only when their code has changed, so those are found by name. So are its searches, whose Runs
hold seeds.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.by_flow import assembled
from bot.core.errors import InputError
from bot.core.merge import merge_runs
from bot.core.run import Run, Selection
from bot.github.client.api import ApiError
from bot.github.client.payloads import Artifact, Repo
from bot.github.client.repository import Repository
from bot.github.jobs.actions_job import warn
from bot.github.jobs.plan_files import job_artifacts
from bot.github.jobs.uploads import Uploads
from bot.github.settings import KEEPER

Baselines = dict[Selection, Run]
MOST_TRIED = 3  # A run may still be under way, or have lost a shard.


class KeptBaseline(NamedTuple):
    run: Run | None = None  # None: its jobs gave no whole result
    uploaded_at: str = ""


def artifact_of(flow: str, shard: int | str) -> str:
    return re.sub(r"[^\w.-]", "_", f"drpte-baseline-{flow}-{shard}")


def names_of(part: Selection) -> list[str]:
    """What stands for each of its flows in the name of an artifact."""
    return [*part.flows, *(f"search-{flow}" for flow in part.searched)]


def baselines_for(
    parts: list[Selection],
    usual: Collection[str],
    repository: Repository,
    home: Repo,
    workflow: str,
    commit: str,
) -> Baselines:
    """`commit` is a PR's merge base. With none, the latest are taken."""
    runs, found = _pushed_runs(repository, home, workflow, commit), {}
    for part in parts:
        best = _with_seeds(part, repository, home) if part.searched else assembled(runs, part)
        is_added = {*part.flows} - {*usual}
        kept = kept_baselines(part, repository, home, commit) if is_added else ()
        for run in filter(None, (each.run for each in islice(kept, MOST_TRIED))):
            best = max(best or run, run, key=lambda each: len(each.selection.flows))
            if best.selection.flows == part.flows:
                break
        if best:
            found[part] = best
    return found


def _with_seeds(part: Selection, repository: Repository, home: Repo) -> Run | None:
    """A seed is only a place to start, so each flow's latest search will do."""
    latest = (
        next(kept_baselines(Selection(searched=(flow,)), repository, home), KeptBaseline()).run
        for flow in part.searched
    )
    runs = [*filter(None, latest)]
    seeds = {flow: models for run in runs for flow, models in run.seeds.items()}
    return replace(runs[0], seeds=seeds) if runs else None


def kept_baselines(
    part: Selection, repository: Repository, home: Repo, commit: str = ""
) -> Iterator[KeptBaseline]:
    """The newest comes first, but those that were measured after `commit` come last."""
    names = names_of(part)
    prefixes = tuple(artifact_of(name, "") for name in names)
    try:
        found = repository.newest_artifacts(artifact_of(names[0], 1))
        ours = (each for each in found if each.is_from(home.default_branch))
        origins = [(each, each.workflow_run.id) for each in ours if each.workflow_run]
        if origins and commit and (own := repository.runs(KEEPER, "push", commit)):
            origins.sort(key=lambda each: max(0, each[1] - own[0].id))
        for artifact, origin in origins:
            if repository.run(origin).is_of_the_trunk(home):
                shards = (a for a in repository.artifacts(origin) if a.name.startswith(prefixes))
                run = assembled(_whole_runs(repository, shards), part)
                yield KeptBaseline(run, artifact.created_at or "")
    except (ApiError, InputError) as error:
        warn(f"The baseline of {names[0]} could not be read. {error}")


def _pushed_runs(repository: Repository, home: Repo, workflow: str, commit: str) -> list[Run]:
    """The commit's own Runs, or else the latest, whose durations still balance the shards."""
    try:
        own = repository.runs(workflow, "push", commit) if commit else []
        own = [run for run in own if run.is_of_the_trunk(home) and run.conclusion == "success"]
        runs = own or repository.passed_pushes(workflow, home)
        artifacts = job_artifacts(repository.artifacts(runs[0].id)) if runs else ()
        return _whole_runs(repository, artifacts)
    except (ApiError, InputError) as error:
        warn(f"The baseline could not be read, so the base will be measured. {error}")
        return []


def _whole_runs(repository: Repository, artifacts: Iterable[Artifact]) -> list[Run]:
    uploads, shards = Uploads(repository), defaultdict(list)
    for artifact in artifacts:
        for shard in uploads.of_job(artifact).head:
            shards[shard.selection].append(shard)
    return [run for run in map(merge_runs, shards.values()) if not run.gaps]
