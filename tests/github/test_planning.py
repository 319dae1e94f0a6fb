"""Baselines, shards, and getting the commits into a shallow checkout."""

import base64
import json
import os
import subprocess
from dataclasses import replace

import pytest

from bot.core.errors import InputError
from bot.formats.run_file import read_run
from bot.github.jobs.plan_files import read_plan
from bot.tasks.plan import fetch
from tests import builders
from tests.github.driver import ONE_JOB, failing
from tests.github.standin.server import READ_TOKEN
from tests.github.standin.world import FORK, HOME, NAME


def timed(flow):
    return [builders.case(f"test_{n}", flow=flow, seconds=100.0 * n) for n in range(1, 9)]


def timed_and_failing(flow):
    return [builders.failed("test_1", flow=flow), *timed(flow)[1:]]


def store_baseline(hub, branch="main", repo=HOME, **options):
    run = hub.push_event(branch=branch, repo=repo)
    hub.measure(run, timed, **options)
    hub.end(run)
    return run


def baselines(hub, number):
    step, _ = hub.plan(hub.latest_run(number))
    return [read_run(path) for path in step.job.folder.glob("plan/baseline-*")]


def test_a_pr_gets_the_baseline_of_its_merge_base_unless_it_is_to_be_fresh(hub):
    hub.configure("[github]\nshard_minutes = 5")
    merge_base = store_baseline(hub)["head_sha"]
    number = hub.open_pull()
    hub.commit("main", {"later.py": ""})
    store_baseline(hub)
    [baseline] = baselines(hub, number)
    assert (baseline.commit, baseline.shard, len(baseline.cases)) == (merge_base, None, 8)
    hub.set_label(number, "drpte: rerun")
    assert not baselines(hub, number)


def test_only_a_whole_run_of_a_push_to_the_default_branch_is_a_baseline(hub):
    hub.configure("[github]\nshard_minutes = 5")
    store_baseline(hub, repo=FORK)
    hub.branches["copy"] = hub.branches["main"]
    store_baseline(hub, branch="copy")
    hub.finish(hub.open_pull("copy", fork=False))
    number = hub.open_pull()
    assert not baselines(hub, number)
    store_baseline(hub, lose=[0])
    assert not baselines(hub, number)


def test_shards_are_balanced_and_give_the_report_of_one_machine(hub):
    store_baseline(hub)
    reports = []
    number = hub.open_pull()
    for settings, jobs in [(ONE_JOB, 1), ("[github]\nshard_minutes = 20", 3)]:
        hub.configure(settings)
        hub.set_label(number, "drpte: rerun")
        plan = hub.finish(number, timed_and_failing, timed)
        assert len(plan.jobs) == jobs
        reports.append((hub.deliver().job.folder / "report/pr-1/report.json").read_text())
    assert reports[0] == reports[1]
    loads = [0, 0, 0]
    for case in timed("xnnpack"):
        loads[plan.groups[0].shards.shard_of(case.test) - 1] += case.seconds
    assert max(loads) <= 1300


@pytest.mark.parametrize("lost", [0, 3], ids=["a shard", "a flow's only job"])
def test_a_lost_job_is_inconclusive_until_it_is_rerun(hub, lost):
    hub.configure("[github]\nshard_minutes = 20")
    store_baseline(hub)
    number = hub.open_pull()
    hub.set_label(number, "drpte: vulkan")
    plan = hub.finish(number, timed, timed, lose=[lost])
    hub.deliver()
    assert hub.labels_of(number) == {"drpte: inconclusive", "drpte: vulkan"}
    assert "removed" not in hub.text(number).lower()

    run = hub.latest_run(number)
    run["run_attempt"] = 2  # "Re-run failed jobs" keeps the plan and the other uploads.
    hub.measure(run, timed, timed, planned=plan, lose={0, 1, 2, 3} - {lost})
    hub.end(run)
    hub.deliver()
    assert hub.check(number) == "success"


TIME_OUT = "The job has exceeded the maximum execution time of 3h0m0s"


