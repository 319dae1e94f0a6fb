"""Standard output and error, made safe against a full disk and a reader that leaves early."""

import io
import os
import sys
from pathlib import Path
from typing import Any, TextIO

from bot.core.errors import InputError


class _Sink(io.FileIO):
    """Discards all output after the first failed write, so that the command can exit cleanly."""

    must_arrive = False
    has_failed = False

    def write(self, content: Any, /) -> int:
        if not self.has_failed:
            try:
                return os.write(self.fileno(), content)
            except OSError as error:
                self.has_failed = True
                # A broken pipe is not an error: a reader such as `head` stops on purpose.
                if self.must_arrive and not isinstance(error, BrokenPipeError):
                    raise InputError(
                        f"Cannot write to standard output: {error.strerror}. It is cut short."
                    ) from None
        return len(content)


def guard_streams() -> None:
    sys.stdout = _guarded(sys.stdout, must_arrive=True)
    sys.stderr = _guarded(sys.stderr, must_arrive=False)


def _guarded(stream: TextIO | None, *, must_arrive: bool) -> TextIO:
    if stream is None:  # the caller closed it
        return Path(os.devnull).open("w", encoding="utf-8")
    if stream.isatty():
        return stream
    sink = _Sink(stream.fileno(), "w", closefd=False)
    sink.must_arrive = must_arrive
    # The buffer retries after a partial write. An unbuffered stream would lose the rest.
    buffer = io.BufferedWriter(sink)
    return io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True)
