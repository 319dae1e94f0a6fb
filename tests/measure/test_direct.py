"""Tests that call ExecuTorch themselves, and the record of which functions they ran."""

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite

MODEL = """
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge, to_edge_transform_and_lower

    def activation(x):
        return torch.relu(x)

    def unused(x):
        return x + 1

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.arange(4.0))

        def forward(self, x):
            return activation(x * self.weight) + x

    def exported(strict):
        return torch.export.export(Model(), (torch.ones(4),), strict=strict)

    def lower(strict=False):
        return to_edge_transform_and_lower(exported(strict), partitioner=[XnnpackPartitioner()])
"""
TESTS = """
    import unittest
    from executorch.exir.backend.backend_api import to_backend
    from lib import model

    def test_lowers():
        model.lower().to_executorch()

    def test_strict():
        model.lower(strict=True).to_executorch()

    def test_only_partitions():
        model.to_edge(model.exported(False)).to_backend(model.XnnpackPartitioner())

    def test_lowers_nothing():
        assert model.activation(model.torch.tensor(-1.0)) == 0

    def test_function():
        program = model.to_edge(model.exported(False)).exported_program()
        to_backend(program, model.XnnpackPartitioner())

    def test_mixed(test_runner):
        test_runner.lower_and_run_model(model.torch.nn.ReLU(), (model.torch.ones(2),))
        model.lower().to_executorch()

    def test_subtests(subtests):
        for value in (0.0, -1.0):
            with subtests.test(value):
                assert model.activation(model.torch.tensor(value)) == 0

    class Old(unittest.TestCase):
        def test_old_subtests(self):
            with self.subTest("negative"):
                self.assertEqual(model.activation(model.torch.tensor(-1.0)), 0)
"""
AT_IMPORT = """
    from lib import model

    LOWERED = model.lower()

    def test_at_import():
        assert LOWERED.methods
"""
EXPORT = """
    import pathlib
    from lib import model
    for strict in (False, True):
        pathlib.Path(f"{strict}.pte").write_bytes(model.lower(strict).to_executorch().buffer)
"""
ODD_MODELS = """
    import torch

    class Branch(torch.nn.Module):
        def forward(self, x):
            return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))

    class Expanded(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("row", torch.ones(1).expand(4))

        def forward(self, x):
            return x + self.row

    def test_branch(test_runner):
        test_runner.lower_and_run_model(Branch(), (torch.randn(4),))

    def test_expanded(test_runner):
        test_runner.lower_and_run_model(Expanded(), (torch.randn(4),))
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    files = {
        "lib/model.py": MODEL,
        "checks/test_model.py": TESTS,
        "checks/test_at_import.py": AT_IMPORT,
        "odd/test_odd.py": ODD_MODELS,
        "export.py": EXPORT,
        ".github/drpte.toml": 'suites = ["checks"]\nflows = ["portable"]',
    }
    return Scratch.application(tmp_path_factory.mktemp("direct"), files)


def edited(app, old, new):
    return app.commit({"lib/model.py": MODEL.replace(old, new)})


def test_each_lowering_is_a_case_and_any_other_test_can_fail(app):
    result = app.drpte("run", "main", edited(app, "torch.relu(x)", "torch.erf(x)"))
    lowerings = {"test_lowers#0", "test_strict#0", "test_only_partitions#0"}
    lowerings |= {"test_function#0", "test_mixed#1", "test_at_import#0"}
    assert set(result.findings("delegation_lost")) == lowerings, result.output
    assert all(result.cases("head")[name].pte.size for name in lowerings)
    failures = {"test_lowers_nothing#0", "test_subtests#1", "test_old_subtests#0"}
    assert set(result.findings("new_failure")) == failures
    assert "XnnpackPartitioner has no config for this op" in result.comment
    assert "to_executorch = keep" in result.script("delegation_lost")
    assert any(name.startswith("new_failure") for name in result.run("head").scripts)
    covered = {"run": 1, "not_run": [], "lines": 1, "lines_run": 1, "lines_not_run": {}}
    assert (result.report["coverage"], result.report["gaps"]) == (covered, [])


def test_a_change_that_no_test_runs_is_uncovered(app):
    result = app.drpte("run", "main", edited(app, "x + 1", "x + 2"))
    assert (result.status, result.report["verdict"]) == (0, "uncovered"), result.output
    assert result.report["coverage"]["not_run"] == ["lib/model.py::unused"]


def test_recording_leaves_a_programs_bytes_alone(app):
    head = app.commit({".github/drpte.toml": 'suites = ["checks"]\nexport = "python export.py"'})
    cases = app.drpte("measure", head).run("head").cases
    digests = {case.test.rpartition("::")[2]: case.pte.digest for case in cases if case.pte}
    assert digests["test_lowers"] == digests["False.pte"]
    assert digests["test_strict"] == digests["True.pte"]


def test_branches_and_expanded_buffers_keep_their_fingerprint_and_accuracy(app):
    app.git("checkout", "-q", "main")
    cases = app.drpte("measure", "main", "--suite", "odd").run("head").cases
    assert [bool(case.fingerprint and case.snr_db) for case in cases] == [True, True], cases


def test_a_keyword_may_match_only_in_the_tests_that_the_diff_adds(app):
    base = app.commit({".github/drpte.toml": 'suites = ["odd"]\npaths.lib.tests = ["checks"]'})
    head = app.commit({"lib/model.py": MODEL.replace("torch.relu(x)", "x.relu()")}, parent=base)
    result = app.drpte("run", base, head, "-k", "test_lowers_nothing")
    assert (result.report["verdict"], result.report["head"]["cases"]) == ("clean", 1), result.output
