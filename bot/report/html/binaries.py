"""Native files, as the data that the page's script draws."""

import heapq
from collections.abc import Iterator

from bot.core.binary import Binary
from bot.core.compare.figures import changes, total
from bot.core.report import Comparison

MOST_LARGEST, MOST_MOVED = 200, 1000


def binaries_data(comparison: Comparison) -> Iterator[dict[str, object]]:
    """Regressions come first, and then the largest changes."""
    base, head = comparison.base.binaries, comparison.head.binaries
    regressed = {
        finding.case.removesuffix("#0")
        for finding in comparison.report.findings
        if finding.severity == "regressed" and not finding.flow
    }

    def rank(name: str) -> tuple[bool, int, str]:
        before, after = (side[name].size if name in side else 0 for side in (base, head))
        return name not in regressed, -abs(after - before), name

    for name in sorted(base.keys() | head.keys(), key=rank):
        sides = base.get(name), head.get(name)
        yield {
            "name": name,
            "is_regressed": name in regressed,
            "sizes": [side and side.size for side in sides],
            "sections": [side and side.sections for side in sides],
            **_symbols(*sides),
        }


def _symbols(old: Binary | None, new: Binary | None) -> dict[str, object]:
    """Keeps the symbols that moved most, and the largest. The page's script adds up the rest."""
    if any(side and side.symbols is None for side in (old, new)):
        return {"symbols": None}
    before, after = ((side and side.symbols) or {} for side in (old, new))
    names = sorted(before.keys() | after.keys())
    moved = list(total([changes(before, after)])) if old and new else []
    largest = heapq.nlargest(MOST_LARGEST, names, lambda n: max(before.get(n, 0), after.get(n, 0)))
    shown = dict.fromkeys([*moved[:MOST_MOVED], *largest])
    parts = ({name: side[name] for name in shown if name in side} for side in (before, after))
    return {
        "symbols": [binary and part for binary, part in zip((old, new), parts, strict=True)],
        "moved_left_out": len(moved[MOST_MOVED:]),
    }
