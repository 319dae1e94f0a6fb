"""Compares two Runs, and gives the verdict with the notes that qualify it."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from bot.core.compare.coverage import coverage_of
from bot.core.compare.facts.binaries import as_case, binary_findings, missing_binaries
from bot.core.compare.facts.budgets import bundle_bytes, over_bundle_budget
from bot.core.compare.facts.bundle import bundle_findings, missing_tokenizers
from bot.core.compare.facts.metrics import metric_findings, missing_metrics
from bot.core.compare.facts.syntax import syntax_findings
from bot.core.compare.gaps.finder import find_gaps
from bot.core.compare.gaps.missing_facts import find_caveats
from bot.core.compare.gaps.native_changes import (
    OTHER_STAND_INS,
    has_other_stand_ins,
    native_gaps,
    not_compiled,
    unmeasured_backends,
    uses_unbuilt_code,
)
from bot.core.compare.gaps.unread_files import with_unread_named
from bot.core.compare.matching.absences import flow_names, idle_flows
from bot.core.compare.matching.native_files import with_new_names
from bot.core.compare.matching.shifts import delegates, has_ops
from bot.core.compare.notes import find_notes
from bot.core.compare.outcomes.dropped_tests import without_left_out
from bot.core.compare.outcomes.kinds import ADDED, NEW_FAILURE, RENAMED
from bot.core.compare.outcomes.unit_tests import UnitTestJudge
from bot.core.compare.pairing import Pairing, excused
from bot.core.ids import DIRECT_FLOW
from bot.core.patterns import Patterns
from bot.core.report import (
    REPORT_SCHEMA,
    Bundle,
    Comparison,
    Coverage,
    Finding,
    Report,
    SideTotals,
    Verdict,
)
from bot.core.run import Case, FactName, Flow, Gap, Run
from bot.core.settings import Settings
from bot.core.words import named, quote


def compare(base: Run, head: Run, settings: Settings) -> Comparison:
    base, head = without_left_out(*_without_absent_options(base, head))
    unit_tests = UnitTestJudge(base, head, partial(uses_unbuilt_code, base, head))
    base, head = unit_tests.without_left_out()
    base, renames = with_new_names(base, head)
    base, head, unread = with_unread_named(base, head)
    coverage = coverage_of(base, head)
    pairing = Pairing(base, head, settings)
    pairs = pairing.pairs
    bundle = _bundle(base, head, pairing, settings)
    of_runs = [
        *syntax_findings(head, Patterns(settings.unstable)),
        *_flow_findings(base, head),
        *over_bundle_budget(bundle, _files(head)),
        *bundle_findings(base, head),
        *metric_findings(base, head, settings.metrics),
        *(RENAMED.of(as_case(new), detail=f"was {named(old)}") for old, new in renames.items()),
    ]
    of_runs += _binary_findings(base, head, pairing, settings)
    # Two wheels leave a PR uncovered. They make a gap only if they excuse a regression.
    wheels = (OTHER_STAND_INS,) if has_other_stand_ins(base, head) else ()
    is_in_doubt = any(each.severity == "regressed" for pair in pairs for each in pair.findings)
    if wheels:
        excuse = partial(excused, why="which may come from the wheels")
        pairs = tuple(pair.revised(excuse) for pair in pairs)
    excuse = partial(excused, why="in a test that the PR edits")
    pairs = tuple(pair.revised(excuse) if unit_tests.is_excused(pair) else pair for pair in pairs)
    findings = (*of_runs, *(each for pair in pairs for each in pair.findings))
    gaps = (*find_gaps(base, head, pairing), *missing_binaries(base, head, settings.binaries))
    gaps += (*native_gaps(base, head, settings), *(wheels if is_in_doubt else ()), *unread)
    gaps += (*missing_tokenizers(base, head), *missing_metrics(base, head, settings.metrics))
    uncompiled = (*not_compiled(base, head, settings), *(() if is_in_doubt else wheels))
    if _has_lost_every_flow(base, head):  # as when its build fails, which explains all the rest
        gaps, coverage = (*head.gaps, *base.gaps), None
    matched = [(pair.base, pair.head) for pair in pairs if pair.base and pair.head]
    sized = [both for both in matched if both[0].pte and both[1].pte]
    with_ops = [both for both in matched if has_ops(both[0]) and has_ops(both[1])]
    # A new file adds to what ships. One that is gone is a gap, and no saving.
    new_files = [p.head for p in pairs if p.head and p.head.is_file and "added" in p.kinds]
    report = Report(
        schema=REPORT_SCHEMA,
        verdict=_verdict(findings, gaps, coverage, uncompiled),
        findings=findings,
        gaps=gaps,
        base=_side(base, [old for old, _ in with_ops], [old for old, _ in sized]),
        head=_side(head, [new for _, new in with_ops], [new for _, new in sized] + new_files),
        flows=tuple(sorted(flow_names(head) - idle_flows(base, head) - {DIRECT_FLOW})),
        lowered_only=tuple(sorted(_lowered_only(head))),
        unmeasured_backends=unmeasured_backends(base, head),
        caveats=find_caveats(base, head, [p for p in pairs if not p.is_generated])
        | _unchecked(head, pairing),
        notes=tuple(find_notes(base, head, pairing)),
        coverage=coverage,
        bundle=bundle,
        not_compiled=uncompiled,
    )
    return Comparison(report, pairs, base, head)


def _has_lost_every_flow(base: Run, head: Run) -> bool:
    return bool(head.flows) and all(
        flow.state == "missing" and base.flows.get(name, flow).state != "missing"
        for name, flow in head.flows.items()
    )


def _files(run: Run) -> list[Case]:
    return [case for case in run.cases if case.is_file]


def _bundle(base: Run, head: Run, pairing: Pairing, settings: Settings) -> Bundle | None:
    if not (files := _files(head)):
        return None
    ids = {case.id for case in files}
    tables = pairing.size_budgets, pairing.memory_budgets, pairing.peak_budgets
    sizes, memory, peak = ({k: v for k, v in each.of_case.items() if k in ids} for each in tables)
    budget = settings.budget_bytes().bundle
    # A Run of an earlier release did not look for companions, which are then left out of both.
    are_known = base.companions is not None or not _files(base)
    before, after = (
        bundle_bytes(_files(run)) + are_known * sum(c.size for c in (run.companions or {}).values())
        for run in (base, head)
    )
    return Bundle(before, after, budget, sizes, memory, peak)


def _binary_findings(base: Run, head: Run, pairing: Pairing, settings: Settings) -> list[Finding]:
    found = list(binary_findings(base, head, settings.thresholds))
    for name, binary in head.binaries.items():
        before = as_case(name, base.binaries[name].size) if name in base.binaries else None
        found += pairing.size_budgets.check(before, as_case(name, binary.size))
    return found


def _unchecked(head: Run, pairing: Pairing) -> dict[FactName, str]:
    if settings := list(pairing.loading.unchecked(_files(head))):
        return {"loading": f"Not checked against {' or '.join(settings)}, which takes `drpte run`."}
    return {}


def _verdict(
    findings: Sequence[Finding],
    gaps: Sequence[Gap],
    coverage: Coverage | None,
    uncompiled: Sequence[Gap],
) -> Verdict:
    if any(finding.severity == "regressed" for finding in findings):
        return "regressed"
    if gaps:
        return "inconclusive"
    changes = {finding.kind for finding in findings if finding.severity == "changed"}
    # A new test or a flake shows nothing about code that it did not run.
    if (uncompiled or (coverage and not coverage.is_enough)) and changes <= {"added", "flaky"}:
        return "uncovered"
    return "changed" if changes else "clean"


def _without_absent_options(base: Run, head: Run) -> tuple[Run, Run]:
    """Drops each flow that the diff called for and that neither commit has."""
    absent = {
        name
        for name in head.selection.optional
        if all(_was_never_there(run.flows.get(name)) for run in (base, head))
    }

    def without(run: Run) -> Run:
        flows = {name: flow for name, flow in run.flows.items() if name not in absent}
        names = tuple(name for name in run.selection.flows if name not in absent)
        return replace(run, flows=flows, selection=replace(run.selection, flows=names))

    return (without(base), without(head)) if absent else (base, head)


def _was_never_there(flow: Flow | None) -> bool:
    return flow is not None and flow.state == "missing" and not flow.error


def _lowered_only(run: Run) -> set[str]:
    """Asks the cases too, since a flow's smoke case can fail before it tries the runtime."""
    by_state = {name for name, flow in run.flows.items() if flow.state == "lowered_only"}
    lowered = {case.flow for case in run.cases if case.outcome == "lowered"}
    return by_state | (lowered - _delegates_ran(run) - {DIRECT_FLOW})


