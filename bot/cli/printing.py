"""Shows a comparison, and writes its files."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)

from bot.core.report import Comparison, Verdict
from bot.formats.files import write_whole
from bot.formats.run_file import encode_run
from bot.measure import options
from bot.report.comment import render_comment
from bot.report.html import render_html
from bot.report.rows import print_debug_table
from bot.report.terminal import print_comparison
from bot.report.escaping import plain
from bot.report.tsv import render_tsv

EXIT_STATUS: dict[Verdict, int] = {"clean": 0, "changed": 0, "regressed": 1, "inconclusive": 3}

log = logging.getLogger(__name__)


def _report_json(comparison: Comparison) -> str:
    return msgspec.json.format(msgspec.json.encode(comparison.report)).decode() + "\n"


def show(comparison: Comparison, output_format: str, debug_data: bool) -> None:
    if output_format == "text":
        console = Console()
        print_comparison(comparison, console)
        if debug_data:
            print_debug_table(comparison, console)
        return
    renderers: dict[str, Callable[[Comparison], str]] = {
        "markdown": render_comment,
        "json": _report_json,
        "html": render_html,
        "tsv": partial(render_tsv, debug_data=debug_data),
    }
    sys.stdout.buffer.write(renderers[output_format](comparison).encode())


def write_outputs(comparison: Comparison, folder: Path) -> None:
    log.debug("writing the reports to %s", folder)
    write_whole(folder / "base.json", encode_run(comparison.base))
    write_whole(folder / "head.json", encode_run(comparison.head))
    write_whole(folder / "report.html", render_html(comparison))
    write_whole(folder / "comment.md", render_comment(comparison))
    write_whole(folder / "report.json", _report_json(comparison))


@contextmanager
def progress_bars(*, animated: bool = True) -> Iterator[options.Progress]:
    """On stderr. Where that is no terminal, a line for each tenth of the work."""
    console = Console(stderr=True)
    # Bars would draw over the lines of --verbose.
    animated &= console.is_terminal and not log.isEnabledFor(logging.DEBUG)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    tasks: dict[str, TaskID] = {}
    tenths: dict[str, int] = {}
    with Progress(*columns, TimeElapsedColumn(), console=console, disable=not animated) as bars:

        def update(task: str, done: int, total: int | None) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(plain(task), total=None)
            bars.update(tasks[task], completed=done, total=total)
            tenth = 10 * done // total if total else 0
            if not animated and tenths.get(task) != tenth:
                tenths[task] = tenth
                print(plain(task) + (f": {done}/{total}" if total else ""), file=sys.stderr)

        yield update
