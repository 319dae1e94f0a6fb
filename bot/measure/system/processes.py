"""Starts processes and makes scratch folders, so that none outlives us, even after kill -9."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bot.measure.system import reaper
from bot.measure.system.logs import end_of, logging_to, size_of
from bot.measure.system.redaction import Redactor

logger = logging.getLogger(__name__)

# It repeats, since a process that is being ended can still write there.
REMOVE_FOLDER = 'for _ in 1 2 3; do chmod -R u+rwX "$1"; rm -rf "$1"; sleep 2; done'
SECONDS_TO_PRINT_STACK = 0.5


@contextlib.contextmanager
def scratch_folder(prefix: str = "drpte-") -> Iterator[Path]:
    scratch = tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True)
    folder = Path(scratch.name).resolve()
    with _if_killed(REMOVE_FOLDER, folder), scratch:
        logger.debug("Made the scratch folder %s", folder)
        yield folder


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
def started(
    command: Sequence[str | Path],
    folder: Path,
    environ: Mapping[str, str],
    log: Path,
    pass_fds: Sequence[int] = (),
) -> Iterator["subprocess.Popen[bytes]"]:
    """Output goes to a file: on a runner's console, a PR's text would be obeyed as commands."""
    redact = Redactor(environ)
    logger.debug("Running %r in %s, with its log in %s", redact(_line(command)), folder, log)
    with logging_to(log, redact) as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=pass_fds,
            start_new_session=True,
        )
        with _if_killed('exec "$@"', sys.executable, "-B", reaper.__file__, str(process.pid)):
            try:
                yield process
            finally:
                reaper.end_session(process.pid)
                logger.debug("Process %d ended with status %d", process.pid, process.wait())


def _line(command: Sequence[str | Path]) -> str:
    return " ".join(map(str, command))


def run_to_end(
    command: Sequence[str | Path],
    folder: Path,
    environ: Mapping[str, str],
    log: Path,
    timeout: float | None = None,
) -> tuple[str, str]:
    """Returns how the command failed, or nothing, and the end of its output."""
    start = size_of(log)
    with started(command, folder, environ, log) as process:
        try:
            status = process.wait(timeout)
            failure = f"exit status {status}" if status else ""
        except subprocess.TimeoutExpired:
            failure = f"no result after {timeout:.0f} s"
            if environ.get("PYTHONFAULTHANDLER"):
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGABRT)
                time.sleep(SECONDS_TO_PRINT_STACK)
    return failure, end_of(log, start)


def run_logged(
    command: Sequence[str | Path],
    folder: Path,
    environ: Mapping[str, str],
    log: Path,
    timeout: float | None = None,
) -> str:
    """Returns how the command failed, with its last lines, or nothing."""
    failure, output = run_to_end(command, folder, environ, log, timeout)
    last_lines = "\n".join(line[:1000] for line in output.splitlines()[-4:])
    return f"{failure}: {last_lines}" if failure and last_lines else failure


def activated(python: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables under which `python` and `pip` mean this environment's."""
    path = f"{python.parent}{os.pathsep}{environ.get('PATH', os.defpath)}"
    is_venv = (python.parent.parent / "pyvenv.cfg").exists()
    return {
        **environ,
        "PATH": path,
        **({"VIRTUAL_ENV": str(python.parent.parent)} if is_venv else {}),
    }
