"""A PR that adds tests and files whose outputs are far from the float model's, for many reasons."""

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite

MODELS = """
    import torch

    class Model(torch.nn.Module):
        def __init__(self, function):
            super().__init__()
            self.linear, self.function = torch.nn.Linear(64, 64), function

        def forward(self, x):
            return self.function(self.linear(x))

    def faulty(factor):
        # It stands for a lowering that scales a result.
        return lambda y: y * (0.01 * factor if torch.compiler.is_exporting() else 0.01)

    def cancelling(y):
        return y.softmax(-1).sum(-1) - 1

    X = (torch.randn(64, 64),)
"""
TESTS = """
    import pytest, torch
    from models import Model, X, cancelling, faulty

    FUNCTIONS = {
        "wrong": faulty(0.2),
        "wrong_beside_random": lambda y: (torch.rand(4) * 0.01, faulty(0.2)(y)),
        "wrong_beside_mask": lambda y: faulty(0.2)(y).masked_fill(torch.arange(64) > 60, -1e9),
        "random": lambda y: (y + torch.rand(64)) * 0.01,
        "cancelling": cancelling,
        "stepping": lambda y: (y * 30000).floor().remainder(2) * 0.01,
    }

    @pytest.mark.parametrize("name", FUNCTIONS)
    def test_new(test_runner, name):
        test_runner.lower_and_run_model(Model(FUNCTIONS[name]), X)
"""
OLD_TEST = """
    from models import Model, X

    def test_old(test_runner):
        test_runner.lower_and_run_model(Model(abs), X)
"""
EXPORT = """
    import pathlib, torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower
    from executorch.exir.dialects._ops import ops
    from executorch.exir.pass_base import ExportPass
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as int8
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
    from models import Model, X

    class TanhForAtan(ExportPass):
        def call_operator(self, op, *rest):
            is_atan = op == ops.edge.aten.atan.default
            return super().call_operator(ops.edge.aten.tanh.default if is_atan else op, *rest)

    functions = {"old": abs}
    if pathlib.Path("checks/test_new.py").exists():
        functions |= {"wrong": torch.atan, "stepping": lambda y: (y * 30000).floor().remainder(2)}
        functions |= {"for_small_inputs": torch.relu, "for_large_inputs": torch.relu}
    for name, function in functions.items():
        program = torch.export.export(Model(function), X)
        if scale := {"for_small_inputs": 0.05, "for_large_inputs": 255}.get(name):
            quantizer = int8.XNNPACKQuantizer().set_global(int8.get_symmetric_quantization_config())
            prepared = prepare_pt2e(program.module(), quantizer)
            prepared(X[0] * scale)
            program = torch.export.export(convert_pt2e(prepared), X)
        lowered = to_edge_transform_and_lower(program, [TanhForAtan()], [XnnpackPartitioner()])
        pathlib.Path(f"{name}.pte").write_bytes(lowered.to_executorch().buffer)
"""


def test_only_noise_that_the_model_does_not_explain_is_a_wrong_output(tmp_path):
    files = {"models.py": MODELS, "checks/test_old.py": OLD_TEST, "export.py": EXPORT}
    files[".github/drpte.toml"] = 'export = "python export.py"\nsuites = ["checks"]'
    app = Scratch.application(tmp_path, files)
    result = app.drpte("run", "main", app.commit({"checks/test_new.py": TESTS}))

    new = [case for case in result.run("head").cases if "old" not in case.test]
    assert [(c.outcome, c.snr_db < 50) for c in new] == [("passed", True)] * 10, new
    regressed = [f for f in result.report["findings"] if f["severity"] == "regressed"]
    assert {(f["kind"], f["case"].rpartition("::")[2]) for f in regressed} == {
        ("wrong_output", "test_new[xnnpack-wrong]#0"),
        ("wrong_output", "test_new[xnnpack-wrong_beside_random]#0"),
        ("wrong_output", "test_new[xnnpack-wrong_beside_mask]#0"),
        ("wrong_output", "wrong.pte#0"),
    }
    warned = [f for f in result.report["findings"] if "unlike the calib" in f.get("detail", "")]
    names = "for_large_inputs.pte#0", "for_small_inputs.pte#0", "stepping.pte#0"
    assert sorted((f["case"], f["severity"]) for f in warned) == [(n, "changed") for n in names]
    assert "1.9 dB, where float32 should give over 50 dB" in result.comment
