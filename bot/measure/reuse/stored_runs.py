"""Reuses an earlier Run for a side, and measures again the parts that may be out of date."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from bot.core.attempts import BROKEN, LOWERING_STAGES
from bot.core.compare.comparison import compare
from bot.core.compare.gaps.native_changes import with_compiled
from bot.core.compare.matching.absences import source_of
from bot.core.ids import EXPORT_COMMAND, EXPORT_FLOW
from bot.core.merge import merged_functions, merged_reads
from bot.core.run import DEFAULT_SUITES, Case, Run
from bot.core.settings import Settings
from bot.core.shards import durations
from bot.measure.reuse.cache import setup_of
from bot.measure.side.side import Side

# Errors that say more about the machine than about the commit.
MACHINE_ERROR = re.compile(
    r"Errno|(OS|Memory|Import|NotFound|Permission|Timeout|Connection|CalledProcess)\w*Error"
    r"|allocate|bad_alloc"
)
# Lowering a stock model runs no kernel, so a few tests can vouch for all that changed alike.
OF_THE_LOWERING = ("delegation_lost", "size_grew")
SAMPLE_TESTS, QUICK_SECONDS = 3, 2


def completed(side: Side, stored: Run | None) -> Run:
    """Measures the doubtful parts of a stored Run, or everything if there is none."""
    if stored is None:
        return side.measure()
    doubtful = doubtful_units(stored) - side.measured
    if not doubtful:
        return stored
    run = patched(stored, side.measure(doubtful), doubtful)
    return replace(run, reused="") if all(is_among(c, doubtful) for c in stored.cases) else run


def suspect_units(base: Run, head: Run, settings: Settings) -> set[str] | None:
    """The units where a stale result could blame the PR or hide a change. None means all."""
    comparison = compare(base, head, settings)
    in_pairs = {id(finding) for pair in comparison.pairs for finding in pair.findings}
    if any(f.severity == "regressed" and id(f) not in in_pairs for f in comparison.report.findings):
        return None
    units: set[str] = set()
    alike: dict[object, set[str]] = defaultdict(set)
    for pair in comparison.pairs:
        cases = list(filter(None, (pair.base, pair.head)))
        regressions = [finding for finding in pair.findings if finding.severity == "regressed"]
        if not all(map(is_self_contained, cases)):
            if regressions or _result(pair.base) != _result(pair.head):
                units.update(map(unit_of, cases))
            continue
        for finding in (each for each in regressions if not each.follows_lost_delegation):
            if finding.kind in OF_THE_LOWERING:
                alike[finding.kind, finding.flow, frozenset(finding.ops)].add(cases[0].test)
            else:
                units.update(map(unit_of, cases))
    seconds = durations(base)
    return units.union(*(_quickest(tests, seconds) for tests in alike.values()))


def _quickest(tests: set[str], seconds: Mapping[str, float]) -> list[str]:
    first, *rest = sorted(tests, key=lambda test: (seconds.get(test, 0), test))[:SAMPLE_TESTS]
    return [first, *(test for test in rest if seconds.get(test, 0) <= QUICK_SECONDS)]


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
        return run
    # One stale result casts doubt on all the others.
    rest = unseen - units
    return replace(patched(run, side.measure(rest), rest) if rest else run, reused="")


def confirmed_pair(
    sides: Sequence[Side], base: Run, head: Run, settings: Settings
) -> tuple[Run, Run]:
    suspects = suspect_units(base, head, settings)
    checked = confirmed(sides[0], base, suspects, settings)
    # If the base's results were out of date, so are those that the head took from it.
    has_drifted = base.reused and not checked.reused
    return checked, confirmed(sides[1], head, None if has_drifted else suspects, settings)


def share_of(baseline: Run | None, side: Side) -> Run | None:
    """This side's shard of a Run from another machine, if that was set up in the same way."""
    if baseline is None or not is_sound(baseline):
        return None
    if setup_of(baseline) != setup_of(replace(side.empty_run, shard=None)):
        return None
    cases = tuple(case for case in baseline.cases if side.holds(case))
    return replace(baseline, cases=cases, shard=side.empty_run.shard)


def with_reused_count(run: Run, side: Side) -> Run:
    count = sum(unit_of(case) not in side.measured for case in run.cases)
    return replace(run, reused_cases=count, reused=run.reused if count else "")


def reused_for(run: Run, side: Side, why: str) -> Run:
    """`run`'s results under this side's identity."""
    flows = {name: replace(flow, built=side.target.built) for name, flow in run.flows.items()}
    cases = tuple(map(_without_needless_reruns, run.cases))
    return replace(
        side.empty_run,
        flows=flows,
        cases=cases,
        reads=run.reads,
        test_files=run.test_files,
        ran=run.ran,
        notes=tuple(dict.fromkeys((*side.empty_run.notes, *run.notes))),
        reused=why,
        inherited=run.inherited + (run.tree != side.empty_run.tree),
    )


def _without_needless_reruns(case: Case) -> Case:
    """Drops reruns that all passed: they were evidence about an earlier PR only."""
    is_steady = case.reruns and case.outcome not in BROKEN and not case.rerun_failures
    return replace(case, reruns=()) if is_steady else case


def is_sound(run: Run) -> bool:
    """Whether a Run may be stored. A bad test can be rerun later, but a bad flow cannot."""
    return not run.gaps and not any(flow.error for flow in run.flows.values())


def unit_of(case: Case) -> str:
    """A unit is the least that must run to measure a case: a test, a file or the export."""
    return EXPORT_COMMAND if case.flow == EXPORT_FLOW else case.test


def is_among(case: Case, units: Collection[str]) -> bool:
    return case.test in units or source_of(case) in units


def is_self_contained(case: Case) -> bool:
    """The default suites read no data. Any other can read a checkpoint or a server."""
    return case.test.partition("/")[0] in DEFAULT_SUITES


def doubtful_units(run: Run) -> set[str]:
    """The units that might end differently next time, so that bad luck is not reused."""
    return {unit_of(case) for case in run.cases if _is_doubtful(case)}


def _is_doubtful(case: Case) -> bool:
    if case.flow == EXPORT_FLOW:  # nothing records what the command read
        return True
    if case.outcome == "unmeasured" or set(case.reruns) - {case.outcome}:
        return True
    if not is_self_contained(case):
        return case.outcome in (*BROKEN, "disabled")
    is_from_code = case.stage in (*LOWERING_STAGES, "run", "compare")
    return case.outcome in BROKEN and (not is_from_code or bool(MACHINE_ERROR.search(case.error)))


def patched(stored: Run, fresh: Run, units: Collection[str]) -> Run:
    """Takes the cases of `units` from `fresh`, and the rest from `stored`."""
    cases = [*fresh.cases, *(case for case in stored.cases if not is_among(case, units))]
    cases.sort(key=lambda case: (case.test, case.index))
    return replace(
        fresh,
        flows=stored.flows | fresh.flows,
        cases=tuple(cases),
        ran=merged_functions([stored.ran, fresh.ran]),
        reads=merged_reads([stored, fresh]),
        sources=with_compiled(fresh.sources, stored.sources.compiled if stored.sources else ()),
        test_files=fresh.test_files or stored.test_files,
        notes=tuple(dict.fromkeys((*fresh.notes, *stored.notes))),
        gaps=tuple(dict.fromkeys((*stored.gaps, *fresh.gaps))),
        reused=stored.reused,
        inherited=stored.inherited,
    )
