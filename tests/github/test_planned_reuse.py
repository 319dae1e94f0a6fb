"""The plan job and the trunk build on a baseline that a real suite recorded."""

import json
import shutil
import subprocess
import textwrap

import pytest
from msgspec.structs import replace

from bot.formats.run_file import encode_run, read_run
from bot.github.settings import KEEPER
from bot.measure.reuse.drift import MOST_INHERITED
from bot.tasks.measure_job import measure
from bot.tasks.plan import fetch
from tests.github.driver import SETTINGS, Hub

pytestmark = pytest.mark.suite

LIBRARY = "def width():\n    return 4\n"
TOOL = "def unused():\n    return 1\n"
TESTS = """
    import os, torch, library

    def test_layer(test_runner):
        test_runner.lower_and_run_model(torch.nn.Linear(4, library.width()), (torch.ones(1, 4),))

    def test_other():
        assert not os.environ.get("WIDE")
"""


@pytest.fixture(scope="module")
def trunk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trunk")
    with Hub(folder) as hub, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        settings = 'suites = ["tests"]\nreruns = 0'
        files = {"library.py": LIBRARY, "tool.py": TOOL, "tests/test_it.py": textwrap.dedent(TESTS)}
        push(hub, files | {SETTINGS: settings})
        yield hub


def run_jobs(hub, run, tamper=lambda made: made):
    """As the workflow does. Returns the steps that measured, and the head's Run."""
    planning, _ = hub.plan(run)
    uploads, steps = [(planning.outputs.get("answers"), planning.job)], []
    for entry in json.loads(planning.outputs["matrix"]):
        shutil.rmtree(hub.folder / "cache/drpte/runs", ignore_errors=True)
        job = hub.job_in(run)
        shutil.copytree(planning.job.folder / "plan", job.folder / "plan")
        subprocess.run(["git", "clone", "-q", hub.git_dir, job["GITHUB_WORKSPACE"]], check=True)
        steps.append(hub.step(job, fetch, entry["job"]))
        measure(job, entry["job"], None, lambda *_: None)
        uploads.append((steps[-1].outputs["artifact"], job))
    for name, job in uploads[0 if uploads[0][0] else 1 :]:
        files = {file.name: file.read_bytes() for file in job.folder.glob("upload/*.json")}
        head = read_run(job.folder / "upload/head-0-1.json")
        hub.upload(run, name, files | {"head-0-1.json": encode_run(tamper(head))})
    hub.end(run, "success")
    return steps, head


def push(hub, files, **options):
    hub.commit("main", files)
    return run_jobs(hub, hub.push_event(), **options)


def review(hub, files):
    number = hub.open_pull(f"pr-{len(hub.pulls)}", files)
    steps, _ = run_jobs(hub, hub.latest_run(number))
    hub.deliver()
    return number, steps


def test_a_pr_that_touches_nothing_in_use_starts_no_job(trunk):
    number, steps = review(trunk, {"tool.py": TOOL.replace("return 1", "return 2")})
    assert (steps, trunk.check(number)) == ([], "neutral")
    assert "Head reused 2 of 2 cases" in trunk.summary() and not trunk.comments
    assert "all of `unused`" in trunk.summary()


@pytest.mark.parametrize("path", ["requirements.txt", "weights.bin", SETTINGS, "tests/test_new.py"])
def test_a_change_that_could_matter_gets_a_job(trunk, path):
    run = trunk.latest_run(
        trunk.open_pull(f"pr-{len(trunk.pulls)}", {path: "torch\n" * path.endswith(".txt")})
    )
    assert len(trunk.plan(run)[1].jobs) == 1


def test_a_baseline_that_read_another_value_of_a_variable_answers_nothing(trunk, monkeypatch):
    monkeypatch.setenv("WIDE", "1")
    run = trunk.latest_run(trunk.open_pull(f"pr-{len(trunk.pulls)}", {"README.md": "Hi"}))
    assert len(trunk.plan(run)[1].jobs) == 1


def test_a_pr_that_edits_a_file_in_use_runs_the_head_and_confirms_the_baseline(trunk):
    number, steps = review(trunk, {"library.py": LIBRARY.replace("return 4", "return 900")})
    assert (len(steps), trunk.check(number)) == (1, "failure")
    assert "Base reused 1 of 2 cases" in trunk.text(number)


def test_the_trunk_builds_on_its_last_run_until_a_fresh_one_is_due(trunk):
    def drifted(run):
        layer, other = run.cases
        smaller = replace(layer, pte=replace(layer.pte, size=100))
        return replace(run, cases=(smaller, other), inherited=MOST_INHERITED)

    steps, head = push(trunk, {"tool.py": TOOL + "# why"}, tamper=drifted)
    assert (steps, head.commit, head.inherited) == ([], trunk.branches["main"], 1)

    [step], head = push(trunk, {"tool.py": TOOL + "# why not"})
    assert (head.inherited, head.reused_cases) == (0, 0)
    assert "had drifted: a fresh run differs in `tests/test_it.py::test_layer" in step.summary


def test_a_flow_that_a_diff_adds_is_answered_by_the_baseline_that_the_trunk_keeps(trunk):
    rules = 'paths = {"tool.py" = ["portable"]}\ngithub.all_flows = []'
    trunk.configure(f'suites = ["tests"]\nreruns = 0\n{rules}')
    [step], _ = run_jobs(trunk, trunk.push_event(KEEPER))
    trunk.commit("main", {"tool.py": TOOL + "# later"})
    assert not trunk.plan(trunk.push_event(KEEPER))[1].jobs

    number = trunk.open_pull("added", {"tool.py": TOOL.replace("return 1", "return 3")})
    groups = trunk.plan(trunk.latest_run(number))[1].groups
    assert [group.selection.flows for group in groups if group.is_answered] == [("portable",)]
    assert step.outputs["artifact"] == "drpte-baseline-portable-1"
