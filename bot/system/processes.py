"""Starts logged processes and makes scratch folders. None outlives us, even after kill -9."""

import contextlib
import logging
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bot.core.errors import InputError
from bot.system import reaper
from bot.system.disk_space import require_room, watching_room
from bot.system.redaction import Redactor

logger = logging.getLogger(__name__)

# It repeats, since a process that is being ended can still write there.
REMOVE_FOLDER = 'for _ in 1 2 3; do chmod -R u+rwX "$1"; rm -rf "$1"; sleep 2; done'
SECONDS_TO_PRINT_STACK = 0.5
LONGEST_END_BYTES, LINES_OF_AN_ERROR = 2**16, 4
# A daemon that left its session can hold the pipe open for ever.
SECONDS_TO_DRAIN = 5

Arguments = Sequence[str | Path]


@contextlib.contextmanager
def scratch_folder(
    prefix: str = "drpte-", leftovers: contextlib.ExitStack | None = None
) -> Iterator[Path]:
    """Removing it can be slow, so `leftovers` may do that once the result is shown."""
    try:
        scratch = tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True)
    except OSError as error:
        cure = "Set TMPDIR to a folder that has room."
        raise InputError(f"Cannot make a temporary folder: {error.strerror}. {cure}") from None
    folder = Path(scratch.name).resolve()
    with contextlib.ExitStack() as stack:
        (leftovers or stack).enter_context(_if_killed(REMOVE_FOLDER, folder))
        (leftovers or stack).enter_context(scratch)
        (leftovers or stack).callback(_remove_in_threads, folder)
        stack.enter_context(watching_room(folder))
        logger.debug("Made the scratch folder %s", folder)
        yield folder


def _remove_in_threads(folder: Path) -> None:
    """Some disks make each removal wait, which for a side's thousands of files is 10 s in a row."""
    deepest_first = [each for each, _, _ in os.walk(folder, topdown=False)]
    with ThreadPoolExecutor(16) as pool:
        pool.map(partial(shutil.rmtree, ignore_errors=True), deepest_first)


@contextlib.contextmanager
def _if_killed(script: str, *arguments: str | Path) -> Iterator[None]:
    """Runs the script if we die inside the block. Our death closes the pipe that it waits on."""
    with subprocess.Popen(
        ["/bin/sh", "-c", f"read _; {script}", "drpte-cleanup", *arguments],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()


@contextlib.contextmanager
def _logging_to(log: Path, redact: Redactor) -> Iterator[int]:
    """Yields a descriptor to write to. Secrets are hidden before they reach the disk."""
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


@contextlib.contextmanager
def started(
    command: Arguments, folder: Path, environ: Mapping[str, str], log: Path, fds: Sequence[int] = ()
) -> Iterator["subprocess.Popen[bytes]"]:
    """Output goes to a file: on a runner's console, a PR's text would be obeyed as commands."""
    redact, line = Redactor(environ), " ".join(map(str, command))
    logger.debug("Running %r in %s, with its log in %s", redact(line), folder, log)
    with _logging_to(log, redact) as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=fds,
            start_new_session=True,
        )
        with _if_killed('exec "$@"', sys.executable, "-B", reaper.__file__, str(process.pid)):
            try:
                yield process
            finally:
                reaper.end_session(process.pid)
                logger.debug("Process %d ended with status %d", process.pid, process.wait())


def run_to_end(
    command: Arguments,
    folder: Path,
    environ: Mapping[str, str],
    log: Path,
    timeout: float | None,
    each_second: Callable[[], None] | None = None,
) -> tuple[str, str]:
    """Returns how the command failed ("" if it did not), and the end of its output."""
    start = log.stat().st_size if log.exists() else 0
    with started(command, folder, environ, log) as process:
        try:
            end = time.monotonic() + (timeout or math.inf)
            while each_second and process.poll() is None and time.monotonic() < end - 1:
                each_second()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(1)
            status = process.wait(timeout and max(0, end - time.monotonic()))
            failure = f"exit status {status}" if status else ""
        except subprocess.TimeoutExpired:
            failure = f"no result after {timeout:.0f} s"
            if environ.get("PYTHONFAULTHANDLER"):
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGABRT)
                time.sleep(SECONDS_TO_PRINT_STACK)
    output = end_of(log, start)
    require_room(*output.splitlines()[-LINES_OF_AN_ERROR:] if failure else ())
    return failure, output


def end_of(log: Path, start: int = 0) -> str:
    """The last whole lines after the byte `start`."""
    cut = max(start, log.stat().st_size - LONGEST_END_BYTES)
    with log.open("rb") as file:
        file.seek(cut)
        text = file.read().decode(errors="replace").rstrip()
    return text.split("\n", 1)[-1] if cut > start else text


def run_logged(command: Arguments, folder: Path, environ: Mapping[str, str], log: Path) -> str:
    """Returns how the command failed, with its last lines, or "" if it did not."""
    return with_last_lines(*run_to_end(command, folder, environ, log, None))


def with_last_lines(failure: str, output: str) -> str:
    last_lines = "\n".join(line[:1000] for line in output.splitlines()[-LINES_OF_AN_ERROR:])
    return f"{failure}: {last_lines}" if failure and last_lines else failure


def activated(python: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables under which `python` and `pip` mean this environment's."""
    path = f"{python.parent}{os.pathsep}{environ.get('PATH', os.defpath)}"
    venv = python.parent.parent
    marker = {"VIRTUAL_ENV": str(venv)} if (venv / "pyvenv.cfg").exists() else {}
    return {**environ, "PATH": path, **marker}
