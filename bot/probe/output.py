"""Keeps what one worker prints apart from the others, native code included."""

import fcntl
import os
import shutil
import sys
import tempfile

LONGEST_END_BYTES = 2**16


class Output:
    """Made before the fork, so that it can be read after the worker has died."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - see close()
        # The worker shares our position in the file, which reading moves.
        fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_APPEND)

    def capture(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(self._file.fileno(), stream.fileno())

    def take(self, title: str) -> str:
        """Moves it all to the suite's log, and returns its last whole lines."""
        size = self._file.seek(0, os.SEEK_END)
        if not size:
            return ""
        self._file.seek(0)
        print(f"\n=== {title}", file=sys.stderr, flush=True)
        shutil.copyfileobj(self._file, sys.stderr.buffer)
        sys.stderr.flush()
        cut = self._file.seek(max(0, size - LONGEST_END_BYTES))
        text = self._file.read().decode(errors="replace")
        self._file.truncate(0)
        # Half a line could hold half a secret, which cannot be recognized.
        return text.partition("\n")[2] if cut else text

    def close(self) -> None:
        self._file.close()
