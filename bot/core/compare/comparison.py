"""Compares two Runs, and gives the verdict with the notes that qualify it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.core.compare.absences import flow_names, idle_flows, is_file
from bot.core.compare.coverage import coverage_of
from bot.core.compare.dropped_tests import without_left_out
from bot.core.compare.figures import some
from bot.core.compare.gaps import find_gaps
from bot.core.compare.missing_facts import find_caveats
from bot.core.compare.native_changes import unmeasured_backends
from bot.core.compare.outcome_kinds import ADDED, NEW_FAILURE
from bot.core.compare.pairing import Pairing
from bot.core.compare.shifts import delegates
from bot.core.ids import DIRECT_FLOW
from bot.core.report import (
    REPORT_SCHEMA,
    Comparison,
    Coverage,
    Finding,
    Report,
    SideTotals,
    Verdict,
)
from bot.core.run import Case, Flow, Gap, Run
from bot.core.settings import Settings
from bot.core.words import listed, named


def compare(base: Run, head: Run, settings: Settings) -> Comparison:
    base, head = without_left_out(*_without_absent_options(base, head))
    coverage = coverage_of(base, head)
    pairing = Pairing(base, head, settings)
    pairs = pairing.pairs
    findings = (*_flow_findings(base, head), *(each for pair in pairs for each in pair.findings))
    gaps = find_gaps(base, head, pairing)
    matched = [(pair.base, pair.head) for pair in pairs if pair.base and pair.head]
    sized = [both for both in matched if both[0].pte and both[1].pte]
    with_ops = [both for both in matched if _has_ops(both[0]) and _has_ops(both[1])]
    # A new file adds to what ships. One that is gone is a gap, and no saving.
    new_files = [
        pair.head
        for pair in pairs
        if pair.head and is_file(pair.head, head) and any(f.kind == "added" for f in pair.findings)
    ]
    report = Report(
        schema=REPORT_SCHEMA,
        verdict=_verdict(findings, gaps, coverage),
        findings=findings,
        gaps=gaps,
        base=_side(base, [old for old, _ in with_ops], [old for old, _ in sized]),
        head=_side(head, [new for _, new in with_ops], [new for _, new in sized] + new_files),
        flows=tuple(sorted(flow_names(head) - idle_flows(base, head) - {DIRECT_FLOW})),
        lowered_only=tuple(sorted(_lowered_only(head))),
        unmeasured_backends=unmeasured_backends(base, head),
        caveats=find_caveats(base, head, pairs),
        notes=tuple(find_notes(base, head, pairing)),
        coverage=coverage,
    )
    return Comparison(report, pairs, base, head)


def _verdict(
    findings: Sequence[Finding], gaps: Sequence[Gap], coverage: Coverage | None
) -> Verdict:
    severities = {finding.severity for finding in findings}
    if "regressed" in severities:
        return "regressed"
    if gaps:
        return "inconclusive"
    if "changed" in severities:
        return "changed"
    return "uncovered" if coverage and not coverage.run else "clean"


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
            yield NEW_FAILURE.of_flow(name, "its runtime is missing")
        elif after == "runs" and name in has_runtime:
            yield ADDED.of_flow(name, "its runtime is new")


def _has_ops(case: Case) -> bool:
    return case.delegated is not None and case.undelegated is not None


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


def find_notes(base: Run, head: Run, pairing: Pairing) -> Iterator[str]:
    yield from dict.fromkeys((*base.notes, *head.notes))
    origins = {base.origin, head.origin}
    if "upstream" in origins:
        yield (
            "Upstream's reports are unseeded, so they cannot prove a failure new. They count an op "
            "that a pass removed as delegated, and neither size nor run a case that delegates none."
        )
    if "files" in origins:
        yield "Files were read, not run: failures and kernels inside delegates were not measured."
    for package in ("torch", "executorch"):
        before, after = (getattr(run.environment, package) for run in (base, head))
        if before and after and before != after:
            yield f"The sides differ in {package}: {named(before)} → {named(after)}."
    if origins == {"suite"} and base.probe != head.probe:
        yield "Two versions of drpte measured the sides, which can itself cause differences."
    if cases := pairing.base_only["unselected"]:
        yield f"The head's selection leaves out {some(cases)}, which the base has."
    for side, run in (("Base", base), ("Head", head)):
        if run.reused:
            yield f"{side} reused: {run.reused}"
    if cases := pairing.already_over_budget:
        yield f"Over budget on the base already, and no larger: {some(cases)}."
    if pairing.unused_budgets:
        yield f"No case matches the budget for {listed(sorted(pairing.unused_budgets), 5)}."
