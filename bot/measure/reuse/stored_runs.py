"""Reuses an earlier Run for a side, and measures again the parts that may be out of date."""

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
    """Measures the doubtful parts of a stored Run, or everything if there is none."""
    if stored is None:
        return side.measure()
    doubtful = doubtful_units(stored)
    return patched(stored, side.measure(doubtful), doubtful) if doubtful else stored


def suspect_units(base: Run, head: Run, settings: Settings) -> set[str] | None:
    """The units where a stale result could blame the PR or hide a change. None means all."""
    comparison = compare(base, head, settings)
    in_pairs = {id(finding) for pair in comparison.pairs for finding in pair.findings}
    if any(f.severity == "regressed" and id(f) not in in_pairs for f in comparison.report.findings):
        return None
    units: set[str] = set()
    for pair in comparison.pairs:
        has_regressed = any(finding.severity == "regressed" for finding in pair.findings)
        differs = _result(pair.base) != _result(pair.head)
        for case in filter(None, (pair.base, pair.head)):
            if has_regressed or (differs and not is_self_contained(case)):
                units.add(unit_of(case))
    return units


def _result(case: Case | None) -> tuple[object, ...] | None:
    return (case.outcome, case.pte and case.pte.digest) if case else None


def confirmed(side: Side, run: Run, suspects: set[str] | None, settings: Settings) -> Run:
    """Measures reused suspects again, since a checkpoint or the machine may have changed."""
    unseen = {unit_of(case) for case in run.cases} - side.measured
    if not run.reused or not (units := unseen if suspects is None else unseen & suspects):
        return run
    fresh = side.measure(units, "confirming")
    stored = replace(run, cases=tuple(case for case in run.cases if is_among(case, units)))
    drift = compare(stored, fresh, settings).report.findings
    run = patched(run, fresh, units)
    if all(finding.severity == "clean" for finding in drift):
        return replace(run, reused=f"{run.reused} What differs was measured again.")
    # One stale result casts doubt on all the others.
    rest = unseen - units
    return replace(patched(run, side.measure(rest), rest) if rest else run, reused="")


def matching_baseline(baseline: Run | None, side: Side) -> Run | None:
    if baseline is None or not side.is_repeatable or not is_sound(baseline):
        return None
    if key_of(baseline) != key_of(replace(side.empty_run, shard=None)):
        return None
    cases = tuple(case for case in baseline.cases if side.holds(case))
    return reused_for(replace(baseline, cases=cases), side, "a stored baseline.")


def reused_for(run: Run, side: Side, why: str) -> Run:
    """`run`'s results under this side's identity."""
    flows = {name: replace(flow, built=side.target.built) for name, flow in run.flows.items()}
    cases = tuple(map(_without_needless_reruns, run.cases))
    by_export = run.sources.compiled if run.sources and run.selection.export else ()
    return replace(
        side.empty_run,
        sources=with_compiled(side.empty_run.sources, by_export),
        flows=flows,
        cases=cases,
        reads=run.reads,
        test_files=run.test_files,
        notes=tuple(dict.fromkeys((*side.empty_run.notes, *run.notes))),
        reused=why,
    )


def _without_needless_reruns(case: Case) -> Case:
    """Drops reruns that all passed: they were evidence about an earlier PR only."""
    is_steady = case.reruns and case.outcome not in BROKEN and not case.rerun_failures
    return replace(case, reruns=()) if is_steady else case


def is_sound(run: Run) -> bool:
    """Whether a Run may be stored. A bad test can be rerun later, but a bad flow cannot."""
    return not run.gaps and not any(flow.error for flow in run.flows.values())