@pytest.mark.parametrize(
    ("annotation", "lose", "heading", "words"),
    [
        (TIME_OUT, [0], "1 New Failure", "timed out"),
        ("The operation was canceled.", [0], "1 New Failure", "was cancelled"),
        (TIME_OUT, [0, 1], "Timed Out", "no result"),
    ],
)
def test_a_shard_that_is_stopped_hides_no_other(hub, annotation, lose, heading, words):
    hub.configure('flows = ["coreml", "xnnpack"]\nflow.coreml.runner = "macos-latest"\n' + ONE_JOB)
    run = hub.latest_run(number := hub.open_pull())
    hub.measure(run, failing, lose=lose)
    hub.end_job(run, "cancelled", annotation)
    hub.end(run, "cancelled")
    hub.deliver()
    assert heading in hub.heading(number)
    assert words in hub.text(number)
    assert "drpte: inconclusive" in hub.labels_of(number)


def test_the_matrix_groups_flows_by_runner_and_build(hub):
    hub.configure(
        'flows = ["coreml", "qnn", "xnnpack", "vulkan"]\nexport = "make"\nsuites = ["operators"]\n'
        'flow.coreml.runner = "macos-latest"\nflow.qnn.build = "./qnn.sh"\n' + ONE_JOB
    )
    step, _ = hub.plan(hub.latest_run(hub.open_pull()))
    assert [(job["runner"], job["name"]) for job in json.loads(step.outputs["matrix"])] == [
        ("ubuntu-latest", "vulkan, xnnpack"),
        ("macos-latest", "coreml"),
        ("ubuntu-latest", "qnn"),
        ("ubuntu-latest", "export"),
    ]


def test_a_run_of_an_old_head_plans_nothing(hub):
    number = hub.open_pull()
    old = hub.latest_run(number)
    hub.push(number)
    assert hub.plan(old)[0].outputs["matrix"] == "[]"


def git(folder, *arguments):
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True).strip()


@pytest.fixture
def shallow(hub):
    """A PR into a release branch, both long past their merge base, checked out at depth 1."""
    hub.commit("release", {"version": "1"})
    hub.commit("fix", {"code.py": "fix"}, hub.branches["release"])
    merge_base = hub.commit("release", {"version": "2"})
    hub.commit("fix", {"version": "2"}, merge=merge_base)
    for index in range(3):
        hub.commit("fix", {"code.py": str(index)})
        hub.commit("release", {"notes": str(index)})
    job = hub.job_in(hub.latest_run(hub.open_pull("fix", base="release")))
    job = replace(job, variables={**job.variables, "PATH": os.environ["PATH"]})
    url = f"{hub.url}/{NAME}.git"
    git(hub.folder, "clone", "-q", "--depth=1", "--branch=fix", url, job["GITHUB_WORKSPACE"])
    return job, merge_base


def test_the_merge_base_reaches_a_shallow_checkout_and_the_token_does_not(hub, shallow):
    job, merge_base = shallow
    hub.step(job, fetch)
    workspace = job["GITHUB_WORKSPACE"]
    assert read_plan(job.folder).subject.merge_base == merge_base
    assert git(workspace, "show", f"{merge_base}:version") == "2"
    assert git(workspace, "status", "--porcelain") == ""
    secret = base64.b64encode(f"x-access-token:{READ_TOKEN}".encode()).decode()
    assert hub.git_credentials[-1] == f"Basic {secret}"
    leaks = subprocess.run(["grep", "-rlF", "-e", secret, "-e", READ_TOKEN, job["RUNNER_TEMP"]])
    assert leaks.returncode == 1


def test_a_checkout_with_stored_credentials_is_refused(hub, shallow):
    job, _ = shallow
    git(job["GITHUB_WORKSPACE"], "config", f"http.{hub.url}/.extraheader", "Authorization: x")
    with pytest.raises(InputError, match="persist-credentials: false"):
        hub.step(job, fetch)


@pytest.mark.parametrize("event", ["pull_request_target", "workflow_run", "issue_comment"])
def test_a_prs_code_runs_on_no_event_that_has_a_write_token(hub, event):
    number = hub.open_pull()
    job = hub.job(hub.latest_run(number), event, {"pull_request": hub.pulls[number]}, READ_TOKEN)
    with pytest.raises(InputError, match="`pull_request` and `push` only"):
        hub.step(job, fetch)
