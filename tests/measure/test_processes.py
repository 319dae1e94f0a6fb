"""Nothing outlives the command."""

import signal
import subprocess
import time

import psutil
import pytest

from tests.scratch import DRPTE, Scratch

pytestmark = pytest.mark.suite

HANGS = """
    import os, pathlib, subprocess, time

    def test_hangs(test_runner):
        child = subprocess.Popen(["sleep", "600"])
        pathlib.Path("pids").write_text(f"{os.getppid()} {os.getpid()} {child.pid}")
        time.sleep(60)

"""


def survivors(pids):
    processes = [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]
    _, alive = psutil.wait_procs(processes, timeout=3)
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


def test_kill_9_ends_the_export_and_removes_its_folder(tmp_path):
    pids, scratch = tmp_path / "pids", tmp_path / "tmp"
    scratch.mkdir()
    export = f"mkdir kept; touch kept/file; chmod 500 kept; sleep 60 & echo $$ $! > {pids}; wait"
    app = Scratch.application(tmp_path, {".github/drpte.toml": f"export = '{export}'"})
    environ = {**app.environ, "TMPDIR": str(scratch)}
    command = [DRPTE, "measure", "main", "-o", "run.json"]
    with subprocess.Popen(command, cwd=app.root, env=environ) as process:
        while process.poll() is None and not (pids.exists() and pids.read_text()):
            time.sleep(0.1)
        process.kill()

    assert not survivors(map(int, pids.read_text().split()))
    deadline = time.monotonic() + 10
    while list(scratch.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not list(scratch.iterdir())


def test_sigterm_leaves_no_process_and_no_file(tmp_path):
    app = Scratch.application(tmp_path, {"test_it.py": HANGS})
    # With no revision the tests start in the repository, so that is where this file appears.
    pids, scratch = app.root / "pids", tmp_path / "tmp"
    scratch.mkdir()
    command = [DRPTE, "measure", "--suite=test_it.py", "--flow=portable", "-o", "run.json"]
    environ = {**app.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=app.root, env=environ) as process:
        while process.poll() is None and not (pids.exists() and pids.read_text()):
            time.sleep(0.1)
        process.terminate()

    assert process.returncode == 128 + signal.SIGTERM
    assert not survivors(map(int, pids.read_text().split()))
    assert not list(scratch.iterdir())
    assert not (app.root / "run.json").exists()
