"""Arithmetic and phrases that several facts share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from bot.core.compare.declarations import Alike
from bot.core.report import Finding
from bot.core.run import Case
from bot.core.words import counted, named, percent_change, signed_size

LEAST_LOAD_MS = 20  # A smaller change in the time to load is chance, and no user would notice it.


def changes(before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, int]:
    moved = {name: after.get(name, 0) - before.get(name, 0) for name in {**before, **after}}
    return {name: change for name, change in moved.items() if change}


def is_past(before: float, after: float, least: float, least_percent: float) -> bool:
    return after - before > least and 100 * (after - before) > before * least_percent


def total(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """The sum of each count, the furthest from zero first."""
    sums: Counter[str] = Counter()
    for each in counts:
        sums.update(each)
    return dict(sorted(sums.items(), key=lambda item: (-abs(item[1]), item[0])))


def byte_totals(findings: Sequence[Finding]) -> tuple[int, int]:
    return (
        sum(each.base_bytes or 0 for each in findings),
        sum(each.head_bytes or 0 for each in findings),
    )


def byte_change(before: int, after: int) -> str:
    percent = percent_change(before, after)
    return signed_size(after - before) + (f" ({percent})" if percent else "")


def largest(alike: Alike) -> str:
    """A cause shows its largest finding's figures, since a sum would be true of no model."""
    return "largest change " if len(alike.findings) > 1 else ""


def count_change(alike: Alike) -> str:
    first = alike.findings[0]
    return f"{largest(alike)}{first.base_value or 0:,.0f} → {first.head_value or 0:,.0f}"


def some(cases: Sequence[Case], noun: str = "case") -> str:
    example = named(cases[0].test_id.short)
    return f"{counted(len(cases), noun)} ({'such as ' if len(cases) > 1 else ''}{example})"
