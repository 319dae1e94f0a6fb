"""The action's steps that hold a read token and run none of the PR's code."""

import json
import platform
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from posixpath import commonpath

import msgspec
from msgspec.structs import replace

from bot.core.digests import digest_of
from bot.core.errors import InputError
from bot.diff.change import change_between
from bot.diff.choice import choose, with_search
from bot.diff.git import GitRepository
from bot.diff.native import native_inputs
from bot.diff.pins.wanted import pins_of
from bot.formats.files import write_whole
from bot.formats.run_file import write_run
from bot.github.client.repository import Repository
from bot.github.jobs.actions_job import ActionsJob, warn
from bot.github.jobs.baselines import Baselines
from bot.github.jobs.plan_files import Plan, read_plan
from bot.github.jobs.planning import plan_run, subject_of
from bot.github.settings import KEEPER
from bot.measure.commits.fetch import fetch_commits
from bot.measure.env.environments import FOLDER, companions_of
from bot.measure.env.releases import series_for
from bot.measure.env.shared_packages import install_inputs
from bot.tasks.plan_baselines import plan_baselines
from bot.tasks.plan_reuse import narrowed
from bot.tasks.record import Server
from bot.tasks.surroundings import cache_dir


def plan(job: ActionsJob, repository: Repository) -> None:
    made = _make_plan(job, repository, sharded=True)
    artifact = f"drpte-plan-{made.attempt}"
    matrix = []
    for number, (index, shard) in enumerate(made.jobs):
        group = made.groups[index]
        part = f" {shard}/{group.shards.count}" if group.shards.count > 1 else ""
        flows, tests = group.selection.flows, group.selection.tests
        name = ((commonpath(tests) or "tests") if tests else ", ".join(flows) or "export") + part
        name = (
            f"search of {', '.join(searched)}" if (searched := group.selection.searched) else name
        )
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
        fetch_commits(checkout, commits, job["GITHUB_SERVER_URL"], job["GITHUB_TOKEN"], warn)
        for earlier in {group.earlier for group in made.groups}:
            with suppress(InputError):  # If a force-push has removed it, more is measured.
                fetch_commits(checkout, [earlier], job["GITHUB_SERVER_URL"], job["GITHUB_TOKEN"])
        job.set_outputs(**_about_builds(made, number, to_build, checkout, repository.api.now))
        if not to_build:
            job.set_outputs(**_about_environments(made, number, checkout, repository.api.now))
        job.set_outputs(**{"fills-caches": json.dumps(_fills_caches(job, made))})


def _fills_caches(job: ActionsJob, made: Plan) -> bool:
    """Only the default branch fills the caches that all PRs share."""
    home = job.event().repository
    if not home or not job.may_cache(made.settings.github.secrets):
        return False
    if job.workflow == KEEPER and made.builds:  # The push's other workflow saves them.
        return False
    is_default_branch = job.variables.get("GITHUB_REF") == f"refs/heads/{home.default_branch}"
    return job["GITHUB_EVENT_NAME"] == "push" and is_default_branch


def _about_environments(
    made: Plan, number: int | None, checkout: GitRepository, now: datetime
) -> dict[str, str]:
    """Names the cache of the base's environment. A wrong key costs time, but no wrong result."""
    jobs = made.jobs if number is None else made.jobs[number : number + 1]
    groups = [made.groups[index] for index, _ in jobs]
    if made.settings.github.python or all(map(made.build_of, groups)):
        return {}
    base = checkout.commit(made.subject.merge_base or made.subject.head)
    try:
        wanted = series_for(base) or pins_of(base).requirements
    except InputError:
        return {}  # The measuring step reports it.
    companions = sorted(
        {each for group in groups for each in companions_of(group.selection.on_a_side)}
    )
    python = [sys.version, str(Path(sys.executable).resolve()), platform.machine()]
    # With the month in it, a loose pin does not stay at one version for ever.
    key = f"drpte-environments-{now:%Y-%m}-{digest_of(python, repr(wanted), companions)}"
    return {"environments": str(cache_dir() / FOLDER), "environments-key": key}


def _about_builds(
    made: Plan, number: int | None, to_build: bool, checkout: GitRepository, now: datetime
) -> dict[str, str]:
    """Names the build job's artifact, and the cache to restore if there is no such artifact."""
    builds = made.builds
    if number is not None and to_build:
        builds = builds[number : number + 1]
    elif number is not None:
        groups = (made.groups[index] for index, _ in made.jobs[number : number + 1])
        builds = list(filter(None, map(made.build_of, groups)))
    if not builds:
        return {}
    prefix = f"drpte-build-{digest_of(builds)[:16]}-"
    base = checkout.commit(made.subject.merge_base or made.subject.head)
    flows = [flow for g in made.groups if made.build_of(g) in builds for flow in g.selection.flows]
    # Commits that agree in these share an entry. Each build checks for itself what it can reuse.
    inputs = native_inputs(base, flows)
    with suppress(InputError):  # The build reports it.
        inputs |= install_inputs(base, " ".join(command for _, command in builds))
    return {
        "built": f"drpte-built-{made.attempt}-{made.builds.index(builds[0])}",
        "cache-prefix": prefix,
        "cache-key": f"{prefix}{now:%Y-%m}-{digest_of(repr(sorted(inputs.items())))}",
    }


def _make_plan(job: ActionsJob, repository: Repository, *, sharded: bool) -> Plan:
    event, name = job.event(), job["GITHUB_EVENT_NAME"]
    if name not in ("pull_request", "merge_group", "push") or not event.repository:
        events = "`merge_group`, `pull_request` and `push`"
        raise InputError(f"Dr. PTE measures on {events} only, not on `{name}`.")
    settings = repository.settings()
    if not sharded:
        settings = replace(settings, github=replace(settings.github, max_shards=1))
    subject, is_due = subject_of(job, repository, settings, event)
    made, baselines = Plan(subject, settings, job.attempt, ()), Baselines()
    if is_due and subject.pull:
        change = change_between(*Server(job).commits(subject.merge_base, subject.head))
        selection, why, *_ = choose(subject.selection, settings, change)
        subject = replace(subject, selection=with_search(selection, settings, change), why=why)
    if is_due:
        planner = plan_baselines if job.workflow == KEEPER else plan_run
        made, baselines = planner(job, repository, settings, event.repository, subject)
    if sharded and not subject.fresh:
        made = narrowed(job, made, baselines)
    write_whole(job.folder / "plan/plan.json", msgspec.json.encode(made))
    for index, group in enumerate(made.groups):
        if group.selection in baselines and not group.is_answered:
            write_run(baselines[group.selection], job.folder / f"plan/baseline-{index}.json")
    return made
