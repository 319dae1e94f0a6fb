"""A row for each model that ships."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from bot.core.compare.facts.footprint import peak_memory
from bot.core.compare.facts.replay import PHASES, top_token_words
from bot.core.compare.figures import LEAST_LOAD_MS, is_past
from bot.core.compare.matching.cases import replays_either_way
from bot.core.pte import Pte
from bot.core.report import Bundle, Comparison, Pair
from bot.core.run import Case, Replay
from bot.core.words import case_name, counted, milliseconds, named, plain, signed_size, size
from bot.report.summary.sections import FEW_ROWS, MOST_ROWS, Row, Section
from bot.report.summary.totals import delegated_percent

COLUMNS = ("Model", "Size", "Planned memory", "Partitions", "Peak memory", "Load")
NOT_RUN = {"lowered": "not run", "no_kernel": "not run", "failed": "fails"}


def growth_of(pair: Pair) -> int:
    before, after = (case.pte.size if case and case.pte else 0 for case in (pair.base, pair.head))
    return after - before


def shipped_pairs(comparison: Comparison) -> list[Pair]:
    """Files that changed come first, by their change in size, and then files with a budget."""
    pairs = [pair for pair in comparison.pairs if pair.head and pair.head.pte and pair.head.is_file]
    budgets = comparison.report.bundle.budgets if comparison.report.bundle else {}
    return sorted(pairs, key=lambda p: (not p.findings, -abs(growth_of(p)), p.id not in budgets))


def link_option(kernels: Iterable[str]) -> str:
    """What makes a selective build link these kernels, quoted for a shell."""
    return shlex.quote(plain(f"-DEXECUTORCH_SELECT_OPS_LIST={','.join(kernels)}"))


def shipped_section(comparison: Comparison) -> Iterator[Section]:
    if not (bundle := comparison.report.bundle):
        return
    pairs, is_run = shipped_pairs(comparison), comparison.head.origin != "files"
    rows = tuple(_row(pair, bundle, is_run) for pair in islice(pairs, MOST_ROWS))
    whole = "" if bundle.budget is None else f"{_room(bundle.head_bytes, bundle.budget)} in all"
    # A long table must not bury the regressions, nor lengthen a comment with no news.
    is_news = comparison.report.verdict != "regressed" and any(pair.findings for pair in pairs)
    folded = len(pairs) > FEW_ROWS and not is_news
    if not any(pair.head and pair.head.load_ms for pair in pairs):  # No file was run.
        rows = tuple(Row(row.cells[:-2]) for row in rows)
    columns = COLUMNS[: len(rows[0].cells)] if rows else ()
    yield Section("SHIPPED MODELS", whole, rows, len(pairs), columns, folded)
    yield Section(
        "DECODING", "both sides on the same tokens", [*_decoders(pairs)], folded=not is_news
    )
    old, new = comparison.base.metrics or {}, comparison.head.metrics or {}
    scores = [
        Row((named(name), *(f"{each[name]:g}" if name in each else "none" for each in (old, new))))
        for name in old | new
    ]
    is_folded = old == new or comparison.report.verdict == "regressed"
    yield Section("METRICS", "", scores, columns=("Metric", "Base", "PR"), folded=is_folded)


def _decoders(pairs: list[Pair]) -> Iterator[Row]:
    for pair in pairs:
        replays = replays_either_way(pair.base, pair.head) if pair.base and pair.head else []
        for each in (each for each in replays if each.top_tokens and each.phase):
            assert each.top_tokens
            times = (
                f"{_times(timed)} {PHASES[timed.phase]}"
                for timed in replays
                if timed.method == each.method and timed.phase in PHASES
            )
            name = case_name(pair.id) + f" in {named(each.method)}" * (each.method != "forward")
            yield Row((f"{name}: {'; '.join([top_token_words(each.top_tokens), *times])}",))


def _times(replay: Replay) -> str:
    return f"{milliseconds(replay.base_ms or 0)} → {milliseconds(replay.head_ms or 0)} ms"


def peak_and_load(base: Case | None, head: Case, budget: int | None) -> tuple[str, str]:
    """A figure that moved by no more than its noise is shown once."""
    before, after = peak_memory(base, head)
    if after is None or head.load_ms is None:
        return "not measured", "not measured"
    peak = size(after) if before in (None, after) else f"{size(before or 0)} → {size(after)}"
    peak += "" if budget is None else f" ({_room(after, budget)})"
    for each in replays_either_way(base, head) if base else ():
        quick, slow = sorted((each.base_ms or 0, each.head_ms or 0))
        if each.phase == "load" and is_past(quick, slow, LEAST_LOAD_MS, each.noise_percent or 0):
            return peak, _times(each)
    return peak, f"{milliseconds(head.load_ms)} ms"


def _room(used: int, budget: int) -> str:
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
    if pair.id in bundle.budgets:
        sizes += f" ({_room(new.size, bundle.budgets[pair.id])})"
    memory = both(lambda case, pte: size(pte.planned_memory or 0))
    if pair.id in bundle.memory_budgets:
        memory += f" ({_room(new.planned_memory or 0, bundle.memory_budgets[pair.id])})"
    partitions = both(lambda case, pte: f"{sum((pte.delegate_calls or {}).values()):,}")
    if all(delegated_percent([case]) is not None for case in (head, pair.base or head)):
        partitions += f" ({both(lambda case, pte: f'{delegated_percent([case]):.0f}%')} of ops)"
    name = case_name(pair.id) + (f" ({', '.join(notes)})" if notes else "")
    footprint = peak_and_load(pair.base, head, bundle.peak_memory_budgets.get(pair.id))
    return Row((name, sizes, memory, partitions, *footprint), 1)
