"""The comment's content, for a terminal or a CI log."""

from rich import box
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.table import Column, Table
from rich.text import Text

from bot.core.report import Comparison
from bot.core.words import plain
from bot.report.escaping import spans
from bot.report.sections import Section
from bot.report.summary import summarize

ROWS = 12
FOLDED_ROWS = 6
COLORS = {
    "clean": "green",
    "changed": "green",
    "regressed": "red",
    "uncovered": "yellow",
    "inconclusive": "yellow",
}
DIFF_STYLES = {"+": "green", "-": "red", "@": "dim", "#": "dim", "=": "dim", " ": ""}


def print_comparison(comparison: Comparison, console: Console) -> None:
    summary = summarize(comparison)
    verdict = comparison.report.verdict
    style = f"bold {COLORS[verdict]}"
    print_wrapped(console, Text.assemble(f"{summary.icon} ", styled(summary.headline), style=style))
    print_wrapped(console, styled(summary.provenance, "dim"))
    for limit in summary.limits:
        print_wrapped(console, styled(limit, "bold yellow"))
    if summary.totals:
        console.print()
    for line in summary.totals:
        console.print(Text(line, DIFF_STYLES[line[0]]), soft_wrap=True)
    for section in summary.sections:
        console.print()
        _print_section(section, console)
    console.print()
    for note in summary.notes:
        print_wrapped(console, styled(note, "dim"))
    console.print(Text(f"Verdict: {verdict}", style))


def print_early(comparison: Comparison, console: Console) -> None:
    """The regressions in the tests that ran first."""
    console.print(Text("Confirmed so far, while the other tests run:", "bold red"))
    for section in summarize(comparison).sections[:1]:
        _print_section(section, console)


def print_wrapped(console: Console, renderable: RenderableType) -> None:
    """Keeps a wrapped line from starting with "::", which GitHub Actions reads as a command."""
    for line in console.render_lines(renderable, pad=False, new_lines=True):
        exposed = "".join(segment.text for segment in line).lstrip().startswith("::")
        console.print(Segments([Segment("…" if exposed else ""), *line]), crop=False)


def styled(sentence: str, style: str = "") -> Text:
    """Text objects, unlike strings, are never read as Rich's markup."""
    pieces = ((plain(text), "cyan") if is_code else text for text, is_code in spans(sentence))
    return Text.assemble(*pieces, style=style)


def _print_section(section: Section, console: Console) -> None:
    title = f"{section.title} ({section.count:,})" if section.folded else section.title
    dash = " - " if section.subtitle else ""
    print_wrapped(console, Text.assemble((title, "bold"), dash, styled(section.subtitle)))
    shown = FOLDED_ROWS if section.folded else ROWS
    if section.columns:
        columns = (Column(styled(title), overflow="fold") for title in section.columns)
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
        for row in section.rows[:shown]:
            table.add_row(*map(styled, row.cells))
        print_wrapped(console, table)
    else:
        for row in section.rows[:shown]:
            item = Table.grid(Column(), Column(overflow="fold"), padding=(0, 1))
            item.add_row("-", styled(row.cells[0]))
            print_wrapped(console, item)
            if row.command:  # on one line, so that it can be copied
                console.print(Text(f"  {row.command_label}: {row.command}"), soft_wrap=True)
    if left_out := section.left_out(shown):
        console.print(Text(f"  {left_out:,} more left out; --format html or json has all.", "dim"))
    for caveat in section.caveats:
        print_wrapped(console, styled(caveat, "dim"))
