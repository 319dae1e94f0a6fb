"""Notices a full disk, which would otherwise read as failures of the measured code."""

import contextlib
import errno
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from bot.core.errors import InputError
from bot.core.words import quote

# A writer that fails often deletes its file at once, so a disk can be full for only a moment.
# A writer would need 6 GB a second to get through this reserve between two looks.
RESERVE_BYTES, RESERVE_FILES, SECONDS_BETWEEN_LOOKS = 2**25, 256, 0.005
NO_ROOM = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))

_has_filled: dict[Path, bool] = {}  # of each folder that is being watched


def require_room(*errors: str) -> None:
    """Raises if a watched folder has been full, or if an error tells of another disk or a quota."""
    for folder in list(_has_filled):
        if _has_filled.get(folder) or _is_full(folder):
            cure = "Make room there, or set TMPDIR to a folder on a larger disk."
            raise InputError(f"The temporary folder {folder.parent} is full. {cure}") from None
    for line in "\n".join(errors).splitlines():
        if any(words in line for words in NO_ROOM):
            raise InputError(f"A disk is full: {quote(line)}. Make room on it.")


@contextlib.contextmanager
def watching_room(folder: Path) -> Iterator[None]:
    """If the folder's disk fills, that error replaces the block's own result or error."""

    def watch() -> None:
        while not has_ended.wait(SECONDS_BETWEEN_LOOKS):
            _has_filled[folder] |= _is_full(folder)

    has_ended, watcher = threading.Event(), threading.Thread(target=watch, daemon=True)
    _has_filled[folder] = False
    watcher.start()
    try:
        require_room()
        yield
        require_room()
    except Exception:
        require_room()
        raise
    finally:
        has_ended.set()
        watcher.join()
        del _has_filled[folder]


def _is_full(folder: Path) -> bool:
    """A file system that sets no limit on its bytes or files gives a total of 0."""
    disk = os.statvfs(folder.parent)
    lacks_bytes = disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < RESERVE_BYTES
    return lacks_bytes or (disk.f_files > 0 and disk.f_favail < RESERVE_FILES)
