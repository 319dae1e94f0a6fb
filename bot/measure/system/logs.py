"""Writes a process's output to a file, with secrets hidden before they reach the disk."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from bot.core.errors import InputError

LONGEST_END_BYTES = 2**16
# A daemon that left its session can hold the pipe open for ever.
SECONDS_TO_DRAIN = 5


@contextlib.contextmanager
def logging_to(log: Path, redact: Callable[[str], str]) -> Iterator[int]:
    """Yields a descriptor to write to. The log is whole once the block ends."""
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        file = log.open("ab", buffering=0)
    except OSError as error:
        raise InputError(f"Cannot write {log}: {error.strerror}.") from None
    reading, writing = os.pipe()

    def copy() -> None:
        with file, os.fdopen(reading, errors="replace", encoding="utf-8") as lines:
            for line in lines:
                with contextlib.suppress(OSError):  # a full disk must not block the process
                    file.write(redact(line).encode())

    thread = threading.Thread(target=copy, daemon=True)
    thread.start()
    try:
        yield writing
    finally:
        os.close(writing)
        thread.join(SECONDS_TO_DRAIN)


def size_of(log: Path) -> int:
    return log.stat().st_size if log.exists() else 0


def end_of(log: Path, start: int = 0) -> str:
    """The last whole lines after the byte `start`."""
    cut = max(start, size_of(log) - LONGEST_END_BYTES)
    with log.open("rb") as file:
        file.seek(cut)
        text = file.read().decode(errors="replace").rstrip()
    return text.split("\n", 1)[-1] if cut > start else text
