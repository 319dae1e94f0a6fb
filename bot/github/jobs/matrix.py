"""Splits a selection into the jobs of an Actions matrix."""

import math
from collections.abc import Mapping

from bot.core.errors import InputError
from bot.core.record import Record
from bot.core.run import Run, Selection
from bot.core.settings import FlowSettings
from bot.core.shards import ShardPlan, durations, plan_shards
from bot.diff.choice import split
from bot.github.settings import FileSettings

MAX_JOBS = 256
UNTIMED_SECONDS = {"operators": 900, "composites": 300, "models": 1200}  # for one flow


class JobGroup(Record, frozen=True):
    """Flows that share a runner and a build, and so can be measured together."""

    runner: str
    selection: Selection
    shards: ShardPlan
    is_answered: bool = False  # by the baseline, so that it needs no job


def plan_groups(
    selection: Selection, settings: FileSettings, baselines: Mapping[Selection, Run]
) -> tuple[JobGroup, ...]:
    groups = []
    for part in split(selection, settings, usual=settings.selection().flows):
        own = settings.flow.get(part.flows[0], FlowSettings()).runner if part.flows else ""
        runner = own or settings.github.runner
        seconds = durations(baselines[part]) if part in baselines else {}
        shards = plan_shards(_shard_count(part, seconds, settings), seconds)
        groups.append(JobGroup(runner, part, shards))
    if sum(group.shards.count for group in groups) > MAX_JOBS:
        raise InputError(f"This needs over {MAX_JOBS} jobs. Lower `max_shards` in the settings.")
    return tuple(groups)


def _shard_count(selection: Selection, seconds: Mapping[str, float], settings: FileSettings) -> int:
    if not selection.flows:
        return 1
    total = sum(seconds.values())
    if not seconds and not selection.keyword:
        total = len(selection.flows) * sum(UNTIMED_SECONDS.get(s, 0) for s in selection.suites)
    wanted = math.ceil(total / 60 / settings.github.shard_minutes)
    return max(1, min(wanted, settings.github.max_shards, len(seconds) or wanted))
