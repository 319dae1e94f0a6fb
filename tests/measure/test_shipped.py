"""A PR that changes each of an application's models in its own way, measured for real."""

import hashlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite

SCRIPT = (Path(__file__).parent / "shipped_export.py").read_text()
SETTINGS = """
    export = "python export.py"
    budgets = {"same/model.pte" = "1 MiB"}
    runtime = {executorch = "1.5.1", kernels = "app/ops.txt"}
"""
KERNELS = "aten::add.out,aten::embedding.out,aten::cumsum.out,aten::rand.out,aten::mul.out\n"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    files = {".github/drpte.toml": SETTINGS, "export.py": SCRIPT, "app/ops.txt": KERNELS}
    app = Scratch.application(tmp_path_factory.mktemp("shipped"), files)
    return app.drpte("run", "main", app.commit({"edited": ""}, append={"export.py": "EDITED = 1"}))


def case(result, name, side="head"):
    return result.cases(side)[f"{name}/model.pte#0"]


def findings(result, name):
    return {f["kind"]: f for f in result.report["findings"] if f["case"] == f"{name}/model.pte#0"}


def regressions(result, name):
    return {kind for kind, f in findings(result, name).items() if f["severity"] == "regressed"}


def test_an_untouched_model_has_every_fact_and_no_finding(result):
    same = case(result, "same")
    assert (same.outcome, findings(result, "same"), same.replays) == ("passed", {}, ())
    assert same.delegated == {"aten::linear": 2, "aten::relu": 1}
    assert [line.name for line in same.graph] == [
        *("forward", "XnnpackBackend", "aten::linear", "aten::relu", "aten::linear")
    ]
    assert same.macs == {"forward": 32 * 32 + 32 * 8}
    assert same.snr_db > 100 and sum(same.delegate_kernels.values()) == 2
    assert {t.name for t in same.pte.tensors} == {"a.weight", "a.bias", "b.weight", "b.bias"}
    assert re.search(r"`same/model.pte` \| [\d.]+ KiB \([\d,.]+ KiB left", result.comment)
    assert (result.report["gaps"], result.report["coverage"]["not_run"]) == ([], [])


def test_a_forgotten_partitioner_is_named(result):
    assert "**NOTHING DELEGATED**\n\n- `forgotten/model.pte`: " in result.comment
    fallback = case(result, "forgotten").fallbacks[0]
    assert fallback.reason == "no partitioner was used"
    assert fallback.source.startswith("export.py:")
    assert "aten::addmm.out" in findings(result, "forgotten")["will_not_load"]["ops"]


def test_only_a_bad_calibration_is_a_regression(result):
    assert regressions(result, "calibrated") == set()
    assert findings(result, "calibrated")["output_changed"]["head_value"] > 30
    assert "output_changed" in regressions(result, "miscalibrated")
    names = {each.name: each.dtype for each in case(result, "calibrated").pte.tensors}
    assert (names["a.weight"], names["a.weight scales"]) == ("int8", "float32")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("forgetful", "on many steps, from step 2 on"),
        ("flat_example", "on varied inputs"),
        ("stray", "weights are the same"),
        ("reloaded", "is not known; check the quantization"),
        ("int8_inputs", "on made-up inputs"),
        ("sampler", "output 0"),
        ("gpu", "before lowering"),
    ],
)
def test_answers_that_change_where_the_example_does_not_look(result, name, words):
    found = findings(result, name)["output_changed"]
    assert (found["severity"], words in found["detail"]) == ("regressed", True), found


def test_a_sound_file_does_not_fail_for_what_was_done_after_its_first_export(result):
    assert {case(result, name).outcome for name in ("int8_inputs", "edited_graph")} == {"passed"}
    assert case(result, "edited_graph").snr_db > 100


@pytest.mark.parametrize("name", ["retrained", "statistics"])
def test_new_weights_may_give_new_answers(result, name):
    found = findings(result, name)["output_changed"]
    assert (found["severity"], found["head_value"] < 20) == ("changed", True)
    assert "float weights differ" in found["detail"]


@pytest.mark.parametrize(
    ("name", "severity", "words"),
    [
        ("swapped", "regressed", "takes (`right`, `left`), and took (`left`, `right`)"),
        ("shorter", "regressed", "`int64[1, 1..8]`, and was `int64[1, 1..32]`"),
        ("longer", "changed", "`int64[1, 1..64]`, and was `int64[1, 1..32]`"),
        ("halved", "regressed", "`float16[1, 16, 4, 4]`, and was `float32[1, 16, 4, 4]`"),
        ("short_cache", "regressed", "its state `cache` is `[4, 4]`, and was `[16, 4]`"),
        ("strided_range", "regressed", "now fails `on a size within the range"),
        ("external", "regressed", "2 new data files, `a.ptd`, `b.ptd`"),
    ],
)
def test_signatures(result, name, severity, words):
    found = findings(result, name)["signature_changed"]
    assert found["severity"] == severity
    assert words in found["detail"]
    assert case(result, name).outcome == "passed"


