"""A comparison as rows, for TSV and the terminal: one per case, or one per runtime step."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from bot.core.compare.matching.shifts import kernels_inside
from bot.core.report import Comparison, Pair
from bot.core.run import Case
from bot.core.words import plain
from bot.report.tables.handles import Attribution, attribute

# Excel holds 32,767 UTF-16 units in a cell, and starts a new cell with the rest.
CELL_LIMIT = 16_000

DATE_WORD = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
    "|(mon|fri|sun)(day)?|tue(sday)?|wed(nesday)?|thu(rsday)?|sat(urday)?"
)
# Text is safe if it opens with a letter or a bracket, and is no truth value or date.
STAYS_TEXT = re.compile(
    rf"(?!(true|false) *$|(({DATE_WORD})[ ,./-]*){{1,2}}\d)[a-z\[]", re.ASCII | re.IGNORECASE
)
# Import dialogs also split on commas and semicolons, unless the cell is quoted.
NEEDS_QUOTES = re.compile('[",;]')
Cell = str | int | float | None  # None: not measured
UNKNOWN_OP = "?"
# A case's row has each of these columns for both sides.
SIDE_CELLS: dict[str, Callable[[Case], Cell]] = {
    "outcome": lambda case: case.outcome,
    "stage": lambda case: case.stage,
    "pte_bytes": lambda case: case.pte.size if case.pte else None,
    "planned_memory_bytes": lambda case: case.pte.planned_memory if case.pte else None,
    "delegated_ops": lambda case: _total(case.delegated),
    "undelegated_ops": lambda case: _total(case.undelegated),
    "delegate_calls": lambda case: _total(case.pte.delegate_calls) if case.pte else None,
    "kernel_calls": lambda case: _total(case.pte.kernel_calls) if case.pte else None,
    "delegate_kernels": lambda case: _total(kernels_inside(case)),
    "snr_db": lambda case: case.snr_db,
    "error": lambda case: case.error,
}


class StepRow(NamedTuple):
    case: str
    flow: str
    side: str
    step: int | None = None
    kind: str = ""
    instruction: int | None = None
    name: str = ""
    backend: str = ""
    attribution: str = ""
    debug_handles: str = ""
    source_ops: str = ""
    merged_into_step: int | None = None
    delegate_debug_data: str = ""
    note: str = ""


CASE_COLUMNS = (
    *("case", "flow", "severity", "findings", "pte_bytes_change"),
    *(f"{side}_{fact}" for fact in SIDE_CELLS for side in ("base", "head")),
)


def severity_of(pair: Pair) -> str:
    """Gives the pair its worst finding's. A case that was not measured is never called clean."""
    severities = {finding.severity for finding in pair.findings}
    if "regressed" in severities:
        return "regressed"
    if "unmeasured" in pair.outcomes:
        return "unmeasured"
    if "changed" in severities:
        return "changed"
    return "clean" if pair.base and pair.head else "unmeasured"


def case_rows(comparison: Comparison) -> Iterator[tuple[Cell, ...]]:
    for pair in comparison.pairs:
        old, new = (case.pte if case else None for case in (pair.base, pair.head))
        change = new.size - old.size if old and new else None
        kinds = " ".join(finding.kind for finding in pair.findings)
        sides = (
            cell(case) if case else "absent" if column == "outcome" else None
            for column, cell in SIDE_CELLS.items()
            for case in (pair.base, pair.head)
        )
        yield (pair.id, pair.flow, severity_of(pair), kinds, change, *sides)


def step_rows(comparison: Comparison) -> Iterator[StepRow]:
    for pair in comparison.pairs:
        yield from _side_rows(pair, "base", pair.base)
        yield from _side_rows(pair, "head", pair.head)


