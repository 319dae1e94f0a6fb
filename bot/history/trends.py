"""Sums over time, the largest steps, and what has crept.

A sum is over the cases that the last commit has. A case with no figure at some commit counts with
its nearest one, so that a lost result or a new test is never a step.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bot.core.compare.figures import is_past
from bot.core.settings import Thresholds
from bot.history.entries import BINARIES
from bot.history.renames import Readings
from bot.history.timeline import Timeline

ALL_FLOWS = "*"
MOST_STEPS = 10

Values = list[tuple[int, int | None]]  # each holds from its place, and None was not measured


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
    suspects: dict[int, int]  # by place, how many commits can have made the step, if several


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


class _Course(NamedTuple):
    """One case's figures. A case that is not summed still shows among the steps."""

    first: int
    jumps: list[Jump]
    is_summed: bool


def trends_of(timeline: Timeline) -> dict[str, dict[str, Trend]]:
    """Returns trends by flow and metric. A metric for which no case has a figure is left out."""
    courses: dict[tuple[str, str], list[_Course]] = defaultdict(list)
    for (flow, case), readings in timeline.cases.items():
        place, last = readings[-1]
        is_current = last is not None or timeline.next_whole(place) == len(timeline.recorded)
        for metric in (BINARY_SIZE,) if flow == BINARIES else CASE_METRICS:
            if metric.counts_cases:
                values = list(_counted(readings, metric, timeline))
            else:
                values = [(at, getattr(each, metric.field, None)) for at, each in readings]
            if course := _course(case, values, timeline, is_current or metric.counts_cases):
                for name in {flow, ALL_FLOWS} - {"", BINARIES}:
                    courses[name, metric.name].append(course)
    trends: dict[str, dict[str, Trend]] = defaultdict(dict)
    for flow, name in sorted(courses):
        if (trend := _sum(courses[flow, name])).cases:
            trends[flow][name] = trend
    return dict(trends)


def _course(case: str, values: Values, timeline: Timeline, is_summed: bool) -> _Course | None:
    known = [(place, value, at) for at, (place, value) in enumerate(values) if value is not None]
    jumps = []
    for (_, before, at), (place, after, _) in pairwise(known):
        if change := after - before:
            # Any commit since the last figure stopped holding can have moved the case.
            commits = timeline.commits_between(values[at + 1][0] - 1, place)
            jumps.append(Jump(place, case, before, after, commits, change, abs(change), 1))
    return _Course(known[0][1], jumps, is_summed) if known else None


def _sum(courses: list[_Course]) -> Trend:
    changes, by_place = Counter[int](), defaultdict(list)
    for course in courses:
        for jump in course.jumps:
            changes[jump.place] += jump.change * course.is_summed
            by_place[jump.place].append(jump)
    firsts = [course.first for course in courses if course.is_summed]
    places = sorted(place for place, change in changes.items() if change)
    values = accumulate((changes[place] for place in places), initial=sum(firsts))
    joined = [_joined(jumps) for jumps in by_place.values()]
    steps = heapq.nlargest(MOST_STEPS, joined, lambda j: (j.moved, j.place))
    suspects = {each.place: each.commits for each in joined if each.commits > 1}
    return Trend(len(firsts), list(zip([0, *places], values, strict=True)), steps, suspects)


def _joined(jumps: list[Jump]) -> Jump:
    change, moved = sum(each.change for each in jumps), sum(each.moved for each in jumps)
    return replace(max(jumps, key=lambda j: j.moved), change=change, moved=moved, cases=len(jumps))


def _counted(
    readings: Readings, metric: Metric, timeline: Timeline
) -> Iterator[tuple[int, int | None]]:
    """A case with no result keeps its count until a complete run lacks it too."""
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
