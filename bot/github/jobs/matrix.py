"""Splits a selection into the jobs of an Actions matrix."""

import math
from collections.abc import Mapping

from bot.core.errors import InputError
from bot.core.record import Record
from bot.core.run import Run, Selection
from bot.core.settings import FlowSettings
from bot.core.shards import ShardPlan, durations, plan_shards
from bot.github.settings import FileSettings

MAX_JOBS = 256
UNTIMED_SECONDS = {"operators": 900, "composites": 300, "models": 1200}  # for one flow


class JobGroup(Record, frozen=True):
    """Flows that share a runner and a build, and so can be measured together."""

    runner: str
    selection: Selection
    shards: ShardPlan
    is_answered: bool = False  # by the baseline, so that it needs no job
    earlier: str = ""  # the commit of the baseline


def plan_groups(
    parts: list[Selection], settings: FileSettings, baselines: Mapping[Selection, Run]
) -> tuple[JobGroup, ...]:
    groups = []
    for part in parts:
        flows = part.on_a_side.flows
        own = settings.flow.get(flows[0], FlowSettings()).runner if flows else ""
        runner = own or settings.github.runner
        baseline = baselines.get(part)
        shards = _shards(part, baseline, settings)
        groups.append(JobGroup(runner, part, shards, earlier=baseline.commit if baseline else ""))
    if sum(group.shards.count for group in groups) > MAX_JOBS:
        raise InputError(f"This needs over {MAX_JOBS} jobs. Lower `max_shards` in the settings.")
    return tuple(groups)


def _shards(selection: Selection, baseline: Run | None, settings: FileSettings) -> ShardPlan:
    seconds = durations(baseline) if baseline else {}
    untimed = set(selection.flows) - set(baseline.selection.flows if baseline and seconds else ())
    total = sum(seconds.values()) if selection.flows else 0
    if not selection.keyword:
        total += len(untimed) * sum(UNTIMED_SECONDS.get(suite, 0) for suite in selection.suites)
    wanted = math.ceil(total / 60 / settings.github.shard_minutes)
    count = min(wanted, settings.github.max_shards, wanted if untimed else len(seconds))
    return plan_shards(max(1, count), seconds)
