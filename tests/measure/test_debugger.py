"""The debugger, on a real pseudo-terminal."""

import os
import pty
import select
import subprocess
import sys
import time

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite

DRIVER = """
import os, pathlib, sys
from bot.core.run import Selection
from bot.core.settings import Settings
from bot.system.host import Host
from bot.measure.side.workspace import Tuning
from bot.measure.session import Session

selection = Selection(("portable",), ("checks",))
if sys.argv[1:]:
    selection = Selection(export=sys.argv[1])
here = pathlib.Path.cwd()
host = Host(here, here.parent / "cache", os.environ)
session = Session(selection, Settings(timeout=2), host, Tuning(pdb=True))
print("stages:", [case.stage for case in session.measure_one("main").cases])
"""
TESTS = """
    def test_first(test_runner):
        width = 6 * 7
        {}["x"]  # the faulty line

    def test_second(test_runner):
        {}["y"]
"""


@pytest.fixture
def app(tmp_path):
    return Scratch.application(tmp_path, {"checks/test_it.py": TESTS})


@pytest.fixture
def on_terminal(app):
    ours, theirs = pty.openpty()
    processes = []

    def start(*arguments):
        command = [sys.executable, "-c", DRIVER, *arguments]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        processes.append(subprocess.Popen(command, cwd=app.root, env=app.environ, **streams))
        return answer

    def answer(keys, until):
        os.write(ours, keys.encode())
        screen = ""
        while until not in screen:
            assert select.select([ours], [], [], 120)[0], screen
            screen += os.read(ours, 4096).decode()
        return screen

    yield start
    for process in processes:
        process.kill()
        process.wait()
    os.close(ours)
    os.close(theirs)


def test_it_stops_once_at_the_failure_and_waits(on_terminal):
    answer = on_terminal()
    assert "the faulty line" in answer("", until="(Pdb) ")
    time.sleep(3)  # longer than the time limit
    assert "42" in answer("p width\n", until="(Pdb) ")
    assert "True" in answer("import os; print(os.path.exists(__file__))\n", until="(Pdb) ")
    assert "stages: ['test', 'test']" in answer("continue\n", until="]")


def test_a_failed_export_opens_a_shell_in_its_checkout(on_terminal):
    answer = on_terminal("echo half > written; false")
    answer("", until="`exit` goes on")
    assert "['collect']" in answer("cat written; exit\n", until="]").partition("half")[2]


def test_it_needs_a_terminal(app):
    command = [sys.executable, "-c", DRIVER]
    result = subprocess.run(command, cwd=app.root, input="", capture_output=True, text=True)
    assert "--pdb needs a terminal" in result.stderr
