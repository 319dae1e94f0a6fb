"""Arm, Core ML and OpenVINO, for real. With no network, nothing can fetch an SDK or phone home."""

import copy
import sys
from contextlib import ExitStack

import pytest

from bot.core.run import Selection
from bot.core.settings import Settings
from bot.measure.env.targets import resolve_targets
from bot.measure.reuse.rules import is_storable
from bot.system.host import Host
from bot.tasks.demo import Edit

pytestmark = pytest.mark.suite

SUPPORT = "backends/arm/operator_support/"
NO_SIGMOID_ON_U55 = Edit(
    "bars sigmoid from the U55",
    SUPPORT + "ethos_u55_support.py",
    r"(?s)(class EthosU55NotSupported.*?unsupported_ops = \[)",
    r"\1exir_ops.edge.aten.sigmoid.default,",
)
NO_SIGMOID = Edit(
    "drops sigmoid",
    SUPPORT + "tosa_profile_supported_op_lists.py",
    r".*aten\.sigmoid\.default,",
    "",
)
SIGMOID = "test_sigmoid_f32_multi_dim"


def offline(executorch, flow):
    """Installs the flow's packages, and then takes the network away."""
    host = Host(executorch.root, executorch.home / "cache/drpte", executorch.environ)
    with ExitStack() as stack:
        resolve_targets([None], Selection((flow,)), Settings(), host, stack)
    scratch = copy.copy(executorch)
    scratch.launcher = ("unshare", "--map-root-user", "--net")
    return scratch


def test_an_arm_change_runs_the_arm_flows(executorch):
    head = executorch.commit(edits=[NO_SIGMOID])
    keyword = f"{SIGMOID} or test_argmin_scalar and tosa_fp"
    result = offline(executorch, "arm_tosa_fp").drpte("run", "main", head, "-k", keyword)

    lost = {f["flow"] for f in result.report["findings"] if f["kind"] == "delegation_lost"}
    assert lost == {"arm_ethos_u55", "arm_ethos_u85", "arm_tosa_fp", "arm_tosa_int"}, result.output
    assert result.report["lowered_only"] == ["arm_ethos_u55", "arm_ethos_u85", "cortex_m"]
    assert is_storable(result.run("base"))  # or no later commit could reuse it
    assert (result.report["base"]["failing"], result.report["head"]["failing"]) == (0, 0)
    assert (result.report["gaps"], result.report["caveats"]) == ([], {})
    assert "since the PR changes `backends/arm`" in result.comment
    sources = [each.source for case in result.run("base").cases for each in case.fallbacks]
    assert sources and not any("<eval_with_key>" in source for source in sources)


INVALID_GRAPH = """
    import torch

    class Model(torch.nn.Module):
        def forward(self, x):
            return (x + 1).argmax(-1).to(torch.int32)

    def test_empty(test_runner):
        inputs = (torch.randn(0, 8),)
        test_runner.lower_and_run_model(Model(), inputs, generate_random_test_inputs=False)
"""


def test_a_graph_that_tosas_reference_model_refuses_starts_no_debugger(executorch, tmp_path):
    (gdb := tmp_path / "gdb").write_text(f"#!/bin/sh\ntouch {tmp_path}/started")
    gdb.chmod(0o755)
    head, path = executorch.commit({"test_it.py": INVALID_GRAPH}), executorch.environ["PATH"]
    command = "measure", head, "--flow", "arm_tosa_fp", "--suite", "test_it.py"
    result = offline(executorch, "arm_tosa_fp").drpte(*command, PATH=f"{tmp_path}:{path}")
    assert "Invalid TOSA graph" in result.run("head").cases[0].error
    assert not (tmp_path / "started").exists()


def test_the_comment_quotes_arms_reason(executorch):
    head = executorch.commit(edits=[NO_SIGMOID_ON_U55])
    arguments = ("--flow", "arm_ethos_u55", "--suite", "operators", "-k", SIGMOID)
    result = offline(executorch, "arm_ethos_u55").drpte("run", "main", head, *arguments)
    assert "Op is not supported on U55." in result.comment


def test_a_named_python_is_never_added_to(executorch):
    result = executorch.drpte("measure", "main", "--flow", "openvino", "--python", sys.executable)
    assert result.status == 2
    assert "-m pip install" in result.output and "nncf==3.1.0" in result.output


def test_an_openvino_program_does_not_depend_on_the_tests_before_it(executorch):
    scratch, last = offline(executorch, "openvino"), "test_activation[openvino-conv-relu]"

    def program(keyword):
        arguments = ("--flow", "openvino", "--suite", "composites", "--jobs", 1, "-k", keyword)
        case = scratch.drpte("measure", "main", *arguments).run("head").cases[-1]
        assert (case.test.endswith(last), case.outcome) == (True, "passed")
        return case.pte.digest

    assert program(last) == program(f"{last} or test_activation[openvino-add-relu]")


def test_core_ml_gives_reasons_and_a_flow_with_no_sdk_does_not_stop_it(executorch):
    test = """
        import torch

        class Scaled(torch.nn.Module):
            def forward(self, x):
                return torch.add(x, x.relu(), alpha=2)

        def test_alpha(test_runner):
            test_runner.lower_and_run_model(Scaled(), (torch.randn(4),))
    """
    head = executorch.commit({"checks/test_alpha.py": test})
    scratch = offline(executorch, "coreml")
    arguments = ("--flow", "coreml", "--flow", "qnn", "--suite", "checks")
    run = scratch.drpte("measure", head, *arguments).run("head")
    assert "Qualcomm's QNN SDK" in run.flows["qnn"].error
    [case] = run.cases
    assert ["alpha != 1" in each.reason for each in case.fallbacks] == [True]
