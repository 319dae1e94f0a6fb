"""Keeps a cache within its bounds, by removing what was used longest ago."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def latest_first(entries: Iterable[Path]) -> list[Path]:
    """Sorts by time of modification, and leaves out what another run has just removed."""
    times = {}
    for entry in entries:
        with suppress(OSError):
            times[entry] = entry.stat().st_mtime_ns, entry.name
    return sorted(times, key=times.__getitem__, reverse=True)


def _delete(entry: Path) -> None:
    if entry.is_dir():
        shutil.rmtree(entry)
    else:
        entry.unlink()


def evict(
    entries: Iterable[Path],
    room: int,
    size: Callable[[Path], int] = lambda entry: 1,
    remove: Callable[[Path], None] = _delete,
) -> None:
    """Keeps the latest files or folders that fit in `room`, and any that a run has locked.

    An entry that cannot be removed is left, since a full cache is no reason to fail.
    """
    for entry in latest_first(entries):
        with suppress(OSError):
            room -= size(entry)
            if room < 0:
                with locking(entry) as is_free:
                    if is_free:
                        remove(entry)


@contextmanager
def locking(entry: Path) -> Iterator[bool]:
    """Keeps other runs from a file or folder. It yields False if one of them has it already."""
    descriptor, is_free = os.open(entry, os.O_RDONLY), True
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # Some network file systems have no locks at all.
        is_free = not isinstance(error, BlockingIOError)
    try:
        yield is_free
    finally:
        os.close(descriptor)