def _delegates_ran(run: Run) -> set[str]:
    return {case.flow for case in run.cases if case.outcome == "passed" and delegates(case)}


def _flow_findings(base: Run, head: Run) -> Iterator[Finding]:
    had_no_runtime, has_runtime = _lowered_only(base), _delegates_ran(head)
    for name in sorted(base.flows.keys() & head.flows.keys()):
        before, after = base.flows[name].state, head.flows[name].state
        if before == after:
            continue
        if after == "missing":
            yield NEW_FAILURE.of_flow(name, "the flow is missing")
        elif before == "missing":
            was_broken = "it did not import or build on the base"
            yield ADDED.of_flow(name, was_broken if base.flows[name].error else "the flow is new")
        elif after == "lowered_only" and not (name in had_no_runtime or base.flows[name].error):
            unrun = (c.error for c in head.cases if c.flow == name and c.outcome == "lowered")
            why = quote(next(filter(None, unrun), ""))
            yield NEW_FAILURE.of_flow(name, f"its cases no longer run: {why or 'no runtime'}")
        elif after == "runs" and name in has_runtime:
            yield ADDED.of_flow(name, "its runtime is new")


def _side(run: Run, with_ops: Sequence[Case], sized: Sequence[Case]) -> SideTotals:
    delegated = sum(count for case in with_ops for count in (case.delegated or {}).values())
    portable = sum(count for case in with_ops for count in (case.undelegated or {}).values())
    return SideTotals(
        name=run.name,
        commit=run.commit,
        environment=run.environment,
        cases=len(run.cases),
        passing=sum(case.outcome == "passed" for case in run.cases),
        failing=sum(case.outcome == "failed" for case in run.cases),
        delegated_ops=delegated if with_ops else None,
        undelegated_ops=portable if with_ops else None,
        pte_bytes=sum(case.pte.size for case in sized if case.pte) if sized else None,
    )
