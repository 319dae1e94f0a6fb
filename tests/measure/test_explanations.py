"""One PR of several edits to ExecuTorch, each with an effect that upstream's report hides."""

import pytest

from bot.tasks.demo import Edit
from tests.scratch import NO_BATCH_NORM_FUSION, NO_VULKAN_SELECT, TWIN_WEIGHTS

pytestmark = pytest.mark.suite

MODELS = """
    import torch
    from torch import nn

    def test_twins(test_runner):
        first, second = nn.Linear(256, 256), nn.Linear(256, 256)
        second.load_state_dict(first.state_dict())
        model = nn.Sequential(first, nn.Sigmoid(), second)
        test_runner.lower_and_run_model(model, (torch.randn(1, 256),))

    def test_conv_norm(test_runner):
        model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)).eval()
        test_runner.lower_and_run_model(model, (torch.randn(1, 3, 8, 8),))

    class Pool(nn.Module):
        def forward(self, x):
            return nn.functional.avg_pool2d(x, 2, count_include_pad=False)

    def test_pool(test_runner):
        test_runner.lower_and_run_model(Pool(), (torch.randn(1, 3, 8, 8),))

    def test_no_kernel(test_runner):
        test_runner.lower_and_run_model(nn.AvgPool3d(2), (torch.randn(1, 1, 4, 4, 4),))
        test_runner.lower_and_run_model(nn.AdaptiveAvgPool2d(3), (torch.randn(1, 1, 5, 5),))
        test_runner.lower_and_run_model(nn.ReLU(), (torch.randn(4),))

    class Median(nn.Module):
        def forward(self, x):
            return torch.median(x, dim=0)

    def test_unserializable(test_runner):
        test_runner.lower_and_run_model(Median(), (torch.randn(3, 3),))
"""
STRICTER_POOLING = Edit(
    "rejects every average pool",
    "backends/xnnpack/partition/config/generic_node_configs.py",
    r"(?s)(class AvgPoolingConfig.*?)(        if not self.check_common_constraints)",
    r'\1        why(node, reason="no pooling today")\n        return False\n\2',
)


@pytest.fixture(scope="module")
def result(executorch):
    base = executorch.commit({"checks/test_models.py": MODELS})
    edits = [*TWIN_WEIGHTS, NO_BATCH_NORM_FUSION, STRICTER_POOLING]
    head = executorch.commit(edits=edits, parent=base)
    # Neither side may see this, nor may measuring disturb it.
    dirty = executorch.root / "backends/xnnpack/operators/op_sigmoid.py"
    dirty.write_text("raise SystemExit('uncommitted')\n")
    executorch.git("add", str(dirty))
    status = executorch.git("status", "--porcelain", "--ignored")
    result = executorch.drpte(
        "run", base, head, "--suite", "checks", PYTHONPATH=str(executorch.root / "src")
    )
    assert executorch.git("status", "--porcelain", "--ignored") == status
    executorch.git("reset", "-q", "--hard")
    return result


def test_the_verdict(result):
    assert (result.status, result.report["verdict"], result.report["gaps"]) == (1, "regressed", [])
    assert not result.findings("new_failure")
    assert not result.findings("broken_trunk")


def test_weights_stored_twice_are_counted_exactly(result):
    finding = result.findings("size_grew")["test_twins#0"]
    assert finding["case"] == "checks/test_models.py::test_twins[xnnpack]#0"
    assert finding["duplicate_bytes"] == finding["parts"]["weights"] == 4 * (256 * 256 + 256)


def test_lost_fusion_shows_as_more_kernels_for_the_same_ops(result):
    finding = result.findings("kernels_grew")["test_conv_norm#0"]
    assert (finding["base_value"], finding["head_value"]) == (3, 4)
    assert "test_conv_norm#0" not in result.findings("delegation_lost")


def test_a_fallback_shows_the_constraint_and_the_line(result):
    assert result.findings("delegation_lost").keys() == {"test_pool#0"}
    assert "no pooling today" in result.comment
    assert "checks/test_models.py:17: return nn.functional.avg_pool2d(" in result.comment


def test_a_case_with_no_kernel_is_sized_and_its_test_goes_on(result):
    cases = [result.cases("head")[f"test_no_kernel#{index}"] for index in range(3)]
    assert [case.outcome for case in cases] == ["no_kernel", "no_kernel", "passed"]
    # A bare torch module has no line of its own, and the exporter's is no use to anyone.
    assert "_dynamo" not in cases[0].fallbacks[0].source
    assert all(sum(case.pte.parts.values()) == case.pte.size > 0 for case in cases)


def test_a_flow_that_is_gone_a_lowered_one_and_unbuilt_native_code(executorch):
    head = executorch.commit(
        {"backends/xnnpack/test/tester/tester.py": None, "runtime/core/new.cpp": "//"},
        edits=[NO_VULKAN_SELECT],
    )
    flows = ["--flow", "xnnpack", "--flow", "vulkan"]
    result = executorch.drpte("run", "main", head, *flows, "-k", "test_select_dtype")

    assert result.status == 1
    assert result.findings("new_failure").keys() == {"flow:xnnpack"}
    assert "tester" in result.run("head").flows["xnnpack"].error
    assert not result.findings("removed")
    # Upstream calls this a fix: it failed for lack of a runtime, and now passes without one.
    assert result.findings("delegation_lost").keys() == {"test_select_dtype#0"}
    assert not result.findings("fixed")
    assert result.report["lowered_only"] == ["vulkan"]
    assert [each["files"] for each in result.report["not_compiled"]] == [["runtime/core/new.cpp"]]


def test_a_commit_that_registers_no_selected_flow_still_gives_a_run(executorch):
    head = executorch.commit({"backends/xnnpack/partition/xnnpack_partitioner.py": None})
    result = executorch.drpte("measure", head, "-k", "test_select_dtype")
    assert result.status == 3
    assert (result.run("head").flows["xnnpack"].state, result.run("head").cases) == ("missing", ())


def test_each_cause_has_a_script_that_holds_its_model(result):
    assert ".detach().clone()" in result.script("size_grew")
    assert "assert len(kernels) <= 3" in result.script("kernels_grew")
    assert "torch.ops.aten.avg_pool2d" in result.script("delegation_lost")
