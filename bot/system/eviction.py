"""Keeps a cache within its bounds, by removing what was used longest ago."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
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
                _remove_unless_locked(entry, remove)


def _remove_unless_locked(entry: Path, remove: Callable[[Path], None]) -> None:
    descriptor = os.open(entry, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        except OSError:  # Some network file systems have no locks.
            pass
        remove(entry)
    finally:
        os.close(descriptor)
