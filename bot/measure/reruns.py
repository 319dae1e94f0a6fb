"""Runs failures again, to tell the PR's doing from chance."""

from collections.abc import Collection

from msgspec.structs import replace

from bot.core.attempts import BROKEN, failure_of, recovers
from bot.core.compare.comparison import compare
from bot.core.compare.matching.cases import by_test
from bot.core.run import Case, Run
from bot.core.settings import Settings
from bot.measure.reuse.results import Results
from bot.measure.side.side import Work

MOST_TESTS = 20  # when more fail on the head alone, chance is not the cause
# Where the base has just failed in the same way, the head gets this many more chances to pass.
EXTRA_ROUNDS = 4
FAILURE_FIELDS = ("outcome", "stage", "error", "max_error", "diagnosis")


def with_second_try(base: Results, settings: Settings) -> Results:
    """Retries failures once, since a chance one on the base would excuse the head's."""
    if not settings.reruns or any(flow.error for flow in base.run.flows.values()):
        return base
    return _tried_again(base, _failing(base) - _retried(base), "second try", is_base=True)


def with_reruns(base: Results, head: Results, settings: Settings) -> tuple[Results, Results]:
    if not settings.reruns:
        return base, head
    base = with_second_try(base, settings)
    unlucky = _tests_with(("fixed", "changed_failure"), base.run, head.run, settings)
    if len(unlucky) <= MOST_TESTS:
        for round_ in range(2, settings.reruns + 1):
            base = _tried_again(base, unlucky & _failing(base), f"try {round_}", is_base=True)

    suspects = _tests_with(("new_failure", "newly_skipped"), base.run, head.run, settings)
    tests = set(sorted(suspects & _failing(head) - _retried(head))[:MOST_TESTS])
    on_base = tests & {case.test for case in base.run.cases}
    undecided = set(tests)
    for round_ in range(1, settings.reruns + 1):
        # The head stops once its failure recurs. The base runs every round, to expose flakes.
        head = _tried_again(head, undecided, f"rerun {round_}")
        undecided -= {c.test for c in head.run.cases if c.outcome in BROKEN and c.rerun_failures}
        base = _tried_again(base, on_base, f"rerun {round_}", is_base=True)

    flaky_on_base = {case.test for case in base.run.cases if case.rerun_failures} & tests
    for round_ in range(settings.reruns + 1, settings.reruns + 1 + EXTRA_ROUNDS):
        passed = {c.test for c in head.run.cases if c.outcome in BROKEN and recovers(c)}
        head = _tried_again(head, flaky_on_base - passed, f"rerun {round_}")
    return base, head


def _failing(results: Results) -> set[str]:
    """A file that was not collected has no flow, and cannot be collected again."""
    return {case.test for case in results.run.cases if case.outcome in BROKEN and case.flow}


def _retried(results: Results) -> set[str]:
    return {case.test for case in results.run.cases if case.outcome in BROKEN and case.reruns}


def _tests_with(kinds: Collection[str], base: Run, head: Run, settings: Settings) -> set[str]:
    return {
        case.test
        for pair in compare(base, head, settings).pairs
        if any(finding.kind in kinds for finding in pair.findings)
        for case in (pair.base, pair.head)
        if case
    }


def _tried_again(
    results: Results, tests: Collection[str], task: str, *, is_base: bool = False
) -> Results:
    if not tests:
        return results
    again = results.side.run(Work(tests, task))
    later = by_test(again.cases)
    cases = [
        case
        for test, first in by_test(results.only(tests).cases).items()
        for case in merged_attempts(first, later.get(test, []), is_base=is_base)
    ]
    return results.with_run(replace(again, cases=tuple(cases)))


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