def print_debug_table(comparison: Comparison, console: Console) -> None:
    """Prints a table per case. Where the sides agree, it gives their steps once."""
    for pair in comparison.pairs:
        rows = _side_rows(pair, "both", pair.base)
        if rows != _side_rows(pair, "both", pair.head):
            rows = _side_rows(pair, "base", pair.base) + _side_rows(pair, "head", pair.head)
        console.print(Text(plain(pair.id), style="bold"))
        if steps := [row for row in rows if row.step is not None]:
            console.print(_table(steps))
        for side, note in dict.fromkeys((row.side, row.note) for row in rows if row.note):
            console.print(Text(f"  {side}: {plain(note)}", style="dim"))
        console.print()


def _table(rows: list[StepRow]) -> Table:
    titles = ("Side", "Step", "Name", "Backend", "Handles", "Source ops", "Debug data")
    columns = (Column(title, overflow="fold") for title in titles)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for row in rows:
        handles = row.debug_handles or "none"
        if row.attribution == "partition":
            handles += " (partition)"
        if row.merged_into_step is not None:
            handles += f" (merged into step {row.merged_into_step})"
        step = f"{row.step} {row.kind}"
        cells = (row.name, row.backend, handles, row.source_ops, row.delegate_debug_data)
        table.add_row(row.side, step, *(Text(plain(cell)) for cell in cells))
    return table


def _total(counts: Mapping[str, int] | None) -> int | None:
    return None if counts is None else sum(counts.values())


def _side_rows(pair: Pair, side: str, case: Case | None) -> list[StepRow]:
    if case is None:
        return [StepRow(pair.id, pair.flow, side, note="the case is absent")]
    if not case.trace:
        why = case.unavailable.get("handles") or ("" if case.pte else "the case has no PTE")
        return [StepRow(pair.id, case.flow, side, note=_because("no steps were recorded", why))]
    with_events = {step.instruction for step in case.trace if step.kind == "event"}
    return [
        StepRow(
            case=pair.id,
            flow=case.flow,
            side=side,
            step=found.position,
            kind=found.step.kind,
            instruction=found.step.instruction,
            name=found.step.name,
            backend=found.step.backend,
            attribution=found.scope,
            # These need brackets, since a spreadsheet reads 1,2 as a number and (1) as minus one.
            debug_handles=str(list(found.handles)) if found.handles else "",
            source_ops=", ".join(op or UNKNOWN_OP for op in found.source_ops),
            merged_into_step=found.merged_into,
            delegate_debug_data=found.step.debug_data,
            note=_note(case, found, found.step.instruction in with_events),
        )
        for found in attribute(case)
    ]


def _note(case: Case, found: Attribution, has_events: bool) -> str:
    notes = []
    if found.scope == "none" and found.step.kind == "event":
        notes.append("an event is not attributed when the backend gives it no handles")
    elif found.scope == "none":
        notes.append(case.unavailable.get("handles") or "this instruction has no debug handle")
    if found.step.kind == "delegate" and not has_events:
        why = case.unavailable.get("kernels", "")
        notes.append(_because("no events were recorded inside the delegate", why))
    return "; ".join(notes)


def _because(fact: str, why: str) -> str:
    return f"{fact}: {why}" if why else fact


def render_tsv(comparison: Comparison, *, debug_data: bool = False) -> str:
    header = StepRow._fields if debug_data else CASE_COLUMNS
    rows = step_rows(comparison) if debug_data else case_rows(comparison)
    return "".join("\t".join(map(_cell, row)) + "\n" for row in chain([header], rows))


def _cell(value: Cell) -> str:
    if value is None or value == "":
        return ""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return f"{value:.3f}" if math.isfinite(value) else _text(str(value))
    return _text(value)


@lru_cache(maxsize=1024)  # A case's id and its ops repeat on many rows.
def _text(text: str) -> str:
    text = text.replace("\\", "\\\\")
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    if len(text) > CELL_LIMIT:
        text = f"{text[:CELL_LIMIT]} ... ({len(text) - CELL_LIMIT} more characters)"
    if not STAYS_TEXT.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text
