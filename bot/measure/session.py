"""Measures a commit, or a PR and its base, doing no more work than the answer needs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from bot.backends import pip_flows
from bot.core.errors import InputError
from bot.core.run import STOCK_SUITES, Run, Selection
from bot.core.settings import Settings
from bot.core.shards import durations
from bot.diff.changes import changed_paths, with_changes
from bot.measure.app_runtime import require_kernel_list, with_app_runtime
from bot.measure.binaries import with_binaries
from bot.measure.early_alert import likeliest_first
from bot.measure.env.target import have_other_binaries
from bot.measure.env.targets import resolve_targets
from bot.measure.replays import with_replays
from bot.measure.reruns import with_reruns, with_second_try
from bot.measure.reuse import stored_runs
from bot.measure.reuse.cache import RunCache
from bot.measure.side.side import Side
from bot.measure.side.suites import locate_suites
from bot.measure.side.workspace import DEFAULT_TUNING, SuiteSetup, Tuning, Workspace
from bot.measure.side_runs import SideRuns
from bot.system.host import Host
from bot.system.processes import scratch_folder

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

    def measure_one(self, revision: str | None, baseline: Run | None = None) -> Run:
        """With no revision, measures the install as it is. `baseline` may save work."""
        with self._sides({"measuring": revision}) as (side,):
            known = self._runs.of_same_tree(side, baseline)
            if not (known := known or self._runs.from_an_earlier_commit(side, baseline)):
                _check_selection([side], self.is_part)
            run = with_second_try(side, stored_runs.completed(side, known), self.settings)
            if not baseline:  # the cache holds only this machine's results
                self._runs.store(side, run)
            runs = with_binaries([side], [stored_runs.with_reused_count(run, side)], self.settings)
            return with_app_runtime([side], runs, self.settings)[0]

    def measure_pair(self, base: str, head: str, baseline: Run | None = None) -> tuple[Run, Run]:
        """`baseline` is a Run from another machine, of the base or of a commit near it."""
        settings = self.settings
        with self._sides({"base": base, "head": head}) as sides:
            base_side, head_side = sides
            base_run = self._measure_base(base_side, head_side, baseline)
            base_run, head_run = self._measure_head(base_side, head_side, base_run)
            base_run, head_run = stored_runs.confirmed_pair(sides, base_run, head_run, settings)
            base_run = with_second_try(base_side, base_run, settings)
            base_run, head_run = with_reruns(base_side, head_side, base_run, head_run, settings)
            if not (baseline and base_run.reused):  # the cache holds only this machine's results
                self._runs.store(base_side, base_run)
                self._runs.store(head_side, head_run)
            runs = list(map(stored_runs.with_reused_count, (base_run, head_run), sides))
            runs[1] = with_replays(base_side, head_side, runs[0], runs[1], settings)
            runs = with_binaries(sides, runs, settings)
            base_run, head_run = with_app_runtime(sides, runs, settings)
            before, after = base_side.target.commit, head_side.target.commit
            if before and after and self.reads_diff:
                head_run = with_changes(head_run, before, after)
            return base_run, head_run

    @contextmanager
    def _sides(self, revisions: dict[str, str | None]) -> Iterator[list[Side]]:
        selection, settings, host = self.selection, self.settings, self.host
        with ExitStack() as stack:
            folder = stack.enter_context(scratch_folder())
            targets = resolve_targets(list(revisions.values()), selection, settings, host, stack)
            # `export` runs in a commit's checkout, which a release or a bare install does not have.
            if selection.export and not all(target.commit for target in targets):
                chosen = selection.flows, selection.suites, selection.keyword
                selection = replace(settings, export="").selection(*chosen)
            commits = [target.commit for target in targets if target.commit]
            tests = tuple(path for path in selection.tests if any(c.has(path) for c in commits))
            suites = locate_suites(selection.suites + tests, host.repo, targets)
            definitions = settings.definitions()
            setup = SuiteSetup(
                selection,
                definitions,
                settings.seed,
                settings.timeout,
                self.tuning,
                have_other_binaries(targets),
            )
            known = RunCache(host.cache).durations()
            # Numbered folders, because -k matches folders' names too.
            sides = [
                Side(Workspace(folder / str(n), target, suites, setup, host, role), known, stack)
                for n, (role, target) in enumerate(zip(revisions, targets, strict=True))
            ]
            require_kernel_list(sides[-1], settings)
            yield sides

    @property
    def _runs(self) -> SideRuns:
        return SideRuns(RunCache(self.host.cache), self.tuning)

    def _measure_base(self, side: Side, head_side: Side, baseline: Run | None) -> Run:
        known = self._runs.of_same_tree(side, baseline)
        if not (known := known or self._runs.from_an_earlier_commit(side, baseline)):
            if head_side.has_suite and (self.tuning.fresh or _changes_python(side, head_side)):
                head_side.start()  # the two imports then overlap
            _check_selection([side, head_side], self.is_part)
        return with_second_try(side, stored_runs.completed(side, known), self.settings)

    def _measure_head(self, base_side: Side, side: Side, base: Run) -> tuple[Run, Run]:
        side.limits = _limits(base)
        if stored := self._runs.of_same_tree(side):
            return base, stored_runs.completed(side, stored)
        if run := self._runs.from_the_base(base, base_side, side):
            return base, run
        return likeliest_first(base_side, side, base, self.settings, self.host.alert)


def _changes_python(base: Side, head: Side) -> bool:
    before, after = base.target.commit, head.target.commit
    return not (before and after) or any(p.endswith(".py") for p in changed_paths(before, after))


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
        raise InputError(f"There is no flow {min(unknown)!r}. Choose from: {', '.join(known)}.")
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