def test_the_real_runtime_refuses_the_calls_that_the_signatures_say(result):
    refusals = {n: case(result, n).replays[0].refusal for n in ("shorter", "halved", "longer")}
    assert "the largest inputs" in refusals["shorter"]
    assert "scalar type" in refusals["halved"]
    assert refusals["longer"] == ""


def test_a_wider_range_and_moved_weights_change_no_answer(result):
    assert {case(result, name).replays[0].distance_db for name in ("longer", "external")} == {200}
    assert findings(result, "longer")["compute_grew"]["severity"] == "changed"


def test_a_file_that_fails_at_one_end_of_its_range_is_a_failure(result):
    failed = case(result, "long_only")
    assert "new_failure" in regressions(result, "long_only")
    assert failed.error.startswith("forward on the largest inputs")
    assert "aten::embedding.out" in failed.diagnosis.runtime_message
    assert "has not been set" not in failed.diagnosis.runtime_message
    assert "will_not_load" not in findings(result, "long_only")


def test_more_arithmetic_is_counted_exactly(result):
    found = findings(result, "strided")["compute_grew"]
    assert (found["base_value"], found["head_value"]) == (4 * 4 * 8 * 72, 16 * 16 * 8 * 72)
    assert found["severity"] == "regressed"
    assert case(result, "strided").replays[0].head_ms > 0


def test_an_untied_head_names_both_copies(result):
    tensors = case(result, "untied").pte.tensors
    assert {(t.name, t.size) for t in tensors} == {("embed.weight", 2**15), ("head.weight", 2**15)}
    assert re.search("`embed.weight` is stored twice.* saves 32.0 KiB", result.comment)


def test_a_half_precision_model_says_what_stayed_float32(result):
    assert re.search(
        "`halved/model.pte`: Part of the model is 16-bit.*XNNPACK Conv2d", result.comment
    )


def test_state_and_chance_raise_no_alarm(result):
    assert (case(result, "stateful").outcome, findings(result, "stateful")) == ("passed", {})
    assert case(result, "stateful").macs == {"add": 0, "again": 0}
    assert "output_changed" not in findings(result, "random")
    assert case(result, "random").outcome != "failed"


def test_tensors_add_up_and_the_run_holds_no_values(result):
    for side in ("base", "head"):
        for each in result.cases(side).values():
            assert sum(t.size for t in each.pte.tensors) == each.pte.parts.get("weights", 0)
    keys = {
        key for each in json.loads((result.out / "head.json").read_text())["cases"] for key in each
    }
    assert not keys & {"examples", "inputs", "digests", "libraries"}


ONE_MODEL = """
    import pathlib, torch
    from executorch.exir import to_edge

    torch.manual_seed(0)
    program = torch.export.export(torch.nn.Linear(4, 4), (torch.ones(1, 4),))
    pathlib.Path("net.pte").write_bytes(to_edge(program).to_executorch().buffer)
"""


def test_watching_changes_no_byte(tmp_path):
    files = {".github/drpte.toml": 'export = "python export.py"', "export.py": ONE_MODEL}
    app = Scratch.application(tmp_path, files)
    watched = app.drpte("measure", "main").cases("head")["net.pte#0"]
    subprocess.run([sys.executable, "export.py"], cwd=app.root, check=True, capture_output=True)
    assert watched.pte.digest == hashlib.sha256((app.root / "net.pte").read_bytes()).hexdigest()
    assert watched.undelegated == {"aten::addmm": 1, "aten::permute_copy": 1}


def test_a_file_that_was_only_copied_runs_on_made_up_inputs(exported, tmp_path):
    app = Scratch.application(tmp_path, {".github/drpte.toml": 'export = "cp bin/* ."'})
    (app.root / "bin").mkdir()
    content = (exported / "twins/model.pte").read_bytes()
    for name in ("broken", "fine"):
        (app.root / f"bin/{name}.pte").write_bytes(content)
    (app.root / "bin/gpu.pte").write_bytes((exported / "vulkan/model.pte").read_bytes())
    base = app.commit(parent=None)
    (app.root / "bin/broken.pte").write_bytes(content.replace(b"XN01", b"XN99"))
    result = app.drpte("run", base, app.commit(parent=None))
    cases = result.cases("head")
    outcomes = [cases[f"{name}.pte#0"].outcome for name in ("broken", "fine", "gpu")]
    assert outcomes == ["failed", "passed", "lowered"]
    assert "forward does not load" in cases["broken.pte#0"].error
    assert result.findings("new_failure").keys() == {"broken.pte#0"}
    assert "made-up inputs" in result.comment


def test_causes_that_can_have_no_script_leave_room_for_those_that_can(result):
    kinds = {name.partition("_model_")[0] for name in result.run("head").scripts}
    assert kinds >= {"new_failure", "signature_changed", "output_changed"}
    assert re.search(r"now fails.*repro/signature_changed", result.comment)
