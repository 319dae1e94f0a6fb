"""Pairs a test's rows in a CSV report that does not number them.

Their order in the file is no guide, since a spreadsheet may have sorted them.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from bot.core.compare.matching.cases import by_test
from bot.core.run import Case, Run

UNNUMBERED = (
    'A report has no "Subtest" column, so the rows of each test were paired by their ops and '
    "sizes, not by their order."
)


def numbered_by_size(cases: Iterable[Case]) -> list[Case]:
    """Gives the same numbers to the same rows in any order. A row that ended its test is last."""

    def rank(case: Case) -> tuple[bool, int, str]:
        return case.ended_test, case.pte.size if case.pte else 0, repr(case).lower()

    tests = by_test(cases).values()
    return [case for rows in tests for case in _numbered(sorted(rows, key=rank))]


def pair_rows(base: Run, head: Run) -> tuple[Run, Run]:
    is_loose = UNNUMBERED in base.notes, UNNUMBERED in head.notes
    if not any(is_loose):
        return base, head
    sides = by_test(base.cases), by_test(head.cases)
    for test in sides[0].keys() & sides[1].keys():
        reached = [sum(not case.ended_test for case in side[test]) for side in sides]
        # The side that stopped sooner shows which rows came first.
        moved = reached[1] >= reached[0] if all(is_loose) else is_loose[1]
        sides[moved][test] = _ordered_like(sides[not moved][test], sides[moved][test])
    before, after = (tuple(case for rows in side.values() for case in rows) for side in sides)
    return replace(base, cases=before), replace(head, cases=after)


def _ordered_like(leaders: Sequence[Case], rows: Sequence[Case]) -> list[Case]:
    """Renumbers `rows`, so that each takes the place of the leader that is most like it."""
    free = {case.index: case for case in rows if not case.ended_test}
    candidates = sorted(
        (_distance(leader, row), place, row.index)
        for place, leader in enumerate(leaders[: len(free)])
        for row in free.values()
    )
    placed: dict[int, Case] = {}
    for _, place, index in candidates:
        if place not in placed and index in free:
            placed[place] = free.pop(index)
    ends = [case for case in rows if case.ended_test]
    return _numbered([*(placed[place] for place in sorted(placed)), *free.values(), *ends])


def _distance(one: Case, other: Case) -> tuple[bool, float, bool]:
    ops = [Counter(case.delegated) + Counter(case.undelegated) for case in (one, other)]
    apart = abs(one.pte.size - other.pte.size) if one.pte and other.pte else math.inf
    return ops[0] != ops[1], apart if one.pte or other.pte else 0, one.delegated != other.delegated


def _numbered(rows: Iterable[Case]) -> list[Case]:
    return [replace(case, index=index) for index, case in enumerate(rows)]
