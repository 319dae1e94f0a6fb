"""Compares two Runs and gives the verdict."""

from collections.abc import Iterator, Sequence

from bot.core.compare.absences import flow_names, is_file
from bot.core.compare.gaps import find_gaps
from bot.core.compare.left_out import without_left_out
from bot.core.compare.missing_facts import find_caveats
from bot.core.compare.native_changes import unmeasured_backends
from bot.core.compare.notes import find_notes
from bot.core.compare.outcome_kinds import ADDED, NEW_FAILURE
from bot.core.compare.pairing import Pairing
from bot.core.compare.shifts import delegates
from bot.core.report import REPORT_SCHEMA, Comparison, Finding, Report, SideTotals, Verdict
from bot.core.run import Case, Flow, Gap, Run
from bot.core.settings import Settings


def compare(base: Run, head: Run, settings: Settings) -> Comparison:
    base, head = without_left_out(base, head)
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
        verdict=_verdict(findings, gaps),
        findings=findings,
        gaps=gaps,
        base=_side(base, [old for old, _ in with_ops], [old for old, _ in sized]),
        head=_side(head, [new for _, new in with_ops], [new for _, new in sized] + new_files),
        flows=tuple(sorted(flow_names(head))),
        lowered_only=tuple(sorted(_lowered_only(head))),
        unmeasured_backends=unmeasured_backends(base, head),
        caveats=find_caveats(base, head, pairs),
        notes=tuple(find_notes(base, head, pairing)),
    )
    return Comparison(report, pairs, base, head)


def _verdict(findings: Sequence[Finding], gaps: Sequence[Gap]) -> Verdict:
    severities = {finding.severity for finding in findings}
    if "regressed" in severities:
        return "regressed"
    if gaps:
        return "inconclusive"
    return "changed" if "changed" in severities else "clean"


def _lowered_only(run: Run) -> set[str]:
    """Asks the cases too, since a flow's smoke case can fail before it tries the runtime."""
    by_state = {name for name, flow in run.flows.items() if flow.state == "lowered_only"}
    lowered = {case.flow for case in run.cases if case.outcome == "lowered"}
    return by_state | (lowered - _delegates_ran(run))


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
            yield ADDED.of_flow(name, _arrival(base.flows[name]))
        elif after == "lowered_only" and not (name in had_no_runtime or base.flows[name].error):
            yield NEW_FAILURE.of_flow(name, "its runtime is missing")
        elif after == "runs" and name in has_runtime:
            yield ADDED.of_flow(name, "its runtime is new")


def _arrival(before: Flow) -> str:
    return "it did not import or build on the base" if before.error else "the flow is new"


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
