"""Measures a commit, or a PR and its base, doing no more work than the answer needs."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from bot.core.compare import compare
from bot.core.errors import InputError
from bot.core.run import STOCK_SUITES, Reads, Run
from bot.core.scope import EXPORT_COMMAND
from bot.core.shards import durations
from bot.core.words import counted
from bot.measure.cache import RunCache, key_of
from bot.measure.options import Options
from bot.measure.reruns import with_reruns, with_second_chances
from bot.measure.reuse import Reuse, changed_paths, plan_reuse
from bot.measure.side import Side
from bot.measure.targets import resolve_targets
from bot.measure.workspace import Workspace, locate_suites

# A case on the head may take this many times what its whole test took on the base.
SLOWDOWN, LEAST_LIMIT_SECONDS = 10, 60


def measure_one(revision: str | None, options: Options) -> Run:
    """With no revision, measures the install as it is."""
    with _sides({"measuring": revision}, options) as (side,):
        run = _stored(side, options)
        if run is None:
            _check_selection([side])
            run = side.measure()
            _store(side, run, options)
        return run


def measure_pair(
    base: str, head: str, options: Options, baseline: Run | None = None
) -> tuple[Run, Run]:
    """`baseline` is a Run from another machine, which stands for the base only if it matches."""
    with _sides({"base": base, "head": head}, options) as (base_side, head_side):
        local = _stored(base_side, options)
        foreign = None if local or options.fresh else _matching(baseline, base_side)
        base_run = local or foreign
        if base_run is None:
            if _likely_to_run(base_side, head_side, options):
                head_side.start()  # the two imports then overlap
            _check_selection([base_side, head_side])
            base_run = base_side.measure()

        head_side.limits = _limits(base_run)
        head_run = _stored(head_side, options) or _measure_head(
            base_side, head_side, base_run, options
        )
        if foreign:
            base_run = _confirmed(base_side, base_run, head_run, options)
        base_run = with_second_chances(base_side, base_run, head_run, options.settings)
        base_run, head_run = with_reruns(base_side, head_side, base_run, head_run, options.settings)
        # The cache stands for this machine, so nothing in it may come from another.
        if not foreign:
            _store(base_side, base_run, options)
            _store(head_side, head_run, options)
        return base_run, head_run


@contextmanager
def _sides(revisions: dict[str, str | None], options: Options) -> Iterator[list[Side]]:
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(prefix="drpte-", ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(scratch)).resolve()
        targets = resolve_targets(list(revisions.values()), options, stack)
        if options.selection.export and not all(target.commit for target in targets):
            options = _without_export(options)
        suites = locate_suites(options, targets)
        known = RunCache(options.cache).durations()
        # Numbered folders, because -k matches folders' names too.
        yield [
            Side(role, Workspace(folder / str(number), target, suites, options), known, stack)
            for number, (role, target) in enumerate(zip(revisions, targets, strict=True))
        ]


def _without_export(options: Options) -> Options:
    """`export` runs in a commit's checkout, which a release or a bare install does not have."""
    chosen = options.selection
    settings = replace(options.settings, export="")
    selection = settings.selection(chosen.flows, chosen.suites, chosen.keyword)
    return dataclasses.replace(options, selection=selection)


def _check_selection(sides: Sequence[Side]) -> None:
    """A selection is at fault only if no side has it. What one side lacks is a finding."""
    if not all(side.has_suite for side in sides):
        return
    selection, collections = sides[0].blank.selection, []
    unknown = set(selection.flows)
    for side in sides:
        collection = side.start().collection()
        collections.append(collection)
        unknown -= {f for f in unknown if f in collection.backends or collection.flow(f).error}
        has_trouble = any(collection.flow(flow).error for flow in selection.flows)
        if not unknown and (collection.tests or collection.uncollected or has_trouble):
            return
    if unknown:
        known = sorted({name for collection in collections for name in collection.backends})
        raise InputError(f"There is no flow {min(unknown)!r}. Choose from: {', '.join(known)}.")
    if not any(each.tests or each.uncollected or each.import_errors for each in collections):
        keyword = f" matches -k {selection.keyword!r}" if selection.keyword else " uses test_runner"
        raise InputError(f"No test in {', '.join(selection.suites)}{keyword}. Select others.")


def _likely_to_run(base: Side, head: Side, options: Options) -> bool:
    before, after = base.target.commit, head.target.commit
    if not head.has_suite or options.fresh or not (before and after):
        return head.has_suite
    return any(path.endswith(".py") for path in changed_paths(before, after))


