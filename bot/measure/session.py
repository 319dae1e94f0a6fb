"""Measures a commit, or a PR and its base, doing no more work than the answer needs."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from bot.core.compare.native_changes import with_compiled
from bot.core.compare.comparison import compare
from bot.core.errors import InputError
from bot.core.compare.outcomes import BROKEN
from bot.core.run import STOCK_SUITES, Case, Run
from bot.core.shards import durations
from bot.core.words import counted
from bot.measure.reuse.cache import RunCache, key_of
from bot.measure.system.host import Options
from bot.measure.reuse.patching import (
    DIED,
    doubtful_units,
    is_among,
    is_self_contained,
    patched,
    unit_of,
)
from bot.measure.system.processes import scratch_folder
from bot.measure.reruns import with_reruns, with_second_try
from bot.measure.reuse.impact import Reuse, changed_paths, plan_reuse
from bot.measure.suite.side import Side
from bot.measure.env.targets import resolve_targets
from bot.measure.suite.workspace import Workspace, locate_suites

# A case on the head may take this many times what its whole test took on the base.
SLOWDOWN, LEAST_LIMIT_SECONDS = 10, 60


def measure_one(revision: str | None, options: Options) -> Run:
    """With no revision, measures the install as it is."""
    with _sides({"measuring": revision}, options) as (side,):
        if not (stored := _stored(side, options)):
            _check_selection([side])
        run = with_second_try(side, _completed(side, stored), options.settings)
        _store(side, run, options)
        return run


def measure_pair(
    base: str, head: str, options: Options, baseline: Run | None = None
) -> tuple[Run, Run]:
    """`baseline` is a Run from another machine, which stands for the base only if it matches."""
    with _sides({"base": base, "head": head}, options) as (base_side, head_side):
        local = _stored(base_side, options)
        foreign = None if local or options.fresh else _matching(baseline, base_side)
        if not (local or foreign):
            if _likely_to_run(base_side, head_side, options):
                head_side.start()  # the two imports then overlap
            _check_selection([base_side, head_side])
        base_run = _completed(base_side, local or foreign)
        base_run = with_second_try(base_side, base_run, options.settings)

        head_side.limits = _limits(base_run)
        if stored_head := _stored(head_side, options):
            head_run = _completed(head_side, stored_head)
        else:
            head_run = _measure_head(base_side, head_side, base_run, options)
        suspects = _suspects(base_run, head_run, options)
        base_run = _confirmed(base_side, base_run, suspects, options)
        base_run = with_second_try(base_side, base_run, options.settings)
        head_run = _confirmed(head_side, head_run, suspects, options)
        base_run, head_run = with_reruns(base_side, head_side, base_run, head_run, options.settings)
        # The cache stands for this machine, so nothing in it may come from another.
        if not foreign:
            _store(base_side, base_run, options)
            _store(head_side, head_run, options)
        return base_run, head_run


@contextmanager
def _sides(revisions: dict[str, str | None], options: Options) -> Iterator[list[Side]]:
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        targets = resolve_targets(list(revisions.values()), options, stack)
        if options.selection.export and not all(target.commit for target in targets):
            options = _without_export(options)
        suites = locate_suites(options, targets)
        known = RunCache(options.cache).durations()
        # Numbered folders, because -k matches folders' names too.
        yield [
            Side(role, Workspace(folder / str(number), target, suites, options, role), known, stack)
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


def _completed(side: Side, stored: Run | None) -> Run:
    """Measures what a stored Run cannot vouch for, which is everything if there is none."""
    if stored is None:
        return side.measure()
    doubtful = doubtful_units(stored)
    return patched(stored, side.measure(doubtful), doubtful) if doubtful else stored


def _measure_head(base_side: Side, side: Side, base: Run, options: Options) -> Run:
    same_set_up = key_of(replace(side.blank, tree=base.tree)) == key_of(base)
    may_reuse = same_set_up and side.is_repeatable and _is_sound(base)
    may_reuse = may_reuse and not (options.fresh or options.pdb)
    reuse = plan_reuse(base, base_side.target, side.target) if may_reuse else None
    return _reusing(base, side, reuse) if reuse else side.measure()


def _reusing(base: Run, side: Side, reuse: Reuse) -> Run:
    if reuse.stale_tests:
        why = (
            f"{counted(len(reuse.stale_tests), 'edited test file')} ran again. For the rest the "
            "base's result holds, since the run reads nothing else that the PR changes."
        )
    else:
        changed = counted(reuse.changed_files, "file")
        why = (
            f"the base's result holds, since the run reads nothing that the PR changes ({changed})."
        )
    run = _relabelled(base, side, why)
    # A test that died or never ran left no record of what it reads.
    unknown = {c.test for c in base.cases if c.stage in DIED or c.outcome == "unmeasured"}
    if not (stale := reuse.stale_tests | unknown):
        return run
    fresh = side.measure(stale)
    return patched(run, fresh, stale) if fresh.flows == run.flows else side.measure()


def _suspects(base: Run, head: Run, options: Options) -> set[str] | None:
    """Where a stored result could blame the PR, or hide what it did. None stands for everywhere."""
    comparison = compare(base, head, options.settings)
    in_pairs = {id(finding) for pair in comparison.pairs for finding in pair.findings}
    if any(f.severity == "regressed" and id(f) not in in_pairs for f in comparison.report.findings):
        return None
    return {
        unit_of(case)
        for pair in comparison.pairs
        for case in (pair.base, pair.head)
        if case
        and (
            any(finding.severity == "regressed" for finding in pair.findings)
            or (not is_self_contained(case) and _result(pair.base) != _result(pair.head))
        )
    }


def _result(case: Case | None) -> tuple[object, ...] | None:
    return (case.outcome, case.pte and case.pte.digest) if case else None


def _confirmed(side: Side, run: Run, suspects: set[str] | None, options: Options) -> Run:
    """Measures the suspects here and now: a checkpoint, a package or the machine can differ."""
    unseen = {unit_of(case) for case in run.cases} - side.measured
    if not run.reused or not (units := unseen if suspects is None else unseen & suspects):
        return run
    fresh = side.measure(units, "confirming")
    stored = replace(run, cases=tuple(case for case in run.cases if is_among(case, units)))
    drift = compare(stored, fresh, options.settings).report.findings
    run = patched(run, fresh, units)
    if all(finding.severity == "clean" for finding in drift):
        return replace(run, reused=f"{run.reused} What differs was measured again.")
    # What is out of date in one place can be so anywhere.
    rest = unseen - units
    return replace(patched(run, side.measure(rest), rest) if rest else run, reused="")


def _matching(baseline: Run | None, side: Side) -> Run | None:
    if baseline is None or not side.is_repeatable or not _is_sound(baseline):
        return None
    if key_of(baseline) != key_of(replace(side.blank, shard=None)):
        return None
    cases = tuple(case for case in baseline.cases if side.holds(case))
    return _relabelled(replace(baseline, cases=cases), side, "a stored baseline.")


def _stored(side: Side, options: Options) -> Run | None:
    if options.fresh or not side.is_repeatable or (options.pdb and side.role != "base"):
        return None
    run = RunCache(options.cache).get(key_of(side.blank))
    return _relabelled(run, side, "this machine's earlier Run of the same tree.") if run else None


def _relabelled(run: Run, side: Side, why: str) -> Run:
    flows = {name: replace(flow, built=side.target.built) for name, flow in run.flows.items()}
    cases = tuple(map(_without_needless_reruns, run.cases))
    by_export = run.sources.compiled if run.sources and run.selection.export else ()
    return replace(
        side.blank,
        sources=with_compiled(side.blank.sources, by_export),
        flows=flows,
        cases=cases,
        reads=run.reads,
        test_files=run.test_files,
        notes=tuple(dict.fromkeys((*side.blank.notes, *run.notes))),
        reused=why,
    )


def _without_needless_reruns(case: Case) -> Case:
    """Passes that were evidence about one PR say nothing about the next."""
    is_steady = case.reruns and case.outcome not in BROKEN and not case.rerun_failures
    return replace(case, reruns=()) if is_steady else case


def _store(side: Side, run: Run, options: Options) -> None:
    cache = RunCache(options.cache)
    cache.remember_durations(run)
    if side.is_repeatable and _is_sound(run):
        cache.put(run)


def _is_sound(run: Run) -> bool:
    """A fault in one test is dealt with when the Run is used. One in a whole flow is not."""
    return not run.gaps and not any(flow.error for flow in run.flows.values())
