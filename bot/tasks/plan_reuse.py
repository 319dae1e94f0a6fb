"""Takes from a plan the work that its baselines have done already."""

import msgspec
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.shards import ShardPlan
from bot.formats.files import write_whole
from bot.formats.run_file import write_run
from bot.github.jobs.actions_job import ActionsJob, warn
from bot.github.jobs.baselines import Baselines
from bot.github.jobs.plan_files import Manifest, Plan
from bot.github.settings import KEEPER
from bot.measure.reuse.drift import MOST_INHERITED
from bot.measure.reuse.forecast import forecast
from bot.measure.reuse.rules import is_storable
from bot.tasks.record import Server
from bot.tasks.surroundings import measured_environ

ANSWERS = 9999  # the number of the job that the plan's own upload stands for


def narrowed(job: ActionsJob, plan: Plan, baselines: Baselines) -> Plan:
    """Writes the Runs of each group that needs no job. One that needs little gets one job."""
    usable = {
        selection: run
        for selection, run in baselines.items()
        if run.selection.flows == selection.flows and is_storable(run)
        if (plan.subject.pull or run.inherited < MOST_INHERITED)
    }
    if not usable.keys() & {group.selection for group in plan.groups}:
        return plan
    try:
        forecasts, environ = {}, measured_environ()
        for selection, run in usable.items():
            names = run.commit, plan.subject.merge_base, plan.subject.head
            earlier, *commits = Server(job).commits(*names)
            forecasts[selection] = forecast(run, earlier, commits, plan.settings, environ)
    except InputError as error:
        warn(f"The diff could not be read here, so every job starts. {error}")
        return plan
    groups = list(plan.groups)
    for index, group in enumerate(groups):
        runs, seconds = forecasts.get(group.selection, ((), None))
        runs = () if job.workflow == KEEPER else runs  # Only a job can renew a kept baseline.
        if seconds is not None and seconds <= 60 * plan.settings.github.shard_minutes:
            groups[index] = replace(group, shards=ShardPlan(1), is_answered=bool(runs))
        for side, run in zip(("head", "base"), reversed(runs), strict=False):
            write_run(
                replace(run, selection=group.selection),
                job.folder / f"upload/{side}-{index}-1.json",
            )
    if any(group.is_answered for group in groups):
        write_whole(
            job.folder / "upload/manifest.json", msgspec.json.encode(Manifest(plan.subject))
        )
        job.set_outputs(answers=f"drpte-job-{plan.attempt}-{ANSWERS}-{job.attempt}")
    return replace(plan, groups=tuple(groups))
