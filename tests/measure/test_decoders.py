"""A PR that changes an application's language models and their bundle, measured for real."""

import re
from pathlib import Path

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite

MIB = 2**20
SCRIPT = (Path(__file__).parent / "decoder_export.py").read_text()
SETTINGS = """
    export = "python export.py"
    peak_memory_budgets = {"hungry/model.pte" = "15 MiB"}
"""


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    files = {".github/drpte.toml": SETTINGS, "export.py": SCRIPT}
    app = Scratch.application(tmp_path_factory.mktemp("decoders"), files)
    return app.drpte("run", "main", app.commit({"edited": ""}, append={"export.py": "EDITED = 1"}))


def found(result, kind, name, file="model.pte#0"):
    finding = result.findings(kind).get(f"{name}/{file}")
    return (finding["severity"], finding["detail"]) if finding else (None, "")


def replays(result, name):
    return result.cases("head")[f"{name}/model.pte#0"].replays


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("custom_cache", "on many steps, from step 2 on. The float weights are the same"),
        ("zero_tokens", "on varied inputs"),
        ("unwrapped", "The float weights are the same"),
        ("windowed", "top tokens agree, and the first to differ is at position"),
        ("unnormed", "the same, less 2 that it no longer reads"),
        ("late", "on steps late in the context"),
        ("unreset", "on steps after a new start"),
        ("permuted", "the same, but for the order of the values in 1"),
    ],
)
def test_a_broken_model_is_a_regression(result, name, words):
    severity, detail = found(result, "output_changed", name)
    assert (severity, detail.count(words)) == ("regressed", 1), detail


def test_no_token_differs_before_the_window_is_full(result):
    tokens = replays(result, "windowed")[0].top_tokens
    assert tokens.compared == 64 and 0 < tokens.differing <= 16
    assert 48 <= tokens.first < 56


def test_a_sound_int8_export_and_a_longer_context_raise_no_alarm(result):
    assert found(result, "output_changed", "int8")[0] == "changed"
    assert found(result, "output_changed", "longer")[0] is None
    line = r"`longer/model.pte`: 64 of 64 top tokens agree.* ms a decode step; .* ms a prefill"
    assert re.search(line, result.comment)
    assert re.search("accuracy of `int8/model.pte`.* against the quantized model", result.comment)


def test_memory_inside_a_delegate_is_measured(result):
    finding = result.findings("peak_memory_grew")["hungry/model.pte#0"]
    # The hidden layer takes 16 MiB for half of the rows, and took a quarter of that.
    assert 11 * MIB < finding["head_bytes"] - finding["base_bytes"] < 13 * MIB
    assert finding["severity"] == "regressed"
    assert result.findings("peak_memory_grew").keys() == {"hungry/model.pte#0"}
    assert result.findings("over_peak_memory_budget").keys() == {"hungry/model.pte#0"}
    assert re.search(r"`hungry/model.pte` \|.* MiB → .* MiB over\) \| [\d.]+ ms \|", result.comment)


def test_what_runners_obey_and_the_least_os(result):
    severity, detail = found(result, "signature_changed", "eos")
    assert severity == "regressed"
    assert detail.startswith("`get_eos_ids` returns `3, 9`, and returned `3, 5`; `get_n_layers`")
    needs = "it needs iOS 18, and needed iOS 15"
    assert found(result, "signature_changed", "coreml") == ("regressed", needs)


def test_the_files_beside_the_models(result):
    assert {
        name: each["detail"] for name, each in result.findings("tokenizer_mismatch").items()
    } == {
        "windowed/tokenizer.json": "it has 400 tokens, and `windowed/model.pte` has 200",
        "longer/tokenizer.json": "its tokens have other ids, and `longer/model.pte` has no new "
        "weights",
        "late/tokenizer.json": "it splits text differently, and `late/model.pte` has no new "
        "weights",
        "unreset/tokenizer.json": "ExecuTorch no longer loads it, and `unreset/model.pte` has no "
        "new weights",
    }
    changed = {"longer/template.txt", "int8/tokenizer.json"}
    assert result.findings("companion_changed").keys() == changed
    head = result.run("head")
    sizes = [case.pte.size for case in head.cases] + [c.size for c in head.companions.values()]
    assert (result.report["bundle"]["head_bytes"], len(head.companions)) == (sum(sizes), 6)
    assert re.search("`repeated/rows_1.pte`.* repeat each other's weights", result.comment)


def test_the_script_of_a_broken_cache_makes_the_same_steps(result):
    assert re.search("`custom_cache/model.pte`.*repro/output_changed", result.comment)
    assert result.report["gaps"] == []
