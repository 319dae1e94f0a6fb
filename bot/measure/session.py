"""Measures a commit, or a PR and its base, doing no more work than the answer needs."""

import dataclasses
import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace

from bot.backends import pip_flows
from bot.core.errors import InputError, Interrupted
from bot.core.run import STOCK_SUITES, Gap, Run, Selection
from bot.core.settings import Settings
from bot.core.shards import durations
from bot.diff.change import Change, change_between
from bot.measure.app_runtime import require_kernel_list, with_app_runtime
from bot.measure.binaries import with_binaries
from bot.measure.budget import Budget
from bot.measure.early_alert import likeliest_first
from bot.measure.env.target import have_other_binaries
from bot.measure.env.targets import resolve_targets
from bot.measure.new_tests import with_outcomes_on_base
from bot.measure.replays import with_replays
from bot.measure.repro.scripts import with_model_scripts, with_scripts
from bot.measure.reruns import with_reruns, with_second_try
from bot.measure.reuse.cache import RunCache
from bot.measure.reuse.confirming import confirmed_pair
from bot.measure.reuse.results import Results
from bot.measure.reuse.rules import has_only_stock_tests, why_not_storable
from bot.measure.reuse.starting_points import (
    base_as_point,
    cheapest,
    may_be_stored,
    measured_from,
    stored_points,
)
from bot.measure.searching import searched
from bot.measure.side.side import EXPORT, Side, Work
from bot.measure.side.suites import locate_suites
from bot.measure.side.workspace import DEFAULT_TUNING, SuiteSetup, Tuning, Workspace
from bot.system.host import Host
from bot.system.processes import scratch_folder

log = logging.getLogger(__name__)

# A case on the head may take this many times what its whole test took on the base.
SLOWDOWN, LEAST_LIMIT_SECONDS = 10, 60


@dataclass(frozen=True)
class Session:
    selection: Selection
    settings: Settings
    host: Host
    tuning: Tuning = DEFAULT_TUNING
    is_part: bool = False  # of a larger selection, in whose other parts -k may find its tests
    reads_diff: bool = True  # one part does so for all
    seconds: float = math.inf  # for the tests of a pair, once its environments are ready

    def measure_one(self, revision: str | None, baseline: Run | None = None) -> Run:
        """With no revision, measures the install as it is. `baseline` may save work."""
        if self.selection.searched:
            return self.search({"searching": revision})[0]
        with self._sides({"measuring": revision}) as sides:
            results = self._measure_base(sides, baseline, Budget())
            self._store(baseline, results)
            if sides[0].is_stopped:
                raise Interrupted
            return self._finished(_with_export(results))[0]

    def measure_pair(self, base: str, head: str, baseline: Run | None = None) -> tuple[Run, Run]:
        """`baseline` is a Run from another machine, of the base or of a commit near it."""
        if self.selection.searched:
            before, after = self.search({"base": base, "head": head})
            return before, after
        with self._sides({"base": base, "head": head}) as sides:
            change = _change_of(sides)
            budget = Budget(time.monotonic() + self.seconds, change)
            pair: Sequence[Results] = [self._measure_base(sides, baseline, budget)]
            try:
                pair = self._measure_head(pair[0], sides[1], budget)
                pair = confirmed_pair(pair[0], pair[1], self.settings)
                pair = with_reruns(pair[0], pair[1], self.settings)
            except Interrupted:
                sides[0].stop()
            self._store(baseline, *pair)
            try:
                runs = self._beyond_the_tests(pair, change)
            except Interrupted:
                sides[0].stop()
                runs = [each.finished for each in pair] if pair[1:] else []
            if runs and change and self.reads_diff:
                runs[1] = change.recorded_in(runs[1], sides[1].target.install.python)
            try:
                if not sides[0].is_stopped:
                    runs[1] = with_scripts(sides, runs[0], runs[1], self.settings, self.seconds)
            except Interrupted:
                sides[0].stop()
            if sides[0].is_stopped:
                raise Interrupted(runs)
            return runs[0], runs[1]

    def search(self, revisions: dict[str, str | None]) -> list[Run]:
        """Takes a base and a head, or one commit."""
        selection, minutes = self.selection, self.settings.search_minutes
        with dataclasses.replace(self, selection=selection.on_a_side)._sides(revisions) as sides:
            change = _change_of(sides) if sides[1:] else None
            runs = searched(sides, change, min(60 * minutes, self.seconds))
            runs = [replace(run, selection=selection) for run in runs]
            if change and self.reads_diff:
                runs[1] = change.recorded_in(runs[1], sides[1].target.install.python)
            try:
                if not sides[0].is_stopped:
                    runs[-1] = with_model_scripts(sides, runs, self.settings)
            except Interrupted:
                sides[0].stop()
            if sides[0].is_stopped:
                gap = Gap("cut_short", "Ctrl-C stopped the search.")
                raise Interrupted([*runs[:-1], replace(runs[-1], gaps=(*runs[-1].gaps, gap))])
            return runs

    def _beyond_the_tests(self, pair: Sequence[Results], change: Change | None) -> list[Run]:
        if pair[0].side.is_stopped:
            raise Interrupted
        before, after = map(_with_export, pair)
        base, head = self._finished(before, with_replays(before, after, self.settings))
        head = with_outcomes_on_base(base, head, before.side, change) if change else head
        return [base, head]

    @contextmanager
    def _sides(self, revisions: dict[str, str | None]) -> Iterator[list[Side]]:
        selection, settings, host = self.selection, self.settings, self.host
        with ExitStack() as stack:
            folder = stack.enter_context(scratch_folder(leftovers=host.leftovers))
            targets = resolve_targets(list(revisions.values()), selection, settings, host, stack)
            # `export` runs in a commit's checkout, which a release or a bare install does not have.
            if selection.export and not all(target.commit for target in targets):
                chosen = selection.flows, selection.suites + selection.tests, selection.keyword
                selection = replace(settings, export="", evaluate="", metrics={}).selection(*chosen)
            commits = [target.commit for target in targets if target.commit]
            tests = tuple(
                path
                for path in selection.tests
                if path in STOCK_SUITES or any(c.has(path) for c in commits)
            )
            suites = locate_suites(selection.suites + tests, host.repo, targets)
            definitions = settings.definitions()
            setup = SuiteSetup(
                selection,
                definitions,
                settings.seed,
                settings.timeout,
                self.tuning,
                have_other_binaries(targets),
                settings.evaluate,
            )
            known = self._cache.durations()
            # Numbered folders, because -k matches folders' names too.
            sides = [
                Side(Workspace(folder / str(n), target, suites, setup, host, role), known, stack)
                for n, (role, target) in enumerate(zip(revisions, targets, strict=True))
            ]
            require_kernel_list(sides[-1], settings)
            yield sides

    @property
    def _cache(self) -> RunCache:
        return RunCache(self.host.cache)

    def _measure_base(self, sides: Sequence[Side], baseline: Run | None, budget: Budget) -> Results:
        """Measures the first side, which is the only one of a lone commit."""
        side, change = sides[0], _change_of(sides)
        point = cheapest(
            stored_points(side, self._cache, baseline, of_other_trees=True), budget.seconds_left
        )
        if not point or point.run.selection.flows != side.empty_run.selection.flows:
            may_be_reused = (
                change and not self.tuning.fresh and not any(f.python for f in change.files)
            )
            if sides[-1].has_suite and not may_be_reused:
                sides[-1].start()  # the two imports then overlap
            _check_selection(sides, self.is_part)
        pace = budget.first_round(point.run if point else side.empty_run)
        results = point and measured_from(point, side, pace)
        results = budget.spent_on(results or Results(side, side.run(Work(pace=pace))))
        return with_second_try(results, self.settings)

    def _measure_head(self, base: Results, side: Side, budget: Budget) -> tuple[Results, Results]:
        side.limits, pace = _limits(base.run), budget.of_the_head(base.run)
        stored = stored_points(side, self._cache, None, of_other_trees=False)
        # A team's tests can read what no record shows, which would then hide what the PR does.
        if self.settings.definitions() or not has_only_stock_tests(side.empty_run):
            stored = iter(())
        point = cheapest(chain(stored, base_as_point(base, side)), pace.seconds * side.jobs)
        if head := point and measured_from(point, side, pace):
            return base, head
        if pace.order:
            return base, Results(side, side.run(Work(pace=pace)))
        return likeliest_first(base, side, self.settings)

    def _store(self, baseline: Run | None, *pair: Results) -> None:
        """The cache holds only this machine's results, so a Run that used a baseline stays out."""
        for results in pair:
            self._cache.remember_durations(results.run)
            if not may_be_stored(results.side):
                why = "it has no tests, or takes some from outside the commit"
            elif baseline and results.reused:
                why = "it builds on another machine's"
            else:
                why = why_not_storable(results.run)
                self._cache.put(results.run)
            if why:
                log.debug("The Run of %s is not stored, since %s", results.run.name, why)

    def _finished(self, *pair: Results) -> list[Run]:
        """Adds what belongs to no case: the binaries, and what the app's runtime can load."""
        sides = [each.side for each in pair]
        runs = with_binaries(sides, [each.finished for each in pair], self.settings)
        return with_app_runtime(sides, runs, self.settings)


