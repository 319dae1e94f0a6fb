"""Works out why a Run lacks a case that the other Run has."""

from typing import Literal

from bot.core.ids import DIRECT_FLOW, EXPORT_COMMAND, EXPORT_FLOW
from bot.core.run import STOCK_SUITES, Case, Run

Absence = Literal[
    "absent",  # the Run looked, and the commit has no such case
    "not_reached",  # its test or its file ended first
    "no_flow",  # the commit does not register its flow
    "broken_flow",  # its flow did not import or build
    "unselected",
    "unknown",  # the Run is incomplete, or cannot tell
]


def source_of(case: Case) -> str:
    """The test file that the case comes from, or the export command."""
    return EXPORT_COMMAND if case.flow == EXPORT_FLOW else case.test_id.file


def is_lone_shard(run: Run) -> bool:
    return run.shard is not None and run.shard.count > 1


def flow_names(run: Run) -> set[str]:
    return {*run.flows, *run.selection.flows, *(case.flow for case in run.cases)} - {""}


def idle_flows(base: Run, head: Run) -> set[str]:
    """The flows that have no case on either side, and need none."""
    selection, used = head.selection, {case.flow for case in (*base.cases, *head.cases)}
    is_filtered = selection.keyword and (selection.optional or selection.tests)
    is_all_direct = used - {"", EXPORT_FLOW} == {DIRECT_FLOW}
    has_stock_suite = set(selection.suites) & set(STOCK_SUITES)
    return (
        flow_names(head) - used if is_filtered or (is_all_direct and not has_stock_suite) else set()
    )


class Absences:
    """One Run, asked about the cases that only the other Run has."""

    def __init__(self, run: Run, other: Run) -> None:
        self._run = run
        self._flows = flow_names(run) | {DIRECT_FLOW}  # which is selected by path, not by name
        self._uncollected = {case.test for case in run.cases if case.stage == "collect"}
        self._incomplete = {gap.flow for gap in run.gaps}
        if is_lone_shard(run) and run.shard != other.shard:
            self._incomplete.add("")
        mine, theirs = run.selection, other.selection
        self._narrower = run.origin == other.origin == "suite" and (
            mine.keyword not in ("", theirs.keyword) or not set(theirs.suites) <= set(mine.suites)
        )

    def why_absent(self, case: Case, test: list[Case], *, after_last_match: bool) -> Absence:
        """`test` holds this Run's cases of the same test."""
        if test:
            last = test[-1]
            if after_last_match and last.outcome == "unmeasured":
                return "unknown"
            ended = last.outcome == "disabled" or last.ended_test
            return "not_reached" if after_last_match and ended else "absent"
        flow = self._run.flows.get(case.flow)
        if flow and flow.state == "missing":
            return "broken_flow" if flow.error else "no_flow"
        if self._was_not_collected(case):
            return "not_reached"
        if self._incomplete & {"", case.flow} or (case.flow and case.flow not in self._flows):
            return "unknown"
        return "unselected" if self._narrower else "absent"

    def _was_not_collected(self, case: Case) -> bool:
        path = source_of(case)
        return path in self._uncollected or path.rpartition("/")[0] in self._uncollected
