"""Sees which files a command reads, by their access times."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DECOY = ".drpte-decoy"


@contextmanager
def files_read(
    tree: Path, paths: Iterable[str], copies_count: Collection[str] = ()
) -> Iterator[set[str]]:
    """Yields a set that is filled on exit. It stays empty if no access times are kept.

    Of `paths`, only `copies_count` are listed if they were merely copied with their folder.
    """
    files = {path: tree / path for path in paths}
    present = {file for file in files.values() if file.is_file()}
    # A compiler never opens a decoy. A command that copies or searches a whole folder does.
    decoys = {f.parent / DECOY for p, f in files.items() if f in present and p not in copies_count}
    for decoy in decoys:
        decoy.write_text("\n")
    watched = present | decoys
    for file in watched:
        os.utime(file, ns=(0, file.stat().st_mtime_ns))

    def was_read(file: Path) -> bool:
        with suppress(OSError):
            status = file.stat()
            # The command can fetch a submodule, whose files did not exist before.
            return status.st_atime_ns > (0 if file in watched else status.st_mtime_ns)
        return False

    read: set[str] = set()
    try:
        yield read
        read |= {
            path
            for path, file in files.items()
            if was_read(file) and (path in copies_count or not was_read(file.parent / DECOY))
        }
    finally:
        for decoy in decoys:
            decoy.unlink(missing_ok=True)
