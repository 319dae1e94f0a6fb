"""Splits a selection into the jobs of an Actions matrix."""

import math
from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.run import STOCK_SUITES, Record, Run, Selection
from bot.core.settings import FlowSettings
from bot.core.shards import ShardPlan, durations, plan_shards
from bot.github.settings import FileSettings

MAX_JOBS = 256
UNTIMED_SUITE_SECONDS = 1200  # one flow over one of ExecuTorch's whole suites


class JobGroup(Record, frozen=True):
    """Flows that share a runner and a build, and so can be measured together."""

    runner: str
    selection: Selection
    shards: ShardPlan


def plan_groups(
    selection: Selection, settings: FileSettings, baselines: Mapping[Selection, Run]
) -> tuple[JobGroup, ...]:
    groups = []
    for runner, part in split_selection(selection, settings):
        seconds = durations(baselines[part]) if part in baselines else {}
        shards = plan_shards(_shard_count(part, seconds, settings), seconds)
        groups.append(JobGroup(runner, part, shards))
    if sum(group.shards.count for group in groups) > MAX_JOBS:
        raise InputError(f"This needs over {MAX_JOBS} jobs. Lower `max_shards` in the settings.")
    return tuple(groups)


def split_selection(selection: Selection, settings: FileSettings) -> list[tuple[str, Selection]]:
    """Flows that a PR adds get their own groups, so the usual groups match their baselines."""
    usual = settings.selection().flows
    flows: dict[tuple[bool, str, str], list[str]] = defaultdict(list)
    for name in selection.flows:
        runner = settings.flow.get(name, FlowSettings()).runner or settings.github.runner
        flows[name not in usual, runner, settings.build_for([name])].append(name)
    parts = [
        (runner, replace(selection, flows=tuple(names), export=""))
        for (_, runner, _), names in sorted(flows.items())
    ]
    if selection.export:
        parts.append((settings.github.runner, replace(selection, flows=(), suites=())))
    return parts


def _shard_count(selection: Selection, seconds: Mapping[str, float], settings: FileSettings) -> int:
    if not selection.flows:
        return 1
    total = sum(seconds.values())
    if not seconds and not selection.keyword:
        whole_suites = set(STOCK_SUITES).intersection(selection.suites)
        total = UNTIMED_SUITE_SECONDS * len(selection.flows) * len(whole_suites)
    wanted = math.ceil(total / 60 / settings.github.shard_minutes)
    return max(1, min(wanted, settings.github.max_shards, len(seconds) or wanted))
