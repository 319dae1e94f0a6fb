"""Where the `drpte` command starts and ends: its signals, its streams and its exit status."""

import io
import os
import signal
import sys
import traceback
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn, TextIO

from bot.core.errors import InputError, Interrupted

IMPORT_MACHINERY = "<frozen importlib._bootstrap>"


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _stop)
    # These imports come after the handlers, so that Ctrl-C is clean while they load too.
    import logging

    from bot.cli.commands import drpte
    from bot.tasks.surroundings import explaining_shortages

    sys.stdout = _guarded(sys.stdout, must_arrive=True)
    sys.stderr = _guarded(sys.stderr, must_arrive=False)
    logging.getLogger("bot").addHandler(logging.NullHandler())  # or Python would print warnings
    try:
        with explaining_shortages():
            try:
                drpte()
            finally:
                sys.stdout.flush()  # so that a failed write can still change the exit status
    except InputError as error:
        print(f"drpte: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        sys.exit(4)  # Python's own 1 would read as "regressed"


def _stop(number: int, frame: FrameType | None) -> None:
    """Exits by unwinding the stack, which stops the workers and removes the scratch folders.

    It waits for an import to end, since a native module aborts if an exception interrupts it.
    """

    def leave(*_: object) -> NoReturn:
        raise Interrupted if number == signal.SIGINT else SystemExit(128 + number)

    frames = (each for each, _ in traceback.walk_stack(frame))
    importers = [each.f_back for each in frames if each.f_code.co_filename == IMPORT_MACHINERY]
    if not (importers and importers[-1]):
        leave()
    # Python calls a frame's trace function at its next line, provided that tracing is on.
    importers[-1].f_trace = leave
    sys.settrace(lambda *_: None)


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
