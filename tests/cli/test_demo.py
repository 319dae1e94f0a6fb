"""The demo's edits, by the real suites."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bot import api
from bot.measure.env.install import Install
from bot.suites.generated.model import decoded, short_name
from bot.tasks.demo import APP_EDITS, EDITS, SLOPE_EDIT
from tests.scratch import DRPTE, Result

pytestmark = pytest.mark.suite
SIGMOID = {
    f"test_sigmoid_{name}#0"
    for name in ("dtype", "f32_single_dim", "f32_multi_dim", "f32_boundary_values")
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    home = tmp_path_factory.mktemp("demo")
    result = subprocess.run(
        [DRPTE, "demo", "--out", "out"],
        cwd=home,
        env={**os.environ, "XDG_CACHE_HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return Result(result.returncode, result.stdout, home / "out")


def test_shows_the_verdict(demo):
    assert demo.report["verdict"] == "regressed"
    assert "1 New Failure" in demo.output
    assert "1 New Failure" in demo.comment


def test_lost_delegation_is_found_although_the_cases_pass(demo):
    assert demo.findings("delegation_lost").keys() == SIGMOID
    for name in SIGMOID:
        case = demo.cases("head")[name]
        assert (case.outcome, case.undelegated) == ("passed", {"aten::sigmoid": 1})
        assert case.pte.kernel_calls == {"aten::sigmoid.out": 1}


def test_a_wrong_op_is_a_new_failure_that_was_rerun_on_both_sides(demo):
    assert demo.findings("new_failure").keys() == {"test_abs_dtype#0"}
    base, head = (demo.cases(side)["test_abs_dtype#0"] for side in ("base", "head"))
    assert (head.stage, head.reruns, base.reruns) == ("compare", ("failed",), ("passed", "passed"))


def test_alignment_is_explained_as_padding(demo):
    finding = demo.findings("size_grew")["test_linear_unbatched#0"]
    assert (finding["base_bytes"], finding["head_bytes"]) == (90_284, 98_476)
    assert finding["parts"] == {"padding": 8192}


def test_a_runtime_event_follows_the_delegate_call_that_holds_it(demo):
    case = demo.cases("base")["test_linear_unbatched#0"]
    call, event = case.trace
    assert [case.source_ops[handle] for handle in call.handles] == ["aten::linear"]
    assert (event.kind, event.instruction) == ("event", call.instruction)
    assert event.name.startswith("Fully Connected")


def test_the_api_reads_and_compares_runs(demo):
    base, head = api.load(demo.out / "base.json"), api.load(demo.out / "head.json")
    statistics = [
        api.kernel_statistics(api.find_case(run, "sigmoid_dtype")) for run in (base, head)
    ]
    assert statistics == [api.KernelStatistics(1, 0, 1), api.KernelStatistics(0, 1, 0)]
    assert api.compare(base, head).verdict == "regressed"
    with pytest.raises(api.InputError, match="4 cases match"):
        api.find_case(base, "sigmoid")


def test_the_app_is_told_what_breaks_moves_and_grows(demo):
    app = Result(0, demo.output, demo.out / "app")
    assert app.findings("signature_changed").keys() == {"tagger.pte#0"}
    assert app.findings("output_changed").keys() >= {"classifier.pte#0"}
    assert app.findings("delegation_lost").keys() == {"classifier.pte#0"}
    assert "`words.weight`" in app.comment
    assert "1 Breaking Change" in demo.output


def run_on_both_sides(script, sides, *arguments):
    """Each side is a folder to start in and to import from. Returns the head's last line."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    started = [
        subprocess.Popen(
            [sys.executable, script, *arguments],
            cwd=side,
            env={**os.environ, "PATH": path, "PYTHONPATH": str(side)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        for side in sides
    ]
    errors = [process.communicate()[1] for process in started]
    assert [process.returncode for process in started] == [0, 1], (script, errors)
    return re.findall(r"(?m)^\w*Error.*", errors[1])[-1]


def scripts_in(result):
    """Maps each kind of finding to its script. The comment names those that exist, and no other."""
    files = sorted(result.out.glob("repro/*.py"))
    assert sorted(re.findall(r"repro/(\w+\.py)", result.comment)) == [f.name for f in files]
    return {"_".join(file.name.split("_")[:2]): file for file in files}


def edited_package(folder, edits):
    base, head = folder / "base", folder / "head"
    base.mkdir()
    package = head / "executorch"
    shutil.copytree(Install.of(Path(sys.executable), {}).package, package)
    (package / "__init__.py").touch()
    for edit in edits:
        edit.apply(package)
    return base, head


def test_each_script_for_executorch_passes_on_the_base_and_fails_on_the_head(demo, tmp_path):
    base, head = edited_package(tmp_path, EDITS.values())
    scripts = scripts_in(demo)
    assert {kind: run_on_both_sides(file, [base, head]) for kind, file in scripts.items()} == {
        "new_failure": "AssertionError: Output 0 does not match reference output.",
        "delegation_lost": "AssertionError: these run outside the delegate: ['aten::sigmoid']",
        "size_grew": "AssertionError: it takes 4,464 bytes",
    }
    for file in scripts.values():
        imported = set(re.findall(r"(?m)^(?:import|from) (\w+)", file.read_text()))
        assert imported == {"torch", "executorch"}
        assert len(file.read_text().splitlines()) < 50
    assert not list(demo.out.glob("repro/*.pt"))


def test_each_script_for_the_app_passes_on_the_base_and_fails_on_the_head(demo, tmp_path):
    sides = [tmp_path / "base", tmp_path / "head"]
    for side in sides:
        side.mkdir()
        shutil.copy(Path(__file__).parents[2] / "templates/demo/export.py", side)
    for edit in APP_EDITS:
        edit.apply(sides[1])
    scripts = scripts_in(Result(0, "", demo.out / "app"))
    # One script exports, and the others check the files that it left.
    assert "signal to noise is" in run_on_both_sides(scripts.pop("output_changed"), sides)
    errors = {kind: run_on_both_sides(f, sides, "--no-export") for kind, f in scripts.items()}
    assert errors.keys() == {"signature_changed", "delegation_lost", "size_grew"}
    assert "torch.int64[64]" in errors["signature_changed"]
    assert "aten::atan" in errors["delegation_lost"]
    assert "it takes 772," in errors["size_grew"]


def test_the_search_writes_the_model_that_no_suite_has(demo, tmp_path):
    found = Result(0, "", demo.out / "search")
    [case] = (case for case in found.run("head").cases if case.outcome == "failed")
    assert found.findings("new_failure").keys() == {f"{case.test_id.function}#0"}
    assert [short_name(op).lower().replace("_", "") for op in decoded(case.model).ops] == [
        "leakyrelu"
    ]
    assert "```python" in found.comment and found.report["coverage"]["lines_run"] == 1

    sides = edited_package(tmp_path, [SLOPE_EDIT])
    script = scripts_in(found)["new_failure"]
    assert run_on_both_sides(script, sides).startswith("AssertionError: tensor(")
    assert f"def {case.test_id.function}():" in script.read_text()
