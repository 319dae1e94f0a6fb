"""Sums over time, the largest steps, and what has crept.

A sum is over the cases that the last commit has. A case with no figure at some commit counts with
its nearest one, so that a lost result or a new test is never a step.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from msgspec import Struct

from bot.core.compare.figures import is_past
from bot.core.settings import Thresholds
from bot.history.entries import BINARIES
from bot.history.renames import Readings
from bot.history.timeline import Timeline

ALL_FLOWS = "*"
MOST_STEPS = 10

Values = Iterable[tuple[int, int | None]]  # each holds from its place, and None was not measured


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    field: str  # of a Reading; for a count of cases, the outcome to count
    is_bytes: bool = False
    counts_cases: bool = False
    more_is_worse: bool = True


BINARY_SIZE = Metric("binary_size", "Binary size", "size", is_bytes=True)
CASE_METRICS = (
    Metric("failing", "Failing cases", "failed", counts_cases=True),
    Metric("size", "PTE size", "size", is_bytes=True),
    Metric("delegated", "Delegated ops", "delegated", more_is_worse=False),
    Metric("portable", "Ops on portable kernels", "portable"),
    Metric("skipped", "Skipped cases", "skipped", counts_cases=True),
)
METRICS = (*CASE_METRICS, BINARY_SIZE)


class Jump(Struct, gc=False):
    """What one recorded commit did to one sum, and to the case that moved most."""

    place: int
    case: str
    before: int
    after: int
    commits: int  # how many can have moved that case; 1 is this commit alone
    change: int = 0  # of the sum
    moved: int = 0  # in either direction, since a gain does not cancel a loss
    cases: int = 0


class Trend(Struct):
    cases: int  # in the sum
    points: list[tuple[int, int]]  # a value holds from its place until the next one's
    steps: list[Jump]  # the largest first


class Crept(Struct):
    flow: str
    case: str
    before: int
    after: int
    steps: int


class Turnover(Struct):
    """A case that came or went. No sum has a step for it."""

    place: int
    flow: str
    case: str
    change: int  # its size, which is negative if it went


@dataclass
class _Sum:
    start: int = 0
    cases: int = 0
    changes: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    jumps: dict[int, Jump] = field(default_factory=dict)

    def trend(self) -> Trend:
        places = sorted(place for place, change in self.changes.items() if change)
        values = accumulate((self.changes[place] for place in places), initial=self.start)
        steps = heapq.nlargest(MOST_STEPS, self.jumps.values(), lambda j: (j.moved, j.place))
        return Trend(self.cases, list(zip([0, *places], values, strict=True)), steps)

    def add(self, case: str, values: Values, timeline: Timeline, is_summed: bool) -> None:
        """A case that is not summed still shows among the steps."""
        known, lost_at = None, None
        for place, value in values:
            if value is None:
                lost_at = place if lost_at is None else lost_at
                continue
            if known is None:
                self.start += value * is_summed
                self.cases += is_summed
            elif change := value - known:
                self.changes[place] += change * is_summed
                commits = timeline.commits_between((lost_at or place) - 1, place)
                self.include(Jump(place, case, known, value, commits, change, abs(change), 1))
            known, lost_at = value, None

    def include(self, jump: Jump) -> None:
        if (own := self.jumps.get(jump.place)) is None:
            self.jumps[jump.place] = copy(jump)
            return
        if abs(jump.after - jump.before) > abs(own.after - own.before):
            own.case, own.commits = jump.case, jump.commits
            own.before, own.after = jump.before, jump.after
        own.change += jump.change
        own.moved += jump.moved
        own.cases += jump.cases


def trends_of(timeline: Timeline) -> dict[str, dict[str, Trend]]:
    """Returns trends by flow and metric. A metric for which no case has a figure is left out."""
    sums: dict[tuple[str, str], _Sum] = defaultdict(_Sum)
    for (flow, case), readings in timeline.cases.items():
        place, last = readings[-1]
        is_current = last is not None or timeline.next_whole(place) == len(timeline.recorded)
        for metric in (BINARY_SIZE,) if flow == BINARIES else CASE_METRICS:
            if metric.counts_cases:
                values = list(_counted(readings, metric, timeline))
            else:
                values = [(at, getattr(each, metric.field, None)) for at, each in readings]
            sums[flow, metric.name].add(case, values, timeline, is_current or metric.counts_cases)
    for (_, name), part in list(sums.items()):
        total = sums[ALL_FLOWS, name]
        total.start, total.cases = total.start + part.start, total.cases + part.cases
        for place, change in part.changes.items():
            total.changes[place] += change
        for jump in part.jumps.values():
            total.include(jump)
    trends: dict[str, dict[str, Trend]] = defaultdict(dict)
    for (flow, name), each in sorted(sums.items()):
        if each.cases and flow not in ("", BINARIES):
            trends[flow][name] = each.trend()
    return dict(trends)


def _counted(readings: Readings, metric: Metric, timeline: Timeline) -> Values:
    """A case with no result is gone only once a run without trouble lacks it."""
    if readings[0][0]:
        yield 0, 0
    for (place, reading), (until, _) in pairwise([*readings, (len(timeline.recorded), None)]):
        if reading and reading.outcome != "unmeasured":
            yield place, int(reading.outcome == metric.field)
        else:
            yield place, None
            if (gone := timeline.next_whole(place)) < until:
                yield gone, 0


def quiet_stretches(readings: Readings, limits: Thresholds, start: int = 0) -> list[list[int]]:
    """Splits a case's sizes wherever its model changed, or one step passed the thresholds."""
    stretches: list[list[int]] = [[]]
    model = ""
    for place, reading in readings:
        if reading and reading.size is not None:
            sizes = stretches[-1]
            is_new = not sizes or place <= start or reading.model != model
            if is_new or has_grown(sizes[-1], reading.size, limits):
                stretches.append([reading.size])
                model = reading.model
            elif reading.size != sizes[-1]:
                sizes.append(reading.size)
    return stretches


def has_grown(before: int, after: int, limits: Thresholds) -> bool:
    return is_past(before, after, limits.size_bytes, limits.size_percent)


def crept(timeline: Timeline, limits: Thresholds) -> list[Crept]:
    """Lists what grew past the thresholds in steps that were each within them, steepest first."""
    found = []
    for (flow, case), readings in timeline.cases.items():
        stretches = quiet_stretches(readings, limits)[1:] if readings[-1][1] else []
        for sizes in stretches:
            # Creep that a later commit took back is no longer news.
            if has_grown(sizes[0], min(sizes[-1], stretches[-1][-1]), limits):
                found.append(Crept(flow, case, sizes[0], sizes[-1], len(sizes) - 1))
    return sorted(found, key=lambda each: each.before / each.after)


def turnover(timeline: Timeline) -> list[Turnover]:
    """The largest case comes first. One that a troubled run lacks has neither come nor gone."""
    whole, found = timeline.whole, []
    for (flow, case), readings in timeline.cases.items():
        sizes = [each.size for _, each in readings if each and each.size]
        (came, _), (went, last) = readings[0], readings[-1]
        if sizes and whole and came > whole[0]:
            found.append(Turnover(came, flow, case, sizes[0]))
        if sizes and whole and not last and went <= whole[-1]:
            found.append(Turnover(went, flow, case, -sizes[-1]))
    return sorted(found, key=lambda each: -abs(each.change))