def _with_export(results: Results) -> Results:
    return results.with_work(EXPORT) if results.run.selection.export else results


def _change_of(sides: Sequence[Side]) -> Change | None:
    before, after = sides[0].target.commit, sides[-1].target.commit
    return change_between(before, after) if before and after else None


def _check_selection(sides: Sequence[Side], may_be_empty: bool) -> None:
    """Refuses a selection that matches nothing on any side. A one-sided lack is a finding."""
    if not all(side.has_suite for side in sides):
        return
    selection, collections = sides[0].empty_run.selection, []
    unknown = set(selection.flows) - set(selection.optional)
    if not unknown:
        return  # The diff chose all of this, so the user made no mistake.
    for side in sides:
        collection = side.start().collection
        collections.append(collection)
        unknown -= {f for f in unknown if f in collection.backends or collection.flow(f).error}
        has_trouble = any(collection.flow(flow).error for flow in selection.flows)
        if not unknown and (
            may_be_empty or collection.tests or collection.uncollected or has_trouble
        ):
            return
    if unknown:
        known = sorted({*pip_flows(), *(name for each in collections for name in each.backends)})
        if (name := min(unknown)) in known:
            raise InputError(f"This commit has no flow {name!r}, or cannot import it. See its log.")
        raise InputError(f"There is no flow {name!r}. Choose from: {', '.join(known)}.")
    if not any(each.tests or each.uncollected or each.import_errors for each in collections):
        raise no_test_in(selection)


def no_test_in(selection: Selection) -> InputError:
    keyword = f" matches -k {selection.keyword!r}" if selection.keyword else " can be run"
    places = ", ".join(selection.suites + selection.tests)
    return InputError(f"No test in {places}{keyword}. Select others.")


def _limits(base: Run) -> dict[str, float]:
    cut_short = {case.test for case in base.cases if case.ended_test or case.outcome == "failed"}
    return {
        test: max(LEAST_LIMIT_SECONDS, SLOWDOWN * seconds)
        for test, seconds in durations(base).items()
        # A team's PR can put a far larger model in the same test.
        if test not in cut_short and test.partition("/")[0] in STOCK_SUITES
    }
