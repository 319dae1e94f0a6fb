"""The flows and tests that a diff calls for."""

import pytest

from bot.diff.choice import split
from bot.diff.paths import kind_of
from bot.github.settings import parse_settings
from tests.diff.changes import choice_for

ARM = {"arm_ethos_u55", "arm_ethos_u85", "arm_tosa_fp", "arm_tosa_int", "cortex_m"}
DYNAMIC, STATIC = "xnnpack_dynamic_int8_per_channel", "xnnpack_static_int8_per_channel"


def chosen(paths, text=""):
    return choice_for(dict.fromkeys(paths, "a = 1"), text=text)


def added(*paths, text=""):
    selection = chosen(paths, text).selection
    return {*selection.flows, *selection.tests} - {"xnnpack"}


@pytest.mark.parametrize(
    ("path", "wanted"),
    [
        ("backends/arm/_passes/fuse.py", ARM),
        ("src/executorch/backends/arm/_passes/fuse.py", ARM),
        ("backends/cortex_m/passes/a.py", {"cortex_m"}),
        ("backends/cortex_m/quantizer/a.py", {"cortex_m", "arm_tosa_fp", "arm_tosa_int"}),
        ("backends/apple/coreml/a.py", {"coreml", "coreml_static_int8"}),
        ("backends/test/suite/flows/openvino.py", {"openvino", "openvino_int8"}),
        ("exir/passes/quant_fusion_pass.py", {"arm_tosa_int", DYNAMIC, STATIC}),
        ("backends/arm/README.md", set()),
        ("backends/arm/test/ops/test_add.py", set()),
        ("backends/arm/runtime/backend.cpp", set()),
        ("backends/armature/a.py", set()),
        ("backends/qualcomm/builders/op_add.py", set()),
        ("exir/emit/_emitter.py", set()),
        ("examples/models/llama/export_llama_lib.py", {"llm"}),
        ("examples/models/llama/source_transformation/sdpa.py", {"llm"}),
        ("examples/models/checkpoint.py", {"llm"}),
        ("extension/llm/export/builder.py", {"llm"}),
        ("extension/export_util/utils.py", {"llm"}),
        ("examples/models/llama/runner/native.py", set()),
        ("examples/models/llama/tests/helpers.py", set()),
        ("examples/models/llama/README.md", set()),
    ],
)
def test_built_in_rules(path, wanted):
    assert added(path) == wanted


def test_shared_passes_add_the_backends_that_use_them():
    wanted = {"arm_tosa_fp", "vulkan", STATIC}
    assert wanted <= added("backends/transforms/fuse.py")


def test_native_code_adds_the_flows_that_have_a_build():
    assert added("backends/vulkan/runtime/a.cpp", text='flow.vulkan.build = "make"') == {"vulkan"}


def test_a_rule_adds_to_the_built_in_ones_or_replaces_them_for_its_paths():
    passes, ops = "backends/arm/_passes/a.py", "backends/arm/operators/a.py"
    assert added(passes, text='[paths]\n"backends/arm" = ["vulkan"]') == {*ARM, "vulkan"}
    narrow = '[paths]\n"backends/arm/_passes" = {flows = ["arm_tosa_fp"], replace = true}'
    assert added(passes, text=narrow) == {"arm_tosa_fp"}
    assert added(passes, ops, text=narrow) == ARM


def test_an_application_gets_only_its_own_rules():
    text = 'suites = ["checks"]\n[paths]\n"llm/" = {tests = ["llm/tests"]}'
    assert added("backends/arm/a.py", "llm/model.py", text=text) == {"llm/tests"}


def test_one_sentence_says_what_was_added_and_why():
    assert chosen(["backends/cortex_m/a.py", "README.md"]).why == (
        "Also selected `cortex_m`, since the PR changes `backends/cortex_m`."
    )
    assert chosen(["README.md"]).why == ""


def test_the_usual_part_is_the_same_whatever_the_diff_adds():
    settings = parse_settings(b"")
    paths = ["backends/transforms/a.py", "backends/openvino/a.py"]
    parts = split(chosen(paths).selection, settings, usual=["xnnpack"])
    assert parts[0] == settings.selection()
    assert [part.flows for part in parts if "openvino" in part.flows] == [
        ("openvino", "openvino_int8")
    ]


@pytest.mark.parametrize(
    "path",
    ["docs/conf.py", ".ci/scripts/a.py", "exir/tests/util.py", "exir/test_a.py", "exir/README.md"],
)
def test_what_is_not_product_code(path):
    assert kind_of(path) != "product"


@pytest.mark.parametrize("name", ["tests/util.py", "test_a.py", "a_test.py", "conftest.py"])
def test_every_spelling_of_a_test_is_one(name):
    assert kind_of(f"backends/arm/{name}") == "test"
