"""Results from a repository's own jobs."""

import json

import pytest

from bot.core.run import Selection
from bot.formats.run_file import encode_run
from tests import builders
from tests.github.driver import failing, passing
from tests.github.standin.world import FORK


@pytest.fixture
def own_jobs(hub):
    hub.workflows = ["xnnpack.yml", "vulkan.yml"]
    hub.configure(f"[github]\nworkflows = {json.dumps(hub.workflows)}")
    return hub


def upload_run(hub, run, cases, *flows):
    selection = Selection(flows, ("operators",))
    listed = [case for flow in flows for case in cases(flow)]
    made = builders.run(*listed, commit=run["head_sha"], selection=selection)
    hub.upload(run, "drpte-run-operators", {"run.json": encode_run(made), "other.json": "[]"})
    hub.end(run)


def runs_of(hub, number):
    return [run for run in hub.runs.values() if run["pull"] == number]


def test_the_runs_of_several_workflows_are_merged(own_jobs):
    hub = own_jobs
    upload_run(hub, hub.push_event("xnnpack.yml"), passing, "xnnpack", "xnnpack_int8")
    late_base = hub.push_event("vulkan.yml")
    number = hub.open_pull()
    xnnpack, vulkan = runs_of(hub, number)
    upload_run(hub, xnnpack, passing, "xnnpack")
    hub.deliver()
    assert hub.check(number) == "in_progress"
    upload_run(hub, vulkan, failing, "vulkan")
    hub.deliver()
    assert hub.check(number) == "in_progress"
    upload_run(hub, late_base, passing, "vulkan")
    hub.tick()
    assert "1 New Failure" in hub.heading(number)
    assert "`vulkan`" in hub.text(number) and "`xnnpack`" in hub.text(number)
    assert hub.labels_of(number) == {"drpte: new-failures"}


def test_a_forks_run_is_no_base(own_jobs):
    hub = own_jobs
    hub.workflows = ["xnnpack.yml"]
    upload_run(hub, hub.push_event("xnnpack.yml", repo=FORK), failing, "xnnpack")
    number = hub.open_pull()
    upload_run(hub, hub.latest_run(number), failing, "xnnpack")
    hub.deliver()
    assert hub.check(number) == "failure"


@pytest.mark.parametrize(("flow", "conclusion"), [("vulkan", "success"), ("xnnpack", "failure")])
def test_a_flow_that_no_job_ran_or_a_failed_job_is_a_gap(own_jobs, flow, conclusion):
    hub = own_jobs
    hub.workflows = ["xnnpack.yml"]
    upload_run(hub, hub.push_event("xnnpack.yml"), passing, flow)
    number = hub.open_pull()
    upload_run(hub, hub.latest_run(number), passing, flow)
    hub.end(hub.latest_run(number), conclusion)
    hub.deliver()
    assert hub.labels_of(number) == {"drpte: inconclusive"}


def pytest_report(flow, delegated):
    name = f"test_sigmoid_dtype[{flow}-float32]"
    ops = {"aten::sigmoid": 1}
    row = {
        "Test ID": name,
        "Test Case": "test_sigmoid_dtype",
        "Subtest": 0,
        "Flow": flow,
        "Result": "Pass",
        "Result Detail": "",
        "Error": "",
        "Delegated": str(delegated),
        "Delegated Ops": ops if delegated else {},
        "Undelegated Ops": {} if delegated else ops,
        "PTE Size (Kb)": "1.392" if delegated else "",
    }
    test = {"nodeid": f"operators/test_sigmoid.py::{name}", "outcome": "passed"}
    tests = [test | {"metadata": {"subtests": [row]}}]
    return json.dumps({"exitcode": 0, "summary": {"total": 1, "collected": 1}, "tests": tests})


def test_upstreams_reports_are_published_with_no_second_run(own_jobs):
    hub = own_jobs
    hub.workflows = ["xnnpack.yml"]
    push = hub.push_event("xnnpack.yml")
    number = hub.open_pull()
    run = hub.latest_run(number)
    for each, flow in [(push, "xnnpack"), (push, "xnnpack_int8"), (run, "xnnpack")]:
        files = {
            f"test-report-{flow}-operators.json": pytest_report(flow, each is push),
            f"golden-artifacts/{flow}/model.pte": b"\0",
        }
        hub.upload(each, f"test-report-xnnpack-{flow}-operators", files)
        hub.end(each)
    hub.deliver()
    assert hub.labels_of(number) == {"drpte: delegation-lost"}
    assert run["head_sha"][:7] in hub.text(number)
    assert run["run_attempt"] == 1
    assert "Not measured: `test-report-xnnpack-xnnpack_int8-operators`" in hub.text(number)


