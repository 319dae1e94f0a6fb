"""Measures a side from whichever known Run leaves the least to do."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.by_flow import assembled, setup_of
from bot.core.errors import InputError
from bot.core.run import Run
from bot.core.shards import durations
from bot.diff.change import change_between
from bot.measure.reuse.cache import RunCache
from bot.measure.reuse.results import AS_THE_BASE, Results, carried_over, why_stored
from bot.measure.reuse.rules import (
    Reuse,
    doubtful_tests,
    is_storable,
    plan_reuse,
    unrecorded_tests,
)
from bot.measure.side.outside import is_unchanged
from bot.measure.side.side import NO_HURRY, Pace, Side, Work

# A test of a changed function runs twice on the earlier commit, and once on this one.
RUNS_OF_A_SELECTED_TEST = 3
SLACK_SECONDS = 30  # the times of a short run are mostly noise, so it always selects its tests


class StartingPoint(NamedTuple):
    """A Run that a side can start from."""

    run: Run
    side: Side  # with that Run's commit
    reuse: Reuse
    again: set[str]  # the tests and flows that must run, whatever changed
    why: str

    @property
    def cost(self) -> tuple[int, float]:
        """The flows that it leaves to measure, and then the seconds."""
        seconds = durations(self.run)
        selected = RUNS_OF_A_SELECTED_TEST * sum(seconds.get(t, 0) for t in self.reuse.tests)
        again = sum(seconds.get(test, 0) for test in self.again)
        return len(self.again - seconds.keys()), selected + again


def may_be_stored(side: Side) -> bool:
    """Whether a Run's key and its record cover all that it depends on."""
    workspace, suites = side.workspace, side.workspace.suites
    if not side.has_suite or any(suite.outside for suite in suites):
        return False
    uses_checkout = workspace.setup.definitions or any(suite.is_in_checkout for suite in suites)
    return bool(side.target.commit) or not uses_checkout


def may_reuse(side: Side) -> bool:
    tuning = side.workspace.setup.tuning
    is_debugged = tuning.pdb and side.workspace.role != "base"
    return may_be_stored(side) and not tuning.fresh and not is_debugged


def cheapest(
    points: Iterable[StartingPoint], most_seconds: float = math.inf
) -> StartingPoint | None:
    """The search ends at a point that has every flow and no changed function."""
    found = []
    for point in points:
        flows, seconds = point.cost
        if not (flows or point.reuse.tests):
            return point
        if seconds < min(sum(durations(point.run).values()), most_seconds) + SLACK_SECONDS:
            found.append(point)
    return min(found, key=lambda point: point.cost, default=None)


def stored_points(
    side: Side, cache: RunCache, baseline: Run | None, *, of_other_trees: bool
) -> Iterator[StartingPoint]:
    def candidates() -> Iterator[tuple[Run | None, str]]:
        yield cache.get(side.empty_run), "this machine's earlier Run of the same tree."
        yield baseline and _share_of(baseline, side), "a stored baseline."
        yield from (
            (run, "") for run in (cache.others_like(side.empty_run) if of_other_trees else ())
        )

    for run, source in candidates() if may_reuse(side) else ():
        if not (run and is_storable(run)):
            continue
        earlier = _side_of(run, side)
        reuse = earlier and (Reuse() if earlier is side else _reuse(run, earlier, side))
        if earlier and reuse and is_unchanged(run.usage.outside, side.workspace.host.environ):
            missing = set(side.empty_run.selection.flows) - set(run.selection.flows)
            why = why_stored(run, side.empty_run.tree, source)
            yield StartingPoint(run, earlier, reuse, doubtful_tests(run) | missing, why)


def base_as_point(base: Results, side: Side) -> Iterator[StartingPoint]:
    """The base was just measured or checked, so what lies outside the commits is the same."""
    run = base.run
    is_whole = not run.gaps and not any(flow.error for flow in run.flows.values())
    is_alike = may_reuse(side) and is_whole and setup_of(run) == setup_of(side.empty_run)
    if reuse := is_alike and _reuse(run, base.side, side):
        yield StartingPoint(run, base.side, reuse, unrecorded_tests(run), AS_THE_BASE)


def measured_from(point: StartingPoint, side: Side, pace: Pace = NO_HURRY) -> Results | None:
    """Returns None if a cache may have hidden changed code from a test that needs it."""
    run, reuse = point.run, point.reuse
    if reuse.tests:
        if side.workspace.setup.tuning.jobs != 1:
            side.start()
        check = Work(reuse.tests, "looking for caches", checked_for_caches=reuse.stretches)
        seen = point.side.run(check).usage
        singly = ({block: [each]} for block, parts in reuse.stretches.items() for each in parts)
        if any(run.usage.users_in(each) - seen.users_in(each) for each in singly):
            return None
    kept = carried_over(run, side.empty_run, reuse, point.why)
    flows = {name: replace(flow, built=side.target.built) for name, flow in kept.flows.items()}
    tests = frozenset(case.test for case in kept.cases)
    results = Results(side, replace(kept, flows=flows), tests)
    units = reuse.tests | point.again
    return results.with_work(Work(units, pace=pace)) if units else results


def _share_of(baseline: Run, side: Side) -> Run | None:
    """This side's shard of a Run from another machine, if that was set up in the same way."""
    run, wanted = assembled([baseline], side.empty_run.selection), side.empty_run
    if not run or setup_of(run) != setup_of(replace(wanted, shard=None)):
        return None
    cases = (case for case in run.cases if case.stage == "collect" or side.is_in_shard(case.test))
    return replace(run, cases=tuple(cases), shard=wanted.shard)


def _side_of(run: Run, side: Side) -> Side | None:
    target = side.target
    if run.tree == side.empty_run.tree:
        return side
    # An application's build can install its own code, and we cannot know the earlier one's.
    if not target.commit or (target.built and not target.layout):
        return None
    try:
        commit = target.commit.repository.commit(run.commit)
    except InputError:  # it is another repository's, or was never fetched
        return None
    return side.at(commit, run.sources) if commit.tree == run.tree else None


def _reuse(run: Run, earlier: Side, side: Side) -> Reuse | None:
    before, after = earlier.target, side.target
    # Each build can have installed its own commit's code.
    if not (before.commit and after.commit) or before.install != after.install:
        return None
    reuse = plan_reuse(run, change_between(before.commit, after.commit))
    # A shard would not learn of a cache that another shard's test meets.
    return None if reuse and reuse.tests and side.empty_run.shard else reuse
