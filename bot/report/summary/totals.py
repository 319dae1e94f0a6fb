"""The block of totals, in the form of a diff."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from bot.core.compare.matching.shifts import has_ops
from bot.core.report import Comparison, Pair
from bot.core.run import Case
from bot.core.words import percent_change, signed_size, size


class Total(NamedTuple):
    sign: str  # "+" for better, "-" for worse, or a space
    name: str
    before: str
    after: str
    change: str


def total_rows(comparison: Comparison) -> list[Total]:
    """The comment, the terminal and the page all show these, so their figures agree."""
    rows = list(_rows_of_cases(comparison))
    if (coverage := comparison.report.coverage) and coverage.lines:
        sign, ran = " " if coverage.is_enough else "-", f"{coverage.lines_run:,}/{coverage.lines:,}"
        rows.append(Total(sign, "Patch run", "", ran, f"{coverage.percent}%"))
    return rows


def totals(comparison: Comparison, pr_number: int | None) -> list[str]:
    """A diff of the totals, unless there is nothing to show. It holds no text from a Run."""
    rows = total_rows(comparison)
    if not rows or (not comparison.report.coverage and all(row.sign == " " for row in rows)):
        return []
    width = max(9, *(len(value) for row in rows for value in (row.before, row.after)))
    change = max(6, *(len(row.change) for row in rows))

    def line(sign: str, name: str, before: str, after: str, difference: str) -> str:
        return f"{sign:<2}{name:<9} {before:>{width}} {after:>{width}} {difference:>{change}}"

    header = line("##", "", "base", f"#{pr_number}" if pr_number else "head", "+/-") + " ##"
    title = f"@@{'Backend Diff':^{len(header) - 4}}@@"
    return [title, header, "=" * len(header), *(line(*row).rstrip() for row in rows)]


def fails_on_head(pair: Pair) -> bool:
    """A case that can no longer run is a new failure, so it counts as failing."""
    return pair.outcomes[1] == "failed" or "new_failure" in pair.kinds


def _rows_of_cases(comparison: Comparison) -> Iterator[Total]:
    lost = {name for name, flow in comparison.head.flows.items() if flow.state == "missing"}
    pairs = [pair for pair in comparison.pairs if _counts_in_totals(pair, lost)]
    passes = [sum(pair.outcomes[side] == "passed" for pair in pairs) for side in (0, 1)]
    failed = sum(pair.outcomes[0] == "failed" or "fixed" in pair.kinds for pair in pairs)
    failures = failed, sum(map(fails_on_head, pairs))
    for name, (before, after), good in (("Passing", passes, 1), ("Failing", failures, -1)):
        if before or after:
            yield _row(name, before, after, good, "{:,}".format, f"{after - before:+,}")
    # Shipped files have rows of their own, and are not pooled with tests.
    tests = [(p.base, p.head) for p in comparison.pairs if p.base and p.head and not p.head.is_file]
    with_ops = [both for both in tests if all(map(has_ops, both))]
    old, new = (delegated_percent(both[side] for both in with_ops) for side in (0, 1))
    if old is not None and new is not None:
        shown = round(new, 1) - round(old, 1)  # The row must add up as it is printed.
        points = f"{shown:+.1f}%" if shown else f"{new - old:+.2f}%"
        yield _row("Delegated", old, new, 1, "{:.1f}%".format, points)
    if sized := [(old.pte.size, new.pte.size) for old, new in tests if old.pte and new.pte]:
        yield _size_row("PTE size", *map(sum, zip(*sized, strict=True)))
    if bundle := comparison.report.bundle:
        yield _size_row("Shipped", bundle.base_bytes, bundle.head_bytes)
    if comparison.base.binaries and comparison.head.binaries:
        runs = comparison.base, comparison.head
        yield _size_row("Binaries", *(sum(b.size for b in run.binaries.values()) for run in runs))


def _size_row(name: str, before: int, after: int) -> Total:
    is_slight = 1000 * abs(after - before) < before or not before
    change = signed_size(after - before) if is_slight else percent_change(before, after)
    return _row(name, before, after, -1, lambda n: size(int(n)), change)


def _counts_in_totals(pair: Pair, lost_flows: set[str]) -> bool:
    (before, after), kinds = pair.outcomes, pair.kinds
    if before == "passed" and pair.flow in lost_flows:
        return True
    if not kinds and (not (before and after) or "unmeasured" in (before, after)):
        return False  # One side never tried the case.
    if before == "failed" and not (fails_on_head(pair) or after == "passed" or "fixed" in kinds):
        return False  # A failing case that stopped running was not fixed.
    # A case that runs only because it left a delegate with no runtime here is not a new pass.
    moved = any(kind.startswith("delegation") for kind in kinds)
    return not (moved and {before, after} == {"lowered", "passed"})


def _row(
    name: str, before: float, after: float, good: int, show: Callable[[float], str], change: str
) -> Total:
    sign = " " if before == after else "+" if (after - before) * good > 0 else "-"
    return Total(sign, name, show(before), show(after), change if before != after else "")


def delegated_percent(cases: Iterable[Case]) -> float | None:
    inside = outside = 0
    for case in cases:
        inside += sum((case.delegated or {}).values())
        outside += sum((case.undelegated or {}).values())
    return 100 * inside / (inside + outside) if inside + outside else None
