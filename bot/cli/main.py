"""The `drpte` command. Each subcommand imports its work late, so that `--help` is instant."""

import io
import logging
import os
import signal
import sys
import traceback
from pathlib import Path
from typing import Any, TextIO

import click

from bot.cli.action import action
from bot.cli.bisect import bisect
from bot.cli.compare import compare
from bot.cli.demo import demo
from bot.cli.doctor import doctor
from bot.cli.flags import verbose_flag
from bot.cli.history import history
from bot.cli.init import init
from bot.cli.inspect import inspect
from bot.cli.measure import measure
from bot.cli.run import run
from bot.core.errors import InputError
from bot.tasks.surroundings import explaining_shortages


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="drpte")
@verbose_flag
def drpte() -> None:
    """Tells a reviewer what a change did to ExecuTorch: failures, delegation and PTE sizes."""


for command in (demo, run, measure, compare, inspect, bisect, history, init, doctor, action):
    drpte.add_command(verbose_flag(command))


def main() -> None:
    # Exiting unwinds the stack, which stops the workers and removes the scratch folders.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, frame: sys.exit(128 + received))
    guard_streams()
    logging.getLogger("bot").addHandler(logging.NullHandler())  # or Python would print warnings
    try:
        with explaining_shortages():
            try:
                drpte()
            finally:
                sys.stdout.flush()  # so that a failed write can still change the exit status
    except InputError as error:
        click.echo(f"drpte: {error}", err=True)
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        sys.exit(4)  # Python's own 1 would read as "regressed"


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
