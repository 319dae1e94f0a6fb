"""Runs new failures again on both sides, to tell them from flaky tests."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from bot.core.compare import compare
from bot.core.outcomes import BROKEN
from bot.core.run import Case, Outcome, Run
from bot.core.settings import Settings
from bot.measure.side import Side

MOST_TESTS = 20  # when more fail, chance is not the cause


class Attempts:
    """The outcome of each of a Run's cases in every rerun."""

    def __init__(self, side: Side, run: Run) -> None:
        self._side = side
        self._run = run
        self._outcomes: dict[str, list[Outcome]] = defaultdict(list)
        self._latest: dict[str, list[Case]] = {}
        self._recovered: set[str] = set()

    def rerun(self, tests: Iterable[str], round_: int) -> set[str]:
        """Returns the tests in which a bad outcome did not recur."""
        results = self._side.run_tests(set(tests), f"{self._side.role}: rerun {round_}")
        self._latest |= results
        recurred = set()
        for case in self._run.cases:
            if again := results.get(case.test):
                outcome = _outcome_again(case, again)
                self._outcomes[case.id].append(outcome)
                if case.outcome in BROKEN and outcome in BROKEN:
                    recurred.add(case.id)
        self._recovered = {
            case.test
            for case in self._run.cases
            if case.test in results and case.outcome in BROKEN and case.id not in recurred
        }
        return self._recovered

    def annotated(self) -> Run:
        cases = {
            case.id: replace(case, reruns=(*case.reruns, *self._outcomes[case.id]))
            for case in self._run.cases
        }
        # A flaky failure stays on record, but must not hide its own facts or the later cases.
        for test in self._recovered:
            for again in self._latest[test]:
                first = cases.get(again.id, again)
                cases[again.id] = replace(
                    again,
                    outcome=first.outcome,
                    stage=first.stage,
                    error=first.error,
                    reruns=first.reruns,
                )
        return replace(self._run, cases=tuple(sorted(cases.values(), key=_in_order)))


def _in_order(case: Case) -> tuple[str, int]:
    return case.test, case.index


def _outcome_again(case: Case, again: list[Case]) -> Outcome:
    if case.index < len(again):
        return again[case.index].outcome
    # The test stopped earlier this time, or went by without the case that marked its bad end.
    return again[-1].outcome if again[-1].ended_test else "passed"


def with_second_chances(side: Side, base: Run, head: Run, settings: Settings) -> Run:
    """A chance failure on the base would pass for a fix, and hide all else about its case."""
    unlucky = {
        pair.base.test
        for pair in compare(base, head, settings).pairs
        if pair.base
        and pair.base.flow in base.selection.flows
        and any(finding.kind in ("fixed", "changed_failure") for finding in pair.findings)
    }
    if not unlucky or not settings.reruns:
        return base
    results = side.run_tests(sorted(unlucky)[:MOST_TESTS], f"{side.role}: second try")
    first = {case.id: case.outcome for case in base.cases if case.outcome in BROKEN}
    recovered = {
        test: [replace(c, reruns=(first[c.id],)) if c.id in first else c for c in cases]
        for test, cases in results.items()
        if not any(case.outcome in BROKEN for case in cases)
    }
    cases = [case for case in base.cases if case.test not in recovered]
    cases += [case for again in recovered.values() for case in again]
    return replace(base, cases=tuple(sorted(cases, key=_in_order)))


def with_reruns(
    base_side: Side, head_side: Side, base: Run, head: Run, settings: Settings
) -> tuple[Run, Run]:
    suspects = {
        pair.head.test
        for pair in compare(base, head, settings).pairs
        if pair.head
        and pair.head.flow in head.selection.flows
        and pair.head.outcome in BROKEN
        and any(finding.kind in ("new_failure", "newly_skipped") for finding in pair.findings)
    }
    tests = sorted(suspects)[:MOST_TESTS]
    if not tests or not settings.reruns:
        return base, head
    on_base, on_head = Attempts(base_side, base), Attempts(head_side, head)
    base_tests = {case.test for case in base.cases} & set(tests)
    undecided = set(tests)
    for round_ in range(1, settings.reruns + 1):
        # One recurrence settles the head, while every pass on the base adds evidence.
        if undecided:
            undecided = on_head.rerun(undecided, round_)
        if base_tests:
            on_base.rerun(base_tests, round_)
    return on_base.annotated(), on_head.annotated()
