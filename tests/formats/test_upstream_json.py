import json

import pytest
from msgspec.structs import replace

from bot.core.errors import InputError
from tests.formats.reports import as_run, found, report_of, sample


def traps(*names):
    """The sample, or its named tests as a run of their own."""
    report = json.loads(sample("traps.json"))
    if names:
        tests = [test for test in report["tests"] if test["nodeid"].split("::")[1] in names]
        report.update(tests=tests, collectors=[], summary={})
        report["exitcode"] = int(any(test["outcome"] in ("failed", "error") for test in tests))
    return report


def under_one_name(*names):
    """Each test as a run of its own, all of them named alike."""
    texts = (json.dumps(traps(name)).replace(name.partition("[")[0], "test_op") for name in names)
    return [json.loads(text) for text in texts]


def test_every_trap():
    run = as_run(traps())
    assert {
        case.id.removeprefix("operators/test_traps.py::"): (case.outcome, case.stage)
        for case in run.cases
    } == {
        "test_passes[xnnpack]#0": ("passed", None),
        "test_passes[vulkan]#0": ("lowered", None),
        "test_undelegated[xnnpack]#0": ("passed", None),
        "test_undelegated[vulkan]#0": ("passed", None),
        "test_no_kernel[xnnpack]#0": ("no_kernel", None),
        "test_bad_model[xnnpack]#0": ("skipped", "export"),
        "test_hangs[xnnpack]#0": ("passed", None),
        "test_hangs[xnnpack]#1": ("failed", "timeout"),
        "test_raises[xnnpack]#0": ("failed", "test"),
        "test_declared_skip[xnnpack]#0": ("disabled", None),
        "test_expected_failure[xnnpack]#0": ("disabled", None),
        "test_setup_error[xnnpack]#0": ("failed", "test"),
        "test_crashes[xnnpack]#0": ("failed", "crash"),
        "operators/test_unimportable.py#0": ("failed", "collect"),
    }
    assert all(case.ended_test == (case.outcome != "passed") for case in run.cases)
    assert {name: flow.state for name, flow in run.flows.items()} == {
        "vulkan": "lowered_only",
        "xnnpack": "runs",
    }
    assert (run.seed, run.gaps) == (None, ())


@pytest.mark.parametrize(
    ("root", "path"),
    [
        ("/dev", ""),
        ("/dev", "../pytorch/executorch/backends/test/suite/operators/test_traps.py"),
        ("/pytorch/executorch", "backends/test/suite/operators/test_traps.py"),
        ("/ci/suite", "operators/test_traps.py"),
        ("/dev", "test_traps.py"),
    ],
)
def test_ids_do_not_depend_on_the_rootdir(root, path):
    report = traps("test_passes[xnnpack]") | {"root": root}
    report["tests"][0]["nodeid"] = f"{path}::test_passes[xnnpack]"
    assert as_run(report).cases[0].id == "operators/test_traps.py::test_passes[xnnpack]#0"


@pytest.mark.parametrize("trap", ["crashes", "raises", "setup_error", "hangs"])
def test_a_failure_without_its_own_row_is_new(trap):
    report = report_of(*under_one_name("test_undelegated[xnnpack]", f"test_{trap}[xnnpack]"))
    assert [each.kind for each in report.findings] == ["new_failure"]


def test_a_filtered_run_removes_nothing():
    report = report_of(traps(), traps("test_passes[xnnpack]"))
    assert (report.verdict, report.findings) == ("inconclusive", ())


def test_a_run_of_fewer_tests_than_the_report_removes_nothing():
    narrow = replace(as_run(traps("test_passes[xnnpack]")), origin="suite")
    report = report_of(traps("test_passes[xnnpack]", "test_undelegated[xnnpack]"), narrow)
    assert (report.verdict, report.findings) == ("inconclusive", ())


def test_vulkan_losing_delegation_is_no_fix():
    delegated, portable = under_one_name("test_passes[vulkan]", "test_undelegated[vulkan]")
    portable["tests"][0]["metadata"]["subtests"][0]["Undelegated Ops"] = {"aten::abs": 1}
    assert found(report_of(delegated, portable)) == {("delegation_lost", "test_op[vulkan]#0")}
    assert found(report_of(portable, delegated)) == {("delegation_gained", "test_op[vulkan]#0")}


def test_a_runtime_that_is_there_and_fails_is_a_failure():
    broken = json.dumps(traps("test_passes[vulkan]")).replace("0x20", "0x1")
    assert as_run(broken).cases[0].outcome == "failed"
    assert report_of(broken, broken).verdict == "inconclusive"


@pytest.mark.parametrize(
    "change",
    [
        {"summary": {"total": 1, "collected": 9}},
        {"exitcode": 2},
        {"exitcode": 1},
    ],
)
def test_a_run_that_pytest_gave_up_is_inconclusive(change):
    whole = traps("test_passes[xnnpack]")
    assert report_of(whole, whole).verdict == "clean"
    assert report_of(whole | change, whole | change).verdict == "inconclusive"


def test_json_matches_csv():
    row = "test_passes[xnnpack],xnnpack,Pass,{'aten::abs': 1},{},1.392\n"
    table = f"Test ID,Flow,Result,Delegated Ops,Undelegated Ops,PTE Size (Kb)\n{row}"
    report = traps("test_passes[xnnpack]", "test_declared_skip[xnnpack]")
    assert report_of(report, table).verdict == report_of(table, report).verdict == "clean"
    [finding] = report_of(table.replace("1.392", "1.264"), report).findings
    assert finding.case == "operators/test_traps.py::test_passes[xnnpack]#0"


@pytest.mark.parametrize(
    ("outcome", "stage", "verdict"),
    [("passed", None, "clean"), ("no_kernel", None, "clean"), ("failed", "run", "inconclusive")],
)
def test_an_unrun_pass_proves_nothing_against_a_run(outcome, stage, verdict):
    upstream = as_run(traps("test_undelegated[xnnpack]", "test_passes[xnnpack]"))
    ran, unrun = upstream.cases
    cases = (ran, replace(unrun, outcome=outcome, stage=stage, pte=ran.pte))
    assert report_of(upstream, replace(upstream, origin="suite", cases=cases)).verdict == verdict


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (sample("traps.json")[:-40], "cut off"),
        ('{"tests": 3}', "not a report"),
        ('{"tests": [], "exitcode": 5}', "no test result"),
        ('{"tests": [{"nodeid": "test_a.py::test_a", "outcome": "passed"}]}', "other tests"),
        ('{"x": ' + "[" * 100_000, "cut off or damaged"),
        (sample("traps.json").replace('"1.392"', '"nan"'), "not a size"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_reports(content, message):
    with pytest.raises(InputError, match=message):
        as_run(content)
