"""Repro scripts for the kinds of finding that the other real runs do not have."""

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite

MODELS = """
    import torch
    from side import IS_PR

    class Model(torch.nn.Module):
        def __init__(self, when_exported):
            super().__init__()
            self.linear, self.when_exported = torch.nn.Linear(8, 8), when_exported

        def forward(self, x):
            y = self.linear(x)
            # This stands for a lowering that the PR spoils.
            return self.when_exported(y) if IS_PR and torch.compiler.is_exporting() else y
"""
TESTS = """
    import torch
    from models import IS_PR, Model

    def test_noisy(test_runner):
        test_runner.lower_and_run_model(Model(lambda y: y * 1.01), (torch.randn(4, 8),))

    def test_memory(test_runner):
        test_runner.lower_and_run_model(torch.nn.ReLU(), (torch.randn(100_000 if IS_PR else 8),))
"""
EXPORT = """
    import torch
    from executorch.exir import to_edge
    from executorch.exir.pass_base import ExportPass
    from models import IS_PR, Model

    class Noise(ExportPass):
        def call_operator(self, op, args, kwargs, meta):
            kwargs = {"alpha": 1.01} if IS_PR and "addmm" in str(op) else kwargs
            return super().call_operator(op, args, kwargs, meta)

    program = torch.export.export(Model(lambda y: y), (torch.randn(4, 8),))
    to_edge(program).transform([Noise()]).to_executorch().save("net.pte")
    if IS_PR:
        to_edge(program).to_executorch().save("more.pte")
"""
SETTINGS = """
    export = "python export.py"
    suites = ["checks"]
    flows = ["portable"]
    bundle_budget = "3 KiB"
    thresholds.output_db = 60
"""


def test_each_kind_gets_a_script_that_was_tried_on_both_sides(tmp_path):
    files = {"models.py": MODELS, "checks/test_models.py": TESTS, "export.py": EXPORT}
    files |= {".github/drpte.toml": SETTINGS, "side.py": "IS_PR = False"}
    app = Scratch.application(tmp_path, files)
    result = app.drpte("run", "main", app.commit({"side.py": "IS_PR = True", "odd.py": "def ("}))
    names = {file.name.rpartition("_")[0] for file in result.out.glob("repro/*.py")}
    assert names >= {
        "accuracy_lost_noisy",
        "accuracy_lost_net_pte",
        "output_changed_noisy",
        "output_changed_net_pte",
        "kernels_grew_noisy",
        "memory_grew_memory",
        "over_budget_flow_export",
        "syntax_error_odd_py",
    }, result.comment
