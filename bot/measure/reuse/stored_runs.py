"""Lets an earlier Run stand for a side, as far as nothing that it depends on can have changed."""

from msgspec.structs import replace

from bot.core.attempts import BROKEN
from bot.core.compare.comparison import compare
from bot.core.compare.native_changes import with_compiled
from bot.core.run import Case, Run
from bot.core.settings import Settings
from bot.measure.reuse.cache import key_of
from bot.measure.reuse.patching import doubtful_units, is_among, is_self_contained, patched, unit_of
from bot.measure.suite.side import Side


def completed(side: Side, stored: Run | None) -> Run:
    """Measures what a stored Run cannot vouch for, which is everything if there is none."""
    if stored is None:
        return side.measure()
    doubtful = doubtful_units(stored)
    return patched(stored, side.measure(doubtful), doubtful) if doubtful else stored


def suspect_units(base: Run, head: Run, settings: Settings) -> set[str] | None:
    """Where a stored result could blame the PR, or hide what it did. None stands for everywhere."""
    comparison = compare(base, head, settings)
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


def confirmed(side: Side, run: Run, suspects: set[str] | None, settings: Settings) -> Run:
    """Measures the suspects here and now: a checkpoint, a package or the machine can differ."""
    unseen = {unit_of(case) for case in run.cases} - side.measured
    if not run.reused or not (units := unseen if suspects is None else unseen & suspects):
        return run
    fresh = side.measure(units, "confirming")
    stored = replace(run, cases=tuple(case for case in run.cases if is_among(case, units)))
    drift = compare(stored, fresh, settings).report.findings
    run = patched(run, fresh, units)
    if all(finding.severity == "clean" for finding in drift):
        return replace(run, reused=f"{run.reused} What differs was measured again.")
    # What is out of date in one place can be so anywhere.
    rest = unseen - units
    return replace(patched(run, side.measure(rest), rest) if rest else run, reused="")


def matching_baseline(baseline: Run | None, side: Side) -> Run | None:
    if baseline is None or not side.is_repeatable or not is_sound(baseline):
        return None
    if key_of(baseline) != key_of(replace(side.blank, shard=None)):
        return None
    cases = tuple(case for case in baseline.cases if side.holds(case))
    return standing_for(replace(baseline, cases=cases), side, "a stored baseline.")


def standing_for(run: Run, side: Side, why: str) -> Run:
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


def is_sound(run: Run) -> bool:
    """A fault in one test is dealt with when the Run is used. One in a whole flow is not."""
    return not run.gaps and not any(flow.error for flow in run.flows.values())
