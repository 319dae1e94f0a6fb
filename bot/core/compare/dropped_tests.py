"""Tells the cases that a PR chose to drop from those that it lost by accident."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace as with_fields

from msgspec.structs import replace

from bot.core.compare.absences import is_file, source_of
from bot.core.report import Finding, Pair
from bot.core.run import Case, Run

DROPPED = ("removed", "disabled")
# Without a record of the test files, so few cases say nothing of whether the PR meant it.
LEAST_TESTS_TO_JUDGE = 10


def with_lost_tests(pairs: Sequence[Pair], base: Run, head: Run) -> tuple[Pair, ...]:
    """Makes a regression of each removed or disabled case that no edit to the tests explains."""
    dropped = [pair for pair in pairs if any(each.kind in DROPPED for each in pair.findings)]
    if not dropped:
        return tuple(pairs)
    unedited = list(_unedited(dropped, pairs, base, head))
    enabled = {(case.flow, case.test) for case in base.cases if case.outcome != "disabled"}
    tests = Counter(flow for flow, _ in enabled)
    lost = Counter(flow for flow, _ in {(_case(p).flow, _case(p).test) for p in unedited})
    is_recorded = base.test_files and head.test_files
    suites = [name for name in base.test_files if name.endswith("/")]
    if is_recorded and all(base.test_files[name] == head.test_files.get(name) for name in suites):
        flows = set(lost)
    else:  # A conftest or a flow's list of skips explains a few, but not most.
        least = 2 if is_recorded else LEAST_TESTS_TO_JUDGE
        flows = {flow for flow, count in lost.items() if count >= least and 2 * count > tests[flow]}
    guilty = {id(pair) for pair in unedited if _case(pair).flow in flows}
    return tuple(
        with_fields(pair, findings=tuple(map(_regressed, pair.findings)))
        if id(pair) in guilty
        else pair
        for pair in pairs
    )


def _unedited(dropped: list[Pair], pairs: Sequence[Pair], base: Run, head: Run) -> Iterator[Pair]:
    """The dropped cases that ran on the base, and whose test file is not known to differ."""
    # A test that only got other parameters has as many new cases.
    replacements = Counter(
        _function(pair.head)
        for pair in pairs
        if pair.head and not pair.base and pair.head.outcome != "disabled"
    )
    for pair in dropped:
        case = _case(pair)
        before, after = (run.test_files.get(source_of(case)) for run in (base, head))
        if is_file(case, base) or (pair.base and pair.base.outcome == "disabled"):
            continue
        if base.test_files and head.test_files and before != after:
            continue
        if pair.head is None and replacements[_function(case)] > 0:
            replacements[_function(case)] -= 1
            continue
        yield pair


def _case(pair: Pair) -> Case:
    case = pair.base or pair.head
    assert case
    return case


def _function(case: Case) -> tuple[str, str]:
    return case.flow, f"{case.test_id.file} {case.test_id.function}"


def _regressed(found: Finding) -> Finding:
    return replace(found, severity="regressed") if found.kind in DROPPED else found
