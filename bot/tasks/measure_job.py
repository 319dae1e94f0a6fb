"""The action's step that runs the PR's code. It has no token."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.run import Run
from bot.core.words import plain
from bot.formats.files import write_whole
from bot.formats.own_files import LOGS
from bot.formats.run_file import read_run, write_run
from bot.github.jobs.actions_job import ActionsJob
from bot.github.jobs.plan_files import Manifest, Plan, read_plan
from bot.measure.session import Session
from bot.measure.suite.workspace import Tuning
from bot.measure.system.host import Host, Progress
from bot.tasks.surroundings import cache_dir, explaining_shortages, measured_environ


def measure(job: ActionsJob, number: int | None, python: Path | None, progress: Progress) -> None:
    """Measures one of the plan's jobs, or else all of them."""
    plan = read_plan(job.folder)
    if number is not None and not 0 <= number < len(plan.jobs):
        raise InputError(f"The plan has no job {number}. Pass the matrix's `plan` and `job`.")
    if not plan.jobs:
        print("Nothing to measure: the PR is skipped, or has a newer commit.")
        return
    job.set_outputs(artifact=f"drpte-job-{plan.attempt}-{number or 0}-{job.attempt}")
    errors = []
    for index, shard in plan.jobs if number is None else [plan.jobs[number]]:
        try:
            with explaining_shortages():
                _measure(job, plan, index, shard, python, progress)
        except InputError as error:
            errors.append(plain(str(error)))
    manifest = Manifest(plan.subject, " ".join(errors))
    write_whole(job.folder / "upload/manifest.json", msgspec.json.encode(manifest))
    if errors:
        raise InputError(manifest.error)


def _measure(
    job: ActionsJob, plan: Plan, index: int, shard: int, python: Path | None, progress: Progress
) -> None:
    subject, group = plan.subject, plan.groups[index]
    repo, logs = Path(job["GITHUB_WORKSPACE"]), job.folder / f"upload/{LOGS}/{index}-{shard}"
    host = Host(repo, cache_dir(), measured_environ(), python, logs, progress)
    shards = group.shards if group.shards.count > 1 else None
    tuning = Tuning(fresh=subject.fresh, shards=shards, shard=shard)
    session = Session(group.selection, plan.settings, host, tuning)

    def upload(run: Run, side: str) -> None:
        # A suite behind a link runs under its real path, but the publisher knows the plan's name.
        selection = replace(run.selection, suites=group.selection.suites)
        path = job.folder / f"upload/{side}-{index}-{shard}.json"
        write_run(replace(run, selection=selection), path)

    if subject.pull:
        stored = job.folder / f"plan/baseline-{index}.json"
        baseline = read_run(stored) if stored.exists() else None
        base, head = session.measure_pair(subject.merge_base, subject.head, baseline)
        upload(base, "base")
    else:
        head = session.measure_one(subject.head)
    upload(head, "head")
