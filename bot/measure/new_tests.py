"""Runs the PR's new unit tests on the base's code, to show whether they test the change."""

import dataclasses

from msgspec.structs import replace

from bot.core.attempts import BROKEN, SERIALIZED
from bot.core.compare.matching.cases import by_test, follow_moves
from bot.core.ids import TestId
from bot.core.run import Case, OnBase, Run
from bot.diff.change import Change
from bot.diff.git import Commit
from bot.measure.side.side import Side, Work


def with_outcomes_on_base(base: Run, head: Run, side: Side, change: Change) -> Run:
    """`side` is the base's. A test that fails on the head would prove nothing by failing again."""
    product = (file for file in change.files if file.kind == "product" and not file.is_cosmetic)
    # Where only unbuilt native code changed, both sides run the same code.
    differs = any(file.python or side.target.built for file in product)
    if side.workspace.needs_tree or not (head.selection.tests and differs):
        return head
    tests, edited = by_test(head.cases), dict(head.test_files.items() - base.test_files.items())
    unknown = tests.keys() - follow_moves(by_test(base.cases), tests).keys()
    new = {
        test for test in unknown if TestId.parse(test).file in edited and _has_worked(tests[test])
    }
    if not new:
        return head
    mixed = side.at(_base_with_the_heads_tests(change), side.target.sources)
    work = Work(edited, "the PR's new tests", done=tests.keys() - new)
    results = by_test(mixed.run(work).cases)
    cases = (replace(c, on_base=_outcome(c, results)) if c.test in new else c for c in head.cases)
    return replace(head, cases=tuple(cases))


def _has_worked(cases: list[Case]) -> bool:
    """A test that checks its lowering and then stops for a simulator can fail on the base too."""
    outcomes = {case.outcome for case in cases}
    return bool(outcomes & {*SERIALIZED}) and outcomes <= {*SERIALIZED, "disabled"}


def _base_with_the_heads_tests(change: Change) -> Commit:
    """A new test can need the PR's helpers and data too, so every file of the tests is taken."""
    paths = (file.path for file in change.files if file.kind == "test" and file.modes[1])
    taken = {path: change.head.entries[path] for path in paths}
    return dataclasses.replace(change.base, entries={**change.base.entries, **taken})


def _outcome(case: Case, results: dict[str, list[Case]]) -> OnBase | None:
    if any(each.outcome in BROKEN for each in results.get(case.test_id.file, ())):
        return "unimportable"
    outcomes = {each.outcome for each in results.get(case.test, ())}
    if outcomes & {*BROKEN}:
        return "failed"
    return "passed" if outcomes and outcomes <= {*SERIALIZED} else None
