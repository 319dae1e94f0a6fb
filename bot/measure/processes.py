"""Starts processes so that none outlives us."""

import contextlib
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil


@contextlib.contextmanager
def started(
    command: Sequence[str | Path],
    folder: Path,
    environ: Mapping[str, str],
    log: Path,
    pass_fds: Sequence[int] = (),
) -> Iterator["subprocess.Popen[bytes]"]:
    """Output goes to a file: on a runner's console, a PR's text would be obeyed as commands."""
    with log.open("ab") as output:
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
    try:
        yield process
    finally:
        _end_session(process)


def _end_session(leader: "subprocess.Popen[bytes]") -> None:
    members = set()
    with contextlib.suppress(psutil.Error):
        if leader.poll() is None:
            members.update(psutil.Process(leader.pid).children(recursive=True))
    leader.kill()
    leader.wait()
    for process in psutil.process_iter():
        with contextlib.suppress(OSError):
            if os.getsid(process.pid) == leader.pid:
                members.add(process)
    for process in members:
        with contextlib.suppress(psutil.Error):
            process.kill()


def run_logged(
    command: Sequence[str | Path],
    folder: Path,
    environ: Mapping[str, str],
    log: Path,
    timeout: float | None = None,
) -> str:
    """Returns how the command failed, or nothing."""
    with started(command, folder, environ, log) as process:
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            return f"no result after {timeout:.0f} s"
    return f"exit status {status}: {tail(log)}" if status else ""


def tail(log: Path, lines: int = 4) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 4000))
        return "\n".join(file.read().decode(errors="replace").strip().splitlines()[-lines:])


def activated(python: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables under which `python` and `pip` mean this environment's."""
    path = f"{python.parent}{os.pathsep}{environ.get('PATH', os.defpath)}"
    is_venv = (python.parent.parent / "pyvenv.cfg").exists()
    return {
        **environ,
        "PATH": path,
        **({"VIRTUAL_ENV": str(python.parent.parent)} if is_venv else {}),
    }
