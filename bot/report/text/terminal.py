"""The comment's content, for a terminal or a CI log."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from bot.core.compare.outcomes.failures import failure_words
from bot.core.ids import SCRIPTS
from bot.core.report import Comparison
from bot.core.run import Run
from bot.core.words import case_name, counted, plain
from bot.report.escaping import spans
from bot.report.summary.models import model_of
from bot.report.summary.reproduce import model_script_name
from bot.report.summary.sections import Row, Section
from bot.report.summary.whole import Summary

ROWS = 12
FOLDED_ROWS = 6
COLORS = {"❌": "red", "✅": "green"}  # Any other icon is a warning.
DIFF_STYLES = {"+": "green", "-": "red", "@": "dim", "#": "dim", "=": "dim", " ": ""}


def print_comparison(comparison: Comparison, console: Console) -> None:
    summary = Summary(comparison)
    style = f"bold {COLORS.get(summary.icon, 'yellow')}"
    print_sentence(console, summary.headline, style, lead=Text(f"{summary.icon} ", style))
    print_sentence(console, summary.provenance, "dim")
    for limit in summary.limits:
        print_sentence(console, limit, "bold yellow")
    if summary.sameness:
        print_sentence(console, summary.sameness)
    if summary.totals:
        console.print()
    for line in summary.totals:
        console.print(Text(line, DIFF_STYLES[line[0]]), soft_wrap=True)
    for section in summary.sections:
        console.print()
        _print_section(section, console)
    console.print()
    for note in summary.notes:
        print_sentence(console, note, "dim")
    console.print(Text(f"Verdict: {comparison.report.verdict}", style))


def print_early(comparison: Comparison, console: Console) -> None:
    """Prints the result of the tests that ran first."""
    if comparison.report.verdict != "regressed":
        print_sentence(console, f"Before the search: {Summary(comparison).headline}", "bold")
        return
    console.print(Text("Confirmed so far, while the other tests run:", "bold red"))
    for section in Summary(comparison).sections[:1]:
        _print_section(section, console)


def print_failing_models(run: Run, folder: Path, console: Console) -> None:
    """Prints what `drpte search` found, with crashes and wrong outputs first."""
    for case in sorted(run.cases, key=lambda case: case.stage not in ("crash", "compare")):
        name = model_script_name(case)
        command = shlex.join(["python", str(folder / SCRIPTS / name)]) * (name in run.scripts)
        words = f"{case_name(case.id)} - {failure_words(case)}"
        _print_item(console, (), Row((words,), 1, command, "reproduce", model_of(case)))
    for sentence in (*(gap.sentence for gap in run.gaps), *run.notes):
        print_sentence(console, sentence, "dim")
    console.print(Text(f"{counted(len(run.cases), 'cause')} of failure found.", "bold"))


def _words(sentence: str, style: str, room: int) -> list[Text]:
    """A name is one word, even with spaces in it. Only a message too long for a line is split."""
    words = [Text(style=style)]
    for text, is_code in spans(sentence):
        text = plain(text) if is_code else text
        for at, piece in enumerate([text] if is_code and len(text) < room else text.split(" ")):
            words += [Text(style=style)] if at else []
            words[-1].append(piece, "cyan" if is_code else None)
    return words


def print_sentence(
    console: Console, sentence: str, style: str = "", lead: Text | None = None, indent: int = 0
) -> None:
    """Breaks lines between words only. A name wider than the screen stays whole, to be copied."""
    first, *rest = _words(sentence, style, console.width - indent)
    lines = [Text.assemble(lead or "", first)]
    for word in rest:
        if lines[-1].cell_len + 1 + word.cell_len <= console.width:
            lines[-1].append(" ").append_text(word)
        else:
            lines.append(Text.assemble(" " * indent, word))
    for line in lines:
        _print_line(console, line)


def _print_line(console: Console, line: Text) -> None:
    """GitHub Actions would read a line that starts with "::" as a command."""
    guard = "…" if line.plain.lstrip().startswith("::") else ""
    console.print(Text.assemble(guard, line), soft_wrap=True)


def _print_section(section: Section, console: Console) -> None:
    title = f"{section.title} ({section.count:,})" if section.folded else section.title
    lead = Text.assemble((title, "bold"), " - " if section.subtitle else "")
    print_sentence(console, section.subtitle, lead=lead)
    shown = FOLDED_ROWS if section.folded else section.rows_in_view(ROWS)
    rows = section.rows[:shown]
    table = _table(section.columns, rows) if section.columns else []
    if table and max(line.cell_len for line in table) <= console.width:
        for line in table:
            _print_line(console, line)
    else:
        for row in rows:
            _print_item(console, section.columns, row)
    if left_out := section.left_out(shown):
        console.print(Text(f"  {left_out:,} more left out; --format html or json has all.", "dim"))
    for caveat in section.caveats:
        print_sentence(console, caveat, "dim")


def _table(columns: Sequence[str], rows: Sequence[Row]) -> list[Text]:
    def styled(cells: Sequence[str], style: str = "") -> list[Text]:
        return [Text(" ", style).join(_words(cell, style, sys.maxsize)) for cell in cells]

    grid = [styled(columns, "dim"), *(styled(row.cells) for row in rows)]
    for column in list(zip(*grid, strict=True))[:-1]:
        width = max(cell.cell_len for cell in column)
        for cell in column:
            cell.pad_right(width - cell.cell_len)
    return [Text.assemble("  ", Text("  ").join(cells)) for cells in grid]


def _print_item(console: Console, columns: Sequence[str], row: Row) -> None:
    """A row of a list, or of a table that is too wide for the screen."""
    print_sentence(console, row.cells[0], lead=Text("- "), indent=2)
    if cells := list(zip(columns, row.cells, strict=False))[1:]:
        sentence = " · ".join(f"{title}: {cell}" for title, cell in cells)
        print_sentence(console, sentence, lead=Text("  "), indent=2)
    for line in row.model.splitlines():
        console.print(Text(f"    {line}", "cyan"), soft_wrap=True)
    if row.command:  # It stays on one line, so that it can be copied.
        console.print(Text(f"  {row.command_label}: {row.command}"), soft_wrap=True)
