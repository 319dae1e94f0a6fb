"""A review that is planned, given too little time, or stopped."""

import json
import re
import signal
import subprocess
import time

import pytest

from bot.measure.side.side import NO_HURRY, Pace
from tests.scratch import DRPTE, Result

pytestmark = pytest.mark.suite

PATH, TEST_PATH = "exir/library.py", "backends/test/suite/operators/test_library.py"
LIBRARY = """
    def zebra_width():
        return 4

    def pause():
        return 1
"""
# They sleep, so that no machine can end them all within the budget.
TESTS = """
    import time, pytest
    from executorch.exir import library

    @pytest.mark.parametrize("number", range(60))
    def test_slow(test_runner, number):
        time.sleep(1)

    def test_zebra(test_runner):
        assert library.zebra_width() == 4

    @pytest.mark.parametrize("number", range(3))
    def test_quick(test_runner, number):
        assert library.pause()
"""
SELECTION = "--flow", "xnnpack", "--suite", "operators", "--jobs", "1", "-k"
SLOW = *SELECTION, "test_library.py and not quick"


@pytest.fixture(scope="module")
def repo(executorch):
    executorch.base = executorch.commit({PATH: LIBRARY, TEST_PATH: TESTS})
    return executorch


def unmeasured(result, side):
    return {case.test for case in result.run(side).cases if case.outcome == "unmeasured"}


@pytest.mark.parametrize(
    ("pace", "done", "elapsed", "total"),
    [
        (Pace(60), 4, 30, 8),
        (Pace(60), 9, 75, 10),
        (Pace(60), 2000, 75, 2000),
        (Pace(60), 1900, 30, 2000),
        (Pace(60), 0, 30, 2000),
        (NO_HURRY, 4, 30, 2000),
    ],
)
def test_progress_counts_only_the_tests_that_fit_the_time(pace, done, elapsed, total):
    assert pace.likely_total(done, 2000, elapsed) == total


def test_a_budget_goes_to_the_likeliest_tests_and_the_next_run_goes_on(repo):
    broken = LIBRARY.replace("return 4", "return zebra") + "    MORE = 1"
    first = repo.drpte(
        "run", repo.base, repo.commit({PATH: broken}, parent=repo.base), *SLOW, "--budget", 0.05
    )
    assert (first.status, first.findings("new_failure").keys()) == (1, {"test_zebra#0"})
    assert [gap["kind"] for gap in first.report["gaps"]] == ["cut_short"]
    assert re.search(r"(?m)^base \w+: (\d+)/\1$", first.output)
    assert unmeasured(first, "base") <= unmeasured(first, "head")

    harmless = repo.commit({PATH: LIBRARY.replace("return 4", "return 2 + 2")}, parent=repo.base)
    second = repo.drpte("run", repo.base, harmless, *SLOW, "--budget", 0.05)
    assert set() < unmeasured(second, "base") < unmeasured(first, "base")
    assert (second.status, second.report["findings"]) == (3, [])
    assert "✅" not in second.comment and "Unfinished" in second.comment
    assert f"with {len(unmeasured(second, 'head'))} of 61 tests not run" in second.comment


def test_ctrl_c_keeps_what_was_measured(repo, tmp_path):
    selection, marker = (*SELECTION, "test_quick"), tmp_path / "hanging"
    hangs = f"""
    CALLS = []
    def pause():
        CALLS.append(1)
        while len(CALLS) == 3:
            open({str(marker)!r}, "w").close()
        return 1
    """
    head = repo.commit({PATH: LIBRARY + hangs}, parent=repo.base)
    command = [DRPTE, "run", repo.base, head, *selection, "--out", tmp_path / "out"]
    with subprocess.Popen(command, cwd=repo.root, env=repo.environ, stderr=subprocess.PIPE) as run:
        while not marker.exists() and run.poll() is None:
            time.sleep(0.1)
        run.send_signal(signal.SIGINT)
        result = Result(0, run.communicate()[1].decode(), tmp_path / "out")
    assert run.returncode == 130 and "report.html" in result.output
    outcomes = sorted(case.outcome for case in result.run("head").cases)
    assert (outcomes, result.report["findings"]) == (["passed", "passed", "unmeasured"], [])
    assert "Ctrl-C stopped the run, with 1 of 3 tests not run" in result.comment

    def plan(head):
        arguments = "run", repo.base, head, *selection, "--plan", "--format", "json"
        output = repo.drpte(*arguments, PYTHONPROFILEIMPORTTIME="1").output
        assert " msgspec\n" in output and " torch\n" not in output
        return json.JSONDecoder().raw_decode(output)[0]

    [step] = plan(repo.commit({"README.md": "Words."}, parent=repo.base))["steps"]
    assert step["work"] == "The base is stored, and 0 of 3 tests run."
    assert "on the head" in plan(head)["steps"][0]["work"]


def test_a_plan_says_what_the_diff_adds_and_why(repo):
    files = {"backends/vulkan/more.py": "A = 1", "runtime/core/more.cpp": "int a;"}
    result = repo.drpte(
        "run", repo.base, repo.commit(files, parent=repo.base), "--plan", "--budget", 5
    )
    words = " ".join(result.output.replace("`", "").split())
    assert result.status == 0 and not list(result.out.iterdir())
    assert "vulkan_static_int8_per_channel, since the PR changes backends/vulkan" in words
    assert "Not compiled, since no build is set: runtime/core/more.cpp" in words
    assert "in all" in words and "The budget would stop it after 5 min" in words
