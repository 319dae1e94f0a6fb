"""Prints a comparison, and the progress of measuring."""

import logging
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import msgspec
import rich.progress
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TextColumn, TimeRemainingColumn

from bot.core.report import Comparison
from bot.core.words import duration, plain
from bot.report.html.page import render_html
from bot.report.tables.rows import print_debug_table, render_tsv
from bot.report.text.comment import render_comment
from bot.report.text.terminal import print_comparison, print_early, print_sentence
from bot.system.host import Progress
from bot.tasks.outputs import report_json
from bot.tasks.preview import Preview

QUIET_SECONDS = 30

log = logging.getLogger(__name__)


def show(comparison: Comparison, output_format: str, debug_data: bool) -> None:
    if output_format == "text":
        console = Console()
        print_comparison(comparison, console)
        if debug_data:
            print_debug_table(comparison, console)
        return
    renderers: dict[str, Callable[[Comparison], str]] = {
        "markdown": render_comment,
        "json": report_json,
        "html": render_html,
        "tsv": partial(render_tsv, debug_data=debug_data),
    }
    sys.stdout.buffer.write(renderers[output_format](comparison).encode())


def show_early(comparison: Comparison) -> None:
    # While bars are drawn, Rich puts a stand-in for stderr there, which prints above them.
    print_early(comparison, Console(file=sys.stderr))


def show_sentences(sentences: Iterable[tuple[str, str]]) -> None:
    """Each comes with its style."""
    console = Console()
    for sentence, style in sentences:
        print_sentence(console, sentence, style, indent=2)


def show_plan(plan: Preview, output_format: str) -> None:
    if output_format == "json":
        show_json(plan)
    else:
        show_sentences((sentence, "") for sentence in plan.sentences())


def show_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def tell(sentence: str) -> None:
    print_sentence(Console(file=sys.stderr), sentence, indent=2)


class ProgressLines:
    """A line when a task starts and when it ends, and enough between to show that it lives."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[str, float]] = {}  # each task's latest line, and its time
        self._starts: dict[str, float] = {}

    def update(self, task: str, done: int, total: int | None) -> None:
        line, now = plain(task) + (f": {done}/{total}" if total else ""), time.monotonic()
        said, when = self._last.get(task, (None, -math.inf))
        has_ended = bool(total) and done == total
        if line != said and (has_ended or now - when >= QUIET_SECONDS):
            self._last[task] = line, now
            is_under_way = total and 0 < done < total and task in self._starts
            left = is_under_way and (now - self._starts[task]) * ((total or 0) / done - 1)
            print(f"{line}, about {duration(left)} left" if left else line, file=sys.stderr)
        if not done:
            self._starts[task] = now


@contextmanager
def progress_bars(*, animated: bool = True) -> Iterator[Progress]:
    """Draws bars on stderr. If that is not a terminal, prints a few plain lines for each task."""
    console = Console(stderr=True)
    # Bars would draw over the lines of --verbose.
    animated &= console.is_terminal and not log.isEnabledFor(logging.DEBUG)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    tasks: dict[str, TaskID] = {}
    lines = ProgressLines()
    with rich.progress.Progress(
        *columns,
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        disable=not animated,
    ) as bars:

        def update(task: str, done: int, total: int | None) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(plain(task), total=None)
            bars.update(tasks[task], completed=done, total=total)
            if not animated:
                lines.update(task, done, total)

        yield update
