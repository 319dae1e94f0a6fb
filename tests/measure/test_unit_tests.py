"""ExecuTorch's own unit tests, from the diff to the comment."""

import socket
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from bot.core.errors import InputError
from bot.core.run import Selection
from bot.core.settings import Settings
from bot.measure.env.targets import resolve_targets
from bot.measure.session import Session
from bot.system.host import Host

pytestmark = pytest.mark.suite

CODE, OLD, NEW = "exir/halving.py", "exir/tests/test_halving.py", "exir/test/test_quartering.py"
HALF = "def half(x):\n    return x {} 2\n"
QUARTER = "def quarter(x):\n    return x / 4\n"
OLD_TESTS = """
import socket, subprocess, pytest
from exir import halving
STATE = []

def test_leaves_state_a():
    STATE.append(1)
    assert STATE == [1]
def test_leaves_state_b(): test_leaves_state_a()
def test_leaves_state_c(): test_leaves_state_a()
def test_downloads(): socket.create_connection(("127.0.0.1", {port}))
def test_simulates(): subprocess.run(["absent-simulator"])
@pytest.mark.slow
def test_takes_hours(): assert False
"""
ADDED_TESTS = """
def test_keeps_the_remainder(): assert halving.half(3) == 1.5
def test_even(): assert halving.half(4) == 2
"""
NEW_FILE = """
from executorch.exir.halving import quarter
from .numbers import EIGHT
def test_quarter(): assert quarter(EIGHT) == 2
"""


@pytest.fixture(scope="module")
def server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setblocking(False)
        yield listening


@pytest.fixture(scope="module")
def result(executorch, server):
    old_tests = OLD_TESTS.format(port=server.getsockname()[1])
    base = executorch.commit({CODE: HALF.format("//"), OLD: old_tests})
    files = {CODE: HALF.format("/") + QUARTER, NEW: NEW_FILE, "exir/test/numbers.py": "EIGHT = 8"}
    head = executorch.commit(files, append={OLD: ADDED_TESTS}, parent=base)
    narrow = ["--suite", "operators", "-k", "halving or quartering", "--jobs", "1"]
    return executorch.drpte("run", base, head, *narrow)


def test_tests_that_lower_nothing_cover_the_change(result):
    assert (result.status, result.report["gaps"]) == (0, []), result.output
    assert result.report["coverage"]["run"] and not result.report["coverage"].get("not_run")
    assert {finding["kind"] for finding in result.report["findings"]} == {"added"}


def test_no_test_sees_what_another_left(result):
    cases = [case for name, case in result.cases("head").items() if "leaves_state" in name]
    assert [(case.outcome, case.reruns) for case in cases] == [("passed", ())] * 3


def test_the_comment_says_which_new_tests_fail_on_the_bases_code(result):
    line = "New tests that fail on the base's code: 2 of 3 (1 at import). Passing there too: "
    assert f"{line}`test_even`." in result.comment


def test_what_needs_more_is_named_and_never_reaches_the_network(result, server):
    assert "needing what this machine lacks: 3 tests in `test_halving.py`" in result.comment
    with pytest.raises(BlockingIOError):
        server.accept()


@pytest.mark.parametrize("how", ["tests", "suites"])
def test_arms_tests_get_arms_packages_with_their_programs_whole(executorch, how):
    host = Host(executorch.root, executorch.home / "cache/drpte", executorch.environ)
    selection = Selection(**{how: ("backends/arm/test/ops/test_flip.py",)})
    with ExitStack() as stack:
        [target] = resolve_targets(["main"], selection, Settings(), host, stack)
        assert (target.install.layer / "tosa_serializer").is_dir()
        # A script in its place would start itself without end.
        assert not (target.install.layer / "bin/flatc").read_bytes().startswith(b"#!")


def test_the_packages_of_tests_are_asked_for_even_if_some_releases_bring_them(executorch):
    """executorch 1.5.1 depends on these, and 1.6.0 does not."""
    host = Host(executorch.root, executorch.home / "cache/drpte", executorch.environ)
    host = replace(host, python=Path(sys.executable))
    with ExitStack() as stack, pytest.raises(InputError, match="pip install") as error:
        resolve_targets([None], Selection(("xnnpack",), tests=(OLD,)), Settings(), host, stack)
    assert {"expecttest", "kgb", "parameterized"} <= set(str(error.value).split())


def test_a_conftest_that_stops_pytest_fails_each_file(executorch):
    head = executorch.commit({OLD: "def test_it(): pass", "exir/tests/conftest.py": "assert False"})
    host = Host(executorch.root, executorch.home / "cache/drpte", executorch.environ)
    run = Session(Selection(tests=(OLD,)), Settings(), host).measure_one(head)
    assert [(case.test, case.outcome) for case in run.cases] == [(OLD, "failed")]
