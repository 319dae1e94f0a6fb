"""Runs failures again, to tell the PR's doing from chance."""

from collections.abc import Collection

from msgspec.structs import replace

from bot.core.attempts import BROKEN, failure_of, recovers
from bot.core.compare.comparison import compare
from bot.core.compare.matching.cases import by_test
from bot.core.ids import DIRECT_FLOW
from bot.core.run import Case, Run
from bot.core.settings import Settings
from bot.measure.reuse.stored_runs import patched
from bot.measure.side.side import Side

MOST_TESTS = 20  # when more fail on the head alone, chance is not the cause
# Where the base has just failed in the same way, the head gets this many more chances to pass.
EXTRA_ROUNDS = 4
FAILURE_FIELDS = ("outcome", "stage", "error", "max_error", "diagnosis")


def with_second_try(side: Side, run: Run, settings: Settings) -> Run:
    """Retries failures once, since a chance one on the base would excuse the head's."""
    if not settings.reruns or any(flow.error for flow in run.flows.values()):
        return run
    untried = {case.test for case in run.cases if _may_rerun(case, run) and not case.reruns}
    return _tried_again(side, run, untried, "second try", is_base=True)


def with_reruns(
    base_side: Side, head_side: Side, base: Run, head: Run, settings: Settings
) -> tuple[Run, Run]:
    if not settings.reruns:
        return base, head
    unlucky = _tests_with(("fixed", "changed_failure"), base, head, settings)
    if len(unlucky) <= MOST_TESTS:
        for round_ in range(2, settings.reruns + 1):
            failing = {case.test for case in base.cases if _may_rerun(case, base)}
            base = _tried_again(base_side, base, unlucky & failing, f"try {round_}", is_base=True)

    suspects = _tests_with(("new_failure", "newly_skipped"), base, head, settings)
    suspects &= {case.test for case in head.cases if _may_rerun(case, head)}
    suspects -= head_side.retried
    tests = set(sorted(suspects)[:MOST_TESTS])
    on_base = tests & {case.test for case in base.cases}
    undecided = set(tests)
    for round_ in range(1, settings.reruns + 1):
        # The head stops once its failure recurs. The base runs every round, to expose flakes.
        head = _tried_again(head_side, head, undecided, f"rerun {round_}")
        undecided -= {c.test for c in head.cases if c.outcome in BROKEN and c.rerun_failures}
        base = _tried_again(base_side, base, on_base, f"rerun {round_}", is_base=True)

    flaky_on_base = {case.test for case in base.cases if case.rerun_failures} & tests
    for round_ in range(settings.reruns + 1, settings.reruns + 1 + EXTRA_ROUNDS):
        passed = {case.test for case in head.cases if case.outcome in BROKEN and recovers(case)}
        head = _tried_again(head_side, head, flaky_on_base - passed, f"rerun {round_}")
    return base, head


def _may_rerun(case: Case, run: Run) -> bool:
    """Only tests can rerun: files are collected once, and `export` changes its checkout."""
    return case.outcome in BROKEN and case.flow in (*run.selection.flows, DIRECT_FLOW)


def _tests_with(kinds: Collection[str], base: Run, head: Run, settings: Settings) -> set[str]:
    return {
        case.test
        for pair in compare(base, head, settings).pairs
        if any(finding.kind in kinds for finding in pair.findings)
        for case in (pair.base, pair.head)
        if case
    }


def _tried_again(
    side: Side, run: Run, tests: Collection[str], task: str, *, is_base: bool = False
) -> Run:
    if not tests:
        return run
    again = side.measure(tests, task)
    side.retried.update(tests)
    earlier = by_test(case for case in run.cases if case.test in tests)
    later = by_test(again.cases)
    cases = [
        case
        for test, first in earlier.items()
        for case in merged_attempts(first, later.get(test, []), is_base=is_base)
    ]
    return patched(run, replace(again, cases=tuple(cases)), tests)


def merged_attempts(first: list[Case], again: list[Case], *, is_base: bool) -> list[Case]:
    """One test's cases after one more attempt. The facts are those of the attempt that got further.

    On the base a case that can pass counts as passing. On the head its failure stays on record.
    """
    if not again or again[0].outcome == "unmeasured":
        return first
    merged = [_merged(case, _attempt_at(case, again), is_base) for case in first]
    return merged + again[len(first) :]


def _attempt_at(case: Case, again: list[Case]) -> Case | None:
    if case.index < len(again):
        return again[case.index]
    if again[-1].ended_test:
        return None  # the test stopped earlier this time
    # The case only recorded that the test ended badly, and this time it ended well.
    return Case(case.test, case.index, case.flow, "passed")


def _merged(case: Case, again: Case | None, is_base: bool) -> Case:
    if again is None:
        return case
    has_recovered = case.outcome in BROKEN and again.outcome not in BROKEN
    kept, other = (again, case) if has_recovered and is_base else (case, again)
    if has_recovered and not is_base:
        kept = replace(again, **{name: getattr(case, name) for name in FAILURE_FIELDS})
    failures = (failure_of(other),) if other.outcome in BROKEN else ()
    return replace(
        kept, reruns=(*case.reruns, other.outcome), rerun_failures=case.rerun_failures + failures
    )
