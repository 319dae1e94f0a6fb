"""A row for each model that ships."""

from collections.abc import Callable, Iterator
from itertools import islice

from bot.core.compare.absences import is_file
from bot.core.pte import Pte
from bot.core.report import Bundle, Comparison, Pair
from bot.core.run import Case
from bot.core.words import case_name, counted, signed_size, size
from bot.report.sections import MOST_ROWS, Row, Section
from bot.report.totals import delegated_percent

COLUMNS = ("Model", "Size", "In its budget", "Planned memory", "Partitions")
NOT_RUN = {"lowered": "not run", "no_kernel": "not run", "failed": "fails"}


def shipped_pairs(comparison: Comparison) -> list[Pair]:
    """Those that changed come first, and then those with a budget."""
    pairs = [
        pair
        for pair in comparison.pairs
        if pair.head and pair.head.pte and is_file(pair.head, comparison.head)
    ]
    budgets = comparison.report.bundle.budgets if comparison.report.bundle else {}
    return sorted(pairs, key=lambda pair: (not pair.findings, pair.id not in budgets))


def shipped_section(comparison: Comparison) -> Iterator[Section]:
    if not (bundle := comparison.report.bundle):
        return
    pairs, is_run = shipped_pairs(comparison), comparison.head.origin != "files"
    rows = [_row(pair, bundle, is_run) for pair in islice(pairs, MOST_ROWS)]
    columns: tuple[str, ...] = COLUMNS
    if not bundle.budgets:
        columns, rows = columns[:2] + columns[3:], [Row(r.cells[:2] + r.cells[3:], 1) for r in rows]
    whole = "" if bundle.budget is None else f"{_room(bundle.head_bytes, bundle.budget)} in all"
    yield Section("SHIPPED MODELS", whole, tuple(rows), len(pairs), columns)


def _room(used: int, budget: int | None) -> str:
    if budget is None:
        return "none"
    return f"{size(abs(budget - used))} {'left' if used <= budget else 'over'}"


def _row(pair: Pair, bundle: Bundle, is_run: bool) -> Row:
    assert pair.head and pair.head.pte
    head, new, old = pair.head, pair.head.pte, pair.base.pte if pair.base else None

    def both(show: Callable[[Case, Pte], str]) -> str:
        after = show(head, new)
        before = show(pair.base, old) if pair.base and old else after
        return after if before == after else f"{before} → {after}"

    notes = [] if old else ["new"]
    notes += [f"with {counted(len(new.data_files), 'data file')}"] if new.data_files else []
    notes += [NOT_RUN[head.outcome]] if is_run and head.outcome in NOT_RUN else []
    sizes = both(lambda case, pte: size(pte.size))
    if old and old.size != new.size and "→" not in sizes:
        sizes += f" ({signed_size(new.size - old.size)})"
    memory = both(lambda case, pte: size(pte.planned_memory or 0))
    if pair.id in bundle.memory_budgets:
        memory += f" ({_room(new.planned_memory or 0, bundle.memory_budgets[pair.id])})"
    partitions = both(lambda case, pte: f"{sum((pte.delegate_calls or {}).values()):,}")
    if all(delegated_percent([case]) is not None for case in (head, pair.base or head)):
        partitions += f" ({both(lambda case, pte: f'{delegated_percent([case]):.0f}%')} of ops)"
    name = case_name(pair.id) + (f" ({', '.join(notes)})" if notes else "")
    return Row((name, sizes, _room(new.size, bundle.budgets.get(pair.id)), memory, partitions), 1)