def _limits(base: Run) -> dict[str, float]:
    cut_short = {case.test for case in base.cases if case.ended_test or case.outcome == "failed"}
    return {
        test: max(LEAST_LIMIT_SECONDS, SLOWDOWN * seconds)
        for test, seconds in durations(base).items()
        # A team's PR can put a far larger model in the same test.
        if test not in cut_short and test.partition("/")[0] in STOCK_SUITES
    }


def _measure_head(base_side: Side, side: Side, base: Run, options: Options) -> Run:
    same_set_up = key_of(replace(side.blank, tree=base.tree)) == key_of(base)
    may_reuse = same_set_up and side.is_repeatable and _is_settled(base) and not options.fresh
    reuse = plan_reuse(base, base_side.target, side.target) if may_reuse else None
    return _reusing(base, side, reuse) if reuse else side.measure()


def _reusing(base: Run, side: Side, reuse: Reuse) -> Run:
    changed = counted(reuse.changed_files, "file")
    if not reuse.stale_tests:
        why = (
            f"the base's result holds, since the run reads nothing that the PR changes ({changed})."
        )
        return _relabelled(base, side, why)

    def is_stale(test: str) -> bool:
        return test.partition("::")[0] in reuse.stale_tests

    fresh = side.measure(is_stale)
    if fresh.flows != base.flows:
        return side.measure()
    why = (
        f"{counted(len(reuse.stale_tests), 'edited test file')} ran again. For the rest the base's "
        "result holds, since the run reads nothing else that the PR changes."
    )
    return replace(_patched(base, fresh, is_stale), reused=why)


def _patched(stored: Run, fresh: Run, is_fresh: Callable[[str], bool]) -> Run:
    cases = [*fresh.cases, *(case for case in stored.cases if not is_fresh(case.test))]
    reads = None
    if stored.reads and fresh.reads:
        reads = Reads(
            tuple(sorted({*stored.reads.paths, *fresh.reads.paths})),
            tuple(sorted({*stored.reads.listed, *fresh.reads.listed})),
            fresh.reads.tests,
        )
    cases.sort(key=lambda case: (case.test, case.index))
    return replace(fresh, cases=tuple(cases), reads=reads)


def _confirmed(side: Side, baseline: Run, head: Run, options: Options) -> Run:
    """Measures the base here wherever the head looks worse, since machines differ."""
    comparison = compare(baseline, head, options.settings)
    regressed = {f.case for f in comparison.report.findings if f.severity == "regressed"}
    tests = {
        pair.id: pair.head.test
        for pair in comparison.pairs
        if pair.id in regressed and pair.head and pair.head.flow in head.selection.flows
    }
    if not regressed:
        return baseline
    if tests.keys() != regressed or head.selection.export:
        return side.measure()
    is_suspect = set(tests.values()).__contains__
    why = "a stored baseline. Each regression was confirmed with both sides on one machine."
    return replace(_patched(baseline, side.measure(is_suspect), is_suspect), reused=why)


def _matching(baseline: Run | None, side: Side) -> Run | None:
    if baseline is None or not side.is_repeatable or not _is_settled(baseline):
        return None
    if key_of(baseline) != key_of(replace(side.blank, shard=None)):
        return None
    cases = tuple(case for case in baseline.cases if side.holds(case))
    return _relabelled(replace(baseline, cases=cases), side, "a stored baseline.")


def _stored(side: Side, options: Options) -> Run | None:
    if options.fresh or not side.is_repeatable:
        return None
    run = RunCache(options.cache).get(key_of(side.blank))
    return _relabelled(run, side, "this machine's earlier Run of the same tree.") if run else None


def _relabelled(run: Run, side: Side, why: str) -> Run:
    flows = {name: replace(flow, built=side.target.built) for name, flow in run.flows.items()}
    cases = tuple(replace(case, reruns=()) if case.reruns else case for case in run.cases)
    return replace(side.blank, flows=flows, cases=cases, reads=run.reads, reused=why)


def _store(side: Side, run: Run, options: Options) -> None:
    cache = RunCache(options.cache)
    cache.remember_durations(run)
    if side.is_repeatable and _is_settled(run):
        cache.put(run)


def _is_settled(run: Run) -> bool:
    """Whether measuring again would give the same. Bad luck must not outlive its run."""
    return (
        not run.gaps
        and not any(flow.error for flow in run.flows.values())
        and not any(
            case.stage in ("crash", "timeout")
            or case.outcome == "unmeasured"
            or case.test == EXPORT_COMMAND
            or set(case.reruns) - {case.outcome}
            for case in run.cases
        )
    )
