"""Exported files in the terminal, or as JSON."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import msgspec
from msgspec.structs import asdict
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from bot.core.binary import Binary
from bot.core.compare.figures import total
from bot.core.linking import backends_to_link, kernels_to_link
from bot.core.pte import Pte, Slot
from bot.core.report import INSPECTION_SCHEMA, Inspection, NativeInspection
from bot.core.weights import by_dtype, by_layer, duplicates, name_of_weight, type_of_weight
from bot.core.words import counted, plain, size
from bot.report.summary.shipped import link_option
from bot.report.text.terminal import print_sentence

AnyInspection = Inspection | NativeInspection

FEW_ROWS = 10
LEAST_NAME_CELLS = 16
GUTTER = "  "


def inspection_json(inspections: Sequence[AnyInspection], is_one_file: bool) -> str:
    programs = list(map(_as_data, inspections))
    whole = {"schema": INSPECTION_SCHEMA, "programs": programs, "size": _total_size(inspections)}
    content = (
        programs[0]
        if is_one_file and len(programs) == 1
        else whole | _to_link(_programs(inspections))
    )
    return msgspec.json.format(msgspec.json.encode(content)).decode() + "\n"


def _programs(inspections: Sequence[AnyInspection]) -> list[Pte]:
    return [each.pte for each in inspections if isinstance(each, Inspection)]


def _as_data(inspection: AnyInspection) -> dict[str, Any]:
    if isinstance(inspection, NativeInspection):
        return dict(msgspec.to_builtins(inspection))
    pte = inspection.pte
    return {
        **msgspec.to_builtins(inspection),
        "methods": [{"name": name, **asdict(each)} for name, each in (pte.methods or {}).items()],
        "bytes_by_dtype": by_dtype(pte.tensors or ()),
        "bytes_by_layer": by_layer(pte.tensors or ()),
        **_to_link([pte]),
    }


def _to_link(programs: Sequence[Pte]) -> dict[str, list[str]]:
    return {"kernels": kernels_to_link(programs), "backends": backends_to_link(programs)}


def _total_size(inspections: Sequence[AnyInspection]) -> int:
    """Counts a shared .ptd file once, and a package without the libraries that it lists."""
    files = {PurePath(name): n for each in inspections for name, n in each.files.items()}
    return sum(n for path, n in files.items() if files.keys().isdisjoint(path.parents))


def print_inspections(
    inspections: Sequence[AnyInspection], console: Console, shows_all: bool
) -> None:
    for inspection in inspections:
        for name, count in inspection.files.items():
            console.print(Text.assemble((plain(name), "bold"), f"  {size(count)}"), soft_wrap=True)
        if inspection.warning:
            console.print(Text(plain(inspection.warning), "yellow"))
        if isinstance(inspection, Inspection):
            _print_inspection(inspection, console, None if shows_all else FEW_ROWS)
        elif inspection.binary and inspection.binary.size:
            _print_binary(inspection.binary, console, None if shows_all else FEW_ROWS)
        console.print()
    programs = _programs(inspections)
    if len(inspections) > 1:
        files = counted(len({name for each in inspections for name in each.files}), "file")
        console.print(Text(f"{files}, {size(_total_size(inspections))} in all\n", "bold"))
    if any(pte.methods for pte in programs):
        kernels, backends = _to_link(programs).values()
        console.print(Text("The app must link", "bold"))
        # Neither line is wrapped, so that it can be copied.
        console.out(f"  Backends: {plain(', '.join(backends)) or 'none'}", highlight=False)
        console.out(f"  {link_option(kernels) if kernels else 'Kernels: none'}", highlight=False)


def _print_inspection(inspection: Inspection, console: Console, most: int | None) -> None:
    pte, tensors = inspection.pte, inspection.pte.tensors or ()
    parts = [*total([pte.parts or {}]).items(), ("total", pte.size)]
    parts += [("weights stored twice", pte.duplicate_bytes)] if pte.duplicate_bytes else []
    for title, counts in (
        ("Part", parts),
        ("Weights by dtype", list(by_dtype(tensors).items())),
        ("Weights by layer or op", _cut(by_layer(tensors), most)),
    ):
        _print_shares(console, title, counts, pte.size)

    copies = {id(each) for group in duplicates(tensors) for each in group[1:]}
    largest = sorted(tensors, key=lambda each: -each.size)
    rows: list[tuple[str, ...]] = [
        (name_of_weight(t) + " (a copy)" * (id(t) in copies), type_of_weight(t), f"{t.size:,}")
        for t in largest[:most]
    ]
    if rest := largest[len(rows) :]:
        rows.append((f"{len(rest):,} more; --all lists them", "", f"{sum(t.size for t in rest):,}"))
    _print_table(console, ("Tensor", "Type", "Bytes"), rows, 2)

    rows = []
    for name, method in (pte.methods or {}).items():
        totals = (f"{sum(c.values()):,}" for c in (method.delegate_calls, method.kernel_calls))
        rows.append((name, size(method.planned_memory), *totals))
    _print_table(console, ("Method", "Planned memory", "Delegate calls", "Kernel calls"), rows, 1)
    rows = [(n, _slots(m.inputs), _slots(m.outputs)) for n, m in (pte.methods or {}).items()]
    _print_table(console, ("Method", "Takes", "Returns"), rows, 3)
    for title, calls in (("Delegate", pte.delegate_calls), ("Kernel", pte.kernel_calls)):
        rows = [(name, f"{count:,}") for name, count in total([calls or {}]).items()]
        _print_table(console, (title, "Calls"), rows, 1)
    if inspection.advice:
        console.print(Text("\nWays to save", "bold"))
    for advice in inspection.advice:
        print_sentence(console, advice.sentence, lead=Text("- "))


def _print_binary(binary: Binary, console: Console, most: int | None) -> None:
    sections = [*_cut(total([binary.sections]), most), ("total", binary.size)]
    _print_shares(console, "Section", sections, binary.size)
    if binary.symbols is None:
        console.print("\nIt is stripped, so no symbol is named.")
    else:
        _print_shares(console, "Symbol", _cut(total([binary.symbols]), most), binary.size)


def _print_shares(console: Console, title: str, counts: list[tuple[str, int]], whole: int) -> None:
    rows = [(name, size(count), f"{count:,}", f"{count / whole:.1%}") for name, count in counts]
    _print_table(console, (title, "Size", "Bytes", "Share"), rows, 1)


def _slots(slots: Sequence[Slot] | None) -> str:
    return "; ".join(slot.words for slot in slots or ()) or "nothing"


def _cut(counts: Mapping[str, int], most: int | None) -> list[tuple[str, int]]:
    rows = list(counts.items())
    rest = rows[most:] if most else []
    return rows[:most] + [(f"{len(rest):,} more", sum(n for _, n in rest))] * bool(rest)


def _print_table(
    console: Console, titles: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int
) -> None:
    """A name too long for its column has a line to itself, as in `df`, so none is broken."""
    if not rows:
        return
    table = [list(map(plain, row)) for row in (titles, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    room = console.width - sum(widths[1:]) - len(GUTTER) * (len(widths) - 1)
    widths[0] = min(widths[0], max(room, LEAST_NAME_CELLS))

    def line(row: Sequence[str]) -> str:
        if cell_len(row[0]) > widths[0]:
            return f"{row[0]}\n{line(['', *row[1:]])}"
        pads = (" " * (width - cell_len(cell)) for width, cell in zip(widths, row, strict=True))
        cells = enumerate(zip(row, pads, strict=True))
        return GUTTER.join(c + p if at < text_columns else p + c for at, (c, p) in cells).rstrip()

    console.print()
    console.print(Text(line(table[0]), "bold"), soft_wrap=True)
    console.out("\n".join(map(line, table[1:])), highlight=False)
