"""One exported file in the terminal, or as JSON."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec.structs import asdict
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bot.core.report import Inspection
from bot.core.words import plain, size


def inspection_json(inspection: Inspection) -> str:
    methods = (inspection.pte.methods or {}).items()
    content = msgspec.to_builtins(inspection)
    content["methods"] = [{"name": name, **asdict(method)} for name, method in methods]
    return msgspec.json.format(msgspec.json.encode(content)).decode() + "\n"


def print_inspection(inspection: Inspection, console: Console) -> None:
    pte = inspection.pte
    for name, count in inspection.files.items():
        console.print(Text.assemble((plain(name), "bold"), f"  {size(count)}"), soft_wrap=True)
    if inspection.warning:
        console.print(Text(plain(inspection.warning), "yellow"))

    def row(name: str, count: int) -> tuple[str, ...]:
        return name, size(count), f"{count:,}", f"{count / pte.size:.1%}"

    rows = [row(*part) for part in _largest_first(pte.parts or {})]
    rows.append(row("total", pte.size))
    if pte.duplicate_bytes:
        rows.append(row("weights stored twice", pte.duplicate_bytes))
    _print_table(console, ("Part", "Size", "Bytes", "Share"), rows)
    rows = []
    for name, method in (pte.methods or {}).items():
        totals = (f"{sum(c.values()):,}" for c in (method.delegate_calls, method.kernel_calls))
        rows.append((name, size(method.planned_memory), *totals))
    _print_table(console, ("Method", "Planned memory", "Delegate calls", "Kernel calls"), rows)
    for title, calls in (("Delegate", pte.delegate_calls), ("Kernel to link", pte.kernel_calls)):
        rows = [(name, f"{count:,}") for name, count in _largest_first(calls or {})]
        _print_table(console, (title, "Calls"), rows)


def _largest_first(counts: Mapping[str, int]) -> Iterable[tuple[str, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


def _print_table(console: Console, titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if not rows:
        return
    table = Table(box=None, pad_edge=False)
    for position, title in enumerate(titles):
        table.add_column(title, justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console.print()
    console.print(table)
