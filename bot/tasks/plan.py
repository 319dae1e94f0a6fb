"""The action's steps that hold a read token and run none of the PR's code."""

import json
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bot.core.digests import digest_of
from bot.core.errors import InputError
from bot.formats.files import write_whole
from bot.formats.run_file import write_run
from bot.github.client.repository import Repository
from bot.github.jobs.actions_job import ActionsJob
from bot.github.jobs.plan_files import Plan, read_plan
from bot.github.jobs.planning import plan_run
from bot.measure.source.fetch import fetch_commits
from bot.measure.source.git import GitRepository


def plan(job: ActionsJob, repository: Repository) -> None:
    made = _make_plan(job, repository, sharded=True)
    artifact = f"drpte-plan-{made.attempt}"
    matrix = []
    for number, (index, shard) in enumerate(made.jobs):
        group = made.groups[index]
        part = f" {shard}/{group.shards.count}" if group.shards.count > 1 else ""
        name = (", ".join(group.selection.flows + group.selection.tests) or "export") + part
        matrix.append({"plan": artifact, "job": number, "runner": group.runner, "name": name})
    builds = [
        {"plan": artifact, "job": number, "runner": runner}
        for number, (runner, _) in enumerate(made.builds)
    ]
    job.set_outputs(matrix=json.dumps(matrix), builds=json.dumps(builds), artifact=artifact)


def fetch(
    job: ActionsJob, repository: Repository, number: int | None = None, *, to_build: bool = False
) -> None:
    """Fetches the commits to measure. If no planning job ran first, it also makes the plan."""
    planned = (job.folder / "plan").exists()
    made = read_plan(job.folder) if planned else _make_plan(job, repository, sharded=False)
    if made.groups:
        checkout = GitRepository(Path(job["GITHUB_WORKSPACE"]), job.variables)
        commits = [made.subject.head, made.subject.merge_base]
        fetch_commits(checkout, commits, job["GITHUB_SERVER_URL"], job["GITHUB_TOKEN"])
        job.set_outputs(**_about_builds(made, number, to_build))


def _about_builds(made: Plan, number: int | None, to_build: bool) -> dict[str, str]:
    """What the action's next steps need to fetch a build job's result, or else the cache."""
    builds = made.builds
    if number is not None and to_build:
        builds = builds[number : number + 1]
    elif number is not None:
        groups = (made.groups[index] for index, _ in made.jobs[number : number + 1])
        builds = list(filter(None, map(made.build_of, groups)))
    if not builds:
        return {}
    prefix = f"drpte-build-{digest_of(builds)[:16]}-"
    return {
        "built": f"drpte-built-{made.attempt}-{made.builds.index(builds[0])}",
        "cache-prefix": prefix,
        "cache-key": prefix + (made.subject.merge_base or made.subject.head),
    }


def _make_plan(job: ActionsJob, repository: Repository, *, sharded: bool) -> Plan:
    event, name = job.event(), job["GITHUB_EVENT_NAME"]
    if name not in ("pull_request", "merge_group", "push") or not event.repository:
        events = "`merge_group`, `pull_request` and `push`"
        raise InputError(f"Dr. PTE measures on {events} only, not on `{name}`.")
    settings = repository.settings()
    if not sharded:
        settings = replace(settings, github=replace(settings.github, max_shards=1))
    made, baselines = plan_run(job, repository, settings, event.repository, event)
    write_whole(job.folder / "plan/plan.json", msgspec.json.encode(made))
    for index, group in enumerate(made.groups):
        if group.selection in baselines:
            write_run(baselines[group.selection], job.folder / f"plan/baseline-{index}.json")
    return made