def test_accepting_that_there_is_no_base_excuses_no_later_failure(own_jobs):
    hub = own_jobs
    hub.workflows = ["xnnpack.yml"]
    number = hub.open_pull()
    upload_run(hub, hub.latest_run(number), passing, "xnnpack")
    hub.deliver()
    hub.say(number, "/drpte accept it is an upper layer")
    for cases, check in [(passing, "success"), (failing, "failure")]:
        rebased = hub.push(number, {"code.py": "fix"}, hub.commit("main", {"other.py": ""}))
        upload_run(hub, rebased, cases, "xnnpack")
        hub.deliver()
        assert hub.check(number) == check


def test_a_rerun_of_a_repositorys_own_jobs_must_upload_anew(own_jobs):
    hub = own_jobs
    hub.workflows, hub.reruns_keep_artifacts = ["xnnpack.yml"], True
    upload_run(hub, hub.push_event("xnnpack.yml"), passing, "xnnpack")
    number = hub.open_pull()
    upload_run(hub, hub.latest_run(number), passing, "xnnpack")
    hub.say(number, "/drpte rerun")
    hub.end(hub.latest_run(number))
    hub.tick()
    assert "Not Measured" in hub.heading(number)
    hub.say(number, "/drpte help")  # with the label off by now
    assert "Not Measured" in hub.heading(number)


@pytest.mark.parametrize("name", ["test-report-vulkan-operators", "test-report-xnnpack-models"])
def test_a_job_that_only_the_base_had_is_a_gap(own_jobs, name):
    hub = own_jobs
    hub.workflows = ["xnnpack.yml"]
    push = hub.push_event("xnnpack.yml")
    hub.upload(push, name, {"report.json": pytest_report(name.split("-")[2], True)})
    upload_run(hub, push, passing, "xnnpack")
    number = hub.open_pull()
    upload_run(hub, hub.latest_run(number), passing, "xnnpack")
    hub.deliver()
    assert f"Not measured: `{name}`" in hub.text(number)
    assert hub.check(number) == "failure"


@pytest.mark.parametrize(("flow", "check"), [("vulkan", "failure"), ("xnnpack_int8", "success")])
def test_a_flow_or_a_workflow_that_the_head_lacks_is_named(own_jobs, flow, check):
    hub = own_jobs
    hub.workflows = ["xnnpack.yml"]
    upload_run(hub, hub.push_event("xnnpack.yml"), passing, "xnnpack", flow)
    number = hub.open_pull()
    upload_run(hub, hub.latest_run(number), passing, "xnnpack")
    hub.deliver()
    assert f"Not measured: `{flow}`" in hub.text(number)
    assert "Not measured: `vulkan.yml`" in hub.text(number)
    assert hub.check(number) == check


SKIPPED = {"changed-files / list": "success", "test-vulkan": "skipped"}
# Upstream's reusable workflow always skips the job for the other system.
LOST = {"test-vulkan / linux": "success", "test-vulkan / macos": "skipped"}


def end_with(hub, run, jobs):
    for name, conclusion in jobs.items():
        hub.end_job(run, conclusion, name=name)
    hub.end(run)


@pytest.mark.parametrize(
    ("jobs", "label", "check"),
    [(SKIPPED, "", "success"), (SKIPPED, "drpte: vulkan", "failure"), (LOST, "", "failure")],
)
def test_tests_that_a_workflow_skips_are_named_and_are_no_gap(own_jobs, jobs, label, check):
    hub = own_jobs
    upload_run(hub, hub.push_event("xnnpack.yml"), passing, "xnnpack")
    upload_run(hub, hub.push_event("vulkan.yml"), passing, "vulkan")
    number = hub.open_pull()
    hub.pulls[number]["labels"] = [{"name": label}] if label else []
    xnnpack, vulkan = runs_of(hub, number)
    upload_run(hub, xnnpack, passing, "xnnpack")
    end_with(hub, vulkan, jobs)
    hub.deliver()
    assert hub.check(number) == check
    assert "`vulkan.yml`" in hub.text(number)


def test_when_every_workflow_skips_its_tests_the_pr_can_merge_with_no_tick_mark(own_jobs):
    hub = own_jobs
    number = hub.open_pull()
    for run in runs_of(hub, number):
        end_with(hub, run, SKIPPED)
    hub.deliver()
    assert (hub.check(number), hub.status(number)) == ("skipped", "success")
    assert "Skipped" in hub.heading(number) and "✅" not in hub.text(number)


def test_a_workflow_that_skips_does_not_speak_for_one_that_never_started(own_jobs):
    hub = own_jobs
    hub.workflows = ["vulkan.yml"]
    number = hub.open_pull()
    end_with(hub, hub.latest_run(number), SKIPPED)
    hub.deliver()
    assert hub.status(number) == "failure"
