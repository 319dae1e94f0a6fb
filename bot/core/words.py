"""Pieces of sentences. Names and messages go in backticks, which renderers show as code."""

import re
from collections.abc import Iterable
from itertools import groupby

from bot.core.ids import TestId

MOST_NAMES = 2000  # more than ExecuTorch has kernels
ANSI = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
RUNNER_COMMANDS = (
    r"(?:add|remove|save|set|stop|internal)-[\w-]+|debug|echo|error|(?:end)?group|notice|warning"
)
# The runner obeys "::name::" at a line's start, where wrapping can put any word or part of one,
# and "##[name]" anywhere. Bots find their comments by markers, even inside code.
TRIGGER = re.compile(
    rf"(?<![^\s:]):(?=:)|:(?=:(?:{RUNNER_COMMANDS})\b)|#(?=#\[)|<!(?=--)|drci(?=-comment)",
    re.IGNORECASE,
)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 3) -> str:
    """Names in backticks, which the renderers show as code."""
    names = list(names)
    shown = ", ".join("`" + (name[:120].replace("`", "'") or "?") + "`" for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def in_full(names: Iterable[str]) -> str:
    """The page shows all of such a list. The comment and the terminal cut a long one."""
    return listed(names, MOST_NAMES)


def named(name: str) -> str:
    return listed([name])


def plain(text: str) -> str:
    """One line that neither a terminal nor the Actions runner acts on."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in ANSI.sub("", text))
    return TRIGGER.sub(r"\g<0> ", " ".join(text.split()))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def quote(text: str, limit: int = 160) -> str:
    """Marks a name or a message in a sentence, and makes it one inert line."""
    text = plain(shorten(text, limit)).replace("`", "'")
    return f"`{text}`" if text else ""


def case_name(case_id: str) -> str:
    """The id without its file, and without the index if it is the test's first case."""
    file, name = TestId.parse(case_id)
    return quote((name or file).removesuffix("#0"), 100)


def size(count: int) -> str:
    """Bytes, in units of 1,024."""
    for unit, scale, digits in (("GiB", 2**30, 2), ("MiB", 2**20, 2), ("KiB", 2**10, 1)):
        if abs(count) >= scale:
            return f"{count / scale:,.{digits}f} {unit}"
    return f"{count:,} B"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def milliseconds(count: float) -> str:
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"


def signed_size(count: int) -> str:
    return f"+{size(count)}" if count > 0 else size(count)


def percent_change(base: float, head: float) -> str:
    """Keeps its sign however small it is. Empty when the base is 0."""
    if not base:
        return ""
    change = 100 * (head - base) / base
    if not change:
        return "0%"
    digits = 0 if abs(change) >= 10 else 1 if abs(change) >= 0.1 else 2
    return f"{change:+,.{digits}f}%"


def ranges(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive numbers, which must be in order."""
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return [(each[0][1], each[-1][1]) for each in (list(run) for _, run in runs)]
