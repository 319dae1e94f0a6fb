"""Says what a baseline leaves to measure, with no environment and none of a commit's code run."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.ids import TestId
from bot.core.run import Run
from bot.core.settings import AppRuntime, Settings
from bot.core.shards import durations
from bot.diff.changes import changed_paths, with_changes
from bot.diff.git import Commit
from bot.diff.native import INERT, native_digests
from bot.measure.env.chooser import Inspected, inspect_commits
from bot.measure.env.releases import series_for
from bot.measure.env.shared_packages import install_inputs
from bot.measure.reuse.impact import Reuse, plan_reuse
from bot.measure.reuse.partial_runs import AS_THE_BASE, since, without_changed
from bot.measure.reuse.stored_runs import doubtful_units, is_sound
from bot.measure.side.side import digest_of_measuring

# These say how a job is set up, which the baseline's environment may then not match.
SET_UP = re.compile(r"\.github/.*drpte")


class Forecast(NamedTuple):
    runs: Sequence[Run] = ()  # of each commit, if nothing needs measuring
    seconds: float | None = None  # of the tests that must run, if that is not all of them


def forecast(run: Run, earlier: Commit, commits: list[Commit], settings: Settings) -> Forecast:
    """`run` is the baseline of `earlier`. `commits` are a base and a head, or one commit."""
    probe = digest_of_measuring(settings.definitions(), shortcuts=True)
    is_current = (run.probe, run.seed, run.tree) == (probe, settings.seed, earlier.tree)
    if not (is_current and is_sound(run) and run.sources) or settings.runtime != AppRuntime():
        return Forecast()
    # Paired with itself, since a lone commit would have every native file normalized.
    known, sides = inspect_commits([earlier, earlier])[0], inspect_commits(commits)
    reuses = [_reuse(run, known, side, settings) for side in sides]
    found = [reuse for reuse in reuses if reuse]
    if len(found) < len(sides):
        return Forecast()
    stale, seconds = doubtful_units(run).union(*(each.stale for each in found)), durations(run)
    if stale or not all(each.is_whole for each in found):
        tests = (test for test in seconds if test in stale or TestId.parse(test).file in stale)
        return Forecast(seconds=sum(seconds[test] for test in tests))
    runs = [_carried_over(run, side, reuse) for side, reuse in zip(sides, found, strict=True)]
    if len(runs) > 1:
        runs[1] = replace(with_changes(runs[1], *commits), reused=AS_THE_BASE)
    return Forecast(runs, 0)


def _reuse(run: Run, known: Inspected, side: Inspected, settings: Settings) -> Reuse | None:
    flows, changed = run.selection.flows, changed_paths(known.commit, side.commit)
    command = settings.build_for(flows)

    def environment(each: Inspected) -> object:
        wheel = each.layout and series_for(each.commit, each.layout)
        native = command and native_digests(each.sources, flows)
        return each.pins, wheel, native, command and install_inputs(each.commit, command, [])

    if environment(known) != environment(side) or any(map(SET_UP.match, changed)):
        return None
    # Only the build itself knows what else it read.
    is_package = side.layout.in_package if side.layout else lambda _: None
    if command and not all(
        INERT.search(p) or (p.endswith(".py") and is_package(p)) for p in changed
    ):
        return None
    return plan_reuse(run, known.commit, side.commit)


def _carried_over(run: Run, side: Inspected, reuse: Reuse) -> Run:
    assert run.sources
    is_same = side.commit.tree == run.tree
    return replace(
        without_changed(run, reuse),
        commit=side.commit.sha,
        tree=side.commit.tree,
        sources=replace(side.sources, pins=run.sources.pins, compiled=run.sources.compiled),
        reused="a stored baseline." if is_same else since(run),
        reused_cases=len(run.cases),
        inherited=run.inherited + (not is_same),
    )
