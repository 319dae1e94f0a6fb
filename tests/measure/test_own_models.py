"""An application's repository, whose PR goes wrong in every way that a test can."""

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite

FLOW = """
    from executorch.backends.test.suite.flow import TestFlow
    from executorch.backends.xnnpack.test.tester import Tester

    OURS = TestFlow("ours", backend="xnnpack", tester_factory=Tester)
"""
TESTS = """
    import ctypes, os, pathlib, signal, time
    import pytest, torch
    from shop import IS_PR, Net

    X = (torch.ones(2, 4),)

    class Trap(torch.nn.Module):
        def __init__(self, action):
            super().__init__()
            self.action = action if IS_PR else None

        def forward(self, x):
            if self.action:
                self.action()
            return x + x

    def test_grows(test_runner):
        test_runner.lower_and_run_model(Net(), X)

    def test_segfault(test_runner):
        test_runner.lower_and_run_model(torch.nn.ReLU(), X)
        test_runner.lower_and_run_model(Trap(lambda: ctypes.string_at(0)), X)
        test_runner.lower_and_run_model(torch.nn.Tanh(), X)

    def test_out_of_memory(test_runner):
        test_runner.lower_and_run_model(Trap(lambda: os.kill(os.getpid(), signal.SIGKILL)), X)

    class Branchy(torch.nn.Module):
        def forward(self, x):
            return -x if IS_PR and x.sum() > 0 else x + 1

    def test_export(test_runner):
        test_runner.lower_and_run_model(Branchy(), X)

    def test_inserted(test_runner):
        if IS_PR:
            test_runner.lower_and_run_model(torch.nn.Linear(4, 9), X)
        test_runner.lower_and_run_model(torch.nn.Linear(4, 3), X)

    def test_flaky(test_runner):
        mark = pathlib.Path(os.environ["FLAKY_MARK"])
        if IS_PR and not mark.exists():
            mark.touch()
            raise OSError("once")
        test_runner.lower_and_run_model(Net(), X)
        test_runner.lower_and_run_model(Net(), (torch.ones(3, 4),))

    @pytest.mark.skipif(IS_PR, reason="later")
    def test_skipped(test_runner):
        pass

    def test_needs_module(test_runner):
        pytest.importorskip("absent_module" if IS_PR else "json")

    def test_unlucky_base(test_runner):
        mark = pathlib.Path(os.environ["FLAKY_MARK"] + "-base")
        if not IS_PR and not mark.exists():
            mark.touch()
            raise OSError("download failed")
        test_runner.lower_and_run_model(Net(), X)

    MADE_AT_IMPORT = torch.nn.Linear(4, 4)

    def test_made_at_import(test_runner):
        test_runner.lower_and_run_model(MADE_AT_IMPORT, X)

    def test_no_token(test_runner):
        assert "GITHUB_TOKEN" not in os.environ
"""
UNTRACKED = """
import pytest, shop

def test_untracked(test_runner):
    pytest.importorskip("absent_module" if shop.IS_PR else "json")
"""
SHOP = """
    import torch

    IS_PR = {is_pr}

    def Net():
        return torch.nn.Linear(4, 4000 if IS_PR else 4)
"""


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    home = tmp_path_factory.mktemp("own")
    app = Scratch.application(
        home,
        {
            ".github/drpte.toml": """
                flows = ["ours"]
                flow.ours.define = "our_flow:OURS"
            """,
            "our_flow.py": FLOW,
            "src/shop.py": SHOP.format(is_pr=False),
            "checks/test_shop.py": TESTS,
            "checks/test_other.py": "def test_other(test_runner): pass",
        },
    )
    head = app.commit({"src/shop.py": SHOP.format(is_pr=True), "checks/test_other.py": "def ("})
    # The working tree is at the head, and on the path as an editable install would put it.
    path = str(app.root / "src")
    (app.root / "src/test_untracked.py").write_text(UNTRACKED)
    suites = ["--suite", "checks", "--suite", "src/test_untracked.py"]
    return app.drpte(
        "run",
        "main",
        head,
        *suites,
        PYTHONPATH=path,
        FLAKY_MARK=str(home / "mark"),
        GITHUB_TOKEN="secret",
    )


def test_each_side_imports_its_own_model(result):
    finding = result.findings("size_grew")["test_grows#0"]
    assert finding["model_changed"]
    assert finding["parts"]["weights"] == (4000 - 4) * 5 * 4
    assert result.report["flows"] == ["ours"]


def test_new_failures(result):
    assert result.findings("new_failure").keys() == {
        "test_segfault#1",
        "test_out_of_memory#0",
        "test_export#0",
        "checks/test_other.py#0",
    }
    assert result.cases("head")["test_export#0"].stage == "export"
    assert "SyntaxError" in result.cases("head")["checks/test_other.py#0"].error


def test_a_crash_costs_its_own_case(result):
    cases = result.cases("head")
    assert cases["test_segfault#0"].outcome == "passed"
    assert "SIGSEGV" in cases["test_segfault#1"].error
    assert "memory" in cases["test_out_of_memory#0"].error
    assert "test_segfault#2" in result.findings("not_reached")


def test_an_inserted_lowering_shifts_nothing(result):
    base, head = result.cases("base")["test_inserted#0"], result.cases("head")["test_inserted#1"]
    assert base.pte.digest == head.pte.digest
    about = [f for f in result.report["findings"] if "test_inserted" in f["case"]]
    assert [(f["kind"], f["case"][-2:]) for f in about] == [("added", "#0")]


def test_a_failure_that_does_not_recur_is_flaky_and_hides_nothing(result):
    assert result.findings("flaky").keys() == {"test_flaky#0"}
    assert result.findings("size_grew").keys() >= {"test_flaky#0", "test_flaky#1"}


def test_a_chance_failure_on_the_base_hides_nothing(result):
    assert "test_unlucky_base#0" in result.findings("size_grew")
    assert not result.findings("fixed")


def test_a_model_made_at_import_is_seeded(result):
    base, head = (result.cases(side)["test_made_at_import#0"] for side in ("base", "head"))
    assert base.pte.digest == head.pte.digest


def test_an_untracked_suite_imports_each_side_and_not_its_neighbours(result):
    assert "test_untracked#0" in result.findings("newly_skipped")


def test_only_a_declared_skip_is_excused(result):
    assert result.findings("disabled").keys() == {"test_skipped#0"}
    assert result.findings("newly_skipped").keys() == {"test_needs_module#0", "test_untracked#0"}


def test_measured_code_gets_no_token(result):
    assert result.cases("head")["test_no_token#0"].outcome == "passed"


def test_a_script_gets_a_model_that_the_pr_changes_from_its_test(result):
    script = result.script("size_grew")
    assert "pytest.main" in script and "our_flow:OURS" in script
    names = " ".join(result.run("head").scripts)
    assert all(f"new_failure_{name}" in names for name in ("export", "segfault", "other_py"))
    assert all(kind in names for kind in ("newly_skipped", "disabled", "compute_grew"))
