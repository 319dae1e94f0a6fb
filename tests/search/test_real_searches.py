"""The search with real torch and ExecuTorch. The demo's tests cover a wrong output."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from bot.core.run import KeptModel, Selection
from bot.formats.run_file import write_run
from bot.measure.side.workspace import Tuning
from bot.search.kept import Shelf
from bot.suites.generated.model import Model, OpCall, Tensor, decoded, encoded
from bot.system.host import no_progress
from bot.tasks.demo import Edit, create_repository
from bot.tasks.review import open_session, review
from tests.scratch import DRPTE, Result, Scratch

pytestmark = pytest.mark.suite

ONLY_SMALL_TANH = Edit(
    "cannot lower a tanh of a tensor that has three dimensions or more",
    "backends/xnnpack/operators/op_tanh.py",
    r"        ser_node = ",
    r'        if node.meta["val"].dim() > 2:\n'
    r'            assert not node, "too many dimensions"\n\g<0>',
)
FORGETS = Edit(
    "never writes a buffer or an input back",
    "exir/passes/insert_write_back_for_buffers_pass.py",
    r"\(mutated_node, return_node\)",
    "(mutated_node, mutated_node)",
)
ALONE = ("--suite", "search", "--flow", "xnnpack", "--search-minutes")


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    home = tmp_path_factory.mktemp("search")
    (home / "repo").mkdir()
    create_repository(home / "repo", Path(sys.executable))
    scratch = Scratch(home / "repo", home)
    scratch.broken = scratch.commit(edits=[ONLY_SMALL_TANH])
    return scratch


@pytest.fixture(scope="module")
def found(repo):
    """It ends at its finding, so that a slow machine gets as far as a fast one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", repo.environ["XDG_CACHE_HOME"])
        tuning, out = Tuning(ends_at_a_finding=True), repo.home / "found"
        session = open_session(repo.root, ["xnnpack"], ["search"], tuning=tuning, search_minutes=15)
        review(session, "main", repo.broken, out, no_progress, follows_diff=False)
    return Result(1, "", out)


def test_a_failure_is_found_shrunk_and_placed(found):
    [case] = (each for each in found.run("head").cases if each.outcome == "failed")
    model = decoded(case.model)
    assert len(model.calls) == 1 and max(len(each.shape) for each in model.tensors.values()) >= 3
    assert (case.stage, case.error) == ("lower", "AssertionError: too many dimensions")
    assert "op_tanh.py" in found.comment and "def test_" in found.script("new_failure")
    assert not found.report["coverage"]["lines_not_run"]  # Only a failing model can run one line.


def test_a_later_push_cannot_turn_green_by_luck(repo, found):
    later = repo.commit({"README.md": "Hi"}, parent=repo.broken)
    result = repo.drpte("run", "main", later, *ALONE, "0.0001")
    assert (
        result.status == 1
        and result.findings("new_failure").keys() == found.findings("new_failure").keys()
    )


def test_the_pr_that_mends_it_is_told_so(repo, found):
    result = repo.drpte("run", "--exact", repo.broken, "main", *ALONE, "0.0001")
    assert result.findings("fixed").keys() == found.findings("new_failure").keys()
    assert result.status == 0 and "```python" in result.comment


def test_state_that_is_lost_and_a_branch_that_is_not_lowered_are_seen(repo):
    stumbles = Edit(
        "", "exir/emit/_emitter.py", r"        pred, true_branch, ", r"        1 / 0\n\g<0>"
    )
    total = {
        "x": Tensor((3,)),
        "w": Tensor((3,), span=(0, 0), held="buffer"),
        "y": OpCall("torch.add", ["$x", "$w"], {}),
        "y2": OpCall("torch.Tensor.copy_", ["$w", "$y"], {}),
    }
    sine = {"x": Tensor((3,)), "y": OpCall("torch.sin", ["$x"], {})}
    models = Model(total, ("y",)), Model(sine, ("y",), is_in_branch=True)
    result = replayed(repo, "portable", models, FORGETS, stumbles)
    assert sorted(case.stage for case in result.run("head").cases) == ["compare", "serialize"]
    assert len(result.findings("new_failure")) == len([*result.out.glob("repro/*.py")]) == 2


def replayed(repo, flow, models, *edits):
    """Judges these models alone, and leaves the shelf as it was."""
    (folder := repo.home / "cache/drpte/search").mkdir(parents=True, exist_ok=True)
    kept = {file: file.read_bytes() for file in folder.glob("found-*")}
    for file in kept:
        file.unlink()
    Shelf(folder, "found").add(flow, (KeptModel(encoded(each)) for each in models))
    alone = "--suite", "search", "--flow", flow, "--search-minutes", "0.0001"
    result = repo.drpte("run", "main", repo.commit(edits=edits), *alone)
    for file, content in kept.items():
        file.write_bytes(content)
    return result


def one_call(op, *args):
    return Model({"x": Tensor((8,)), "y": OpCall(op, ["$x", *args], {})}, ("y",))


def test_a_program_that_the_runtime_can_no_longer_load_has_failed(repo):
    renamed = Edit(
        "",
        "backends/xnnpack/xnnpack_preprocess.py",
        r"\Z",
        "\nXnnpackBackend.__name__ = 'Renamed'\n",
    )
    result = replayed(repo, "xnnpack", [one_call("torch.tanh")], renamed)
    assert result.status == 1 and "the runtime lacks Renamed" in result.comment
    assert result.script("new_failure")


def test_an_output_too_many_and_a_wrong_write_to_an_input_are_seen(repo):
    extra = Edit(
        "returns the input too, unless it is written to",
        "exir/emit/_emitter.py",
        r"outputs=self.outputs,",
        "outputs=self.inputs[: len(self.outputs) == 1] + self.outputs,",
    )
    writes = one_call("torch.Tensor.add_", 1).with_values({"y2": OpCall("torch.neg", ["$y"], {})})
    models = one_call("torch.sin"), writes._replace(outputs=("y2",))
    result = replayed(repo, "portable", models, extra, FORGETS)
    assert "it gives 2 outputs, and should give 1" in result.comment
    assert len(result.findings("new_failure")) == len([*result.out.glob("repro/*.py")]) == 2


def test_failures_that_need_an_earlier_lowering_are_a_gap(repo):
    remembers = Edit(
        "lowers only one tanh in a process",
        "backends/xnnpack/operators/op_tanh.py",
        r"        ser_node = ",
        r"        assert vars(torch).setdefault('first_tanh', node) is node\n\g<0>",
    )
    models = [one_call("torch.tanh").with_values({"x": Tensor((n,))}) for n in range(2, 10)]
    result = replayed(repo, "xnnpack", models, remembers)
    assert result.status == 3 and "may keep state between lowerings" in result.comment


def test_a_search_starts_from_the_seeds_of_the_trunks_run(repo, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", repo.environ["XDG_CACHE_HOME"])
    tuning, out = Tuning(ends_at_a_finding=True), repo.home / "seeded"
    session = open_session(repo.root, ["xnnpack"], ["search"], tuning=tuning, search_minutes=2)
    brief, alone = replace(session.settings, search_minutes=0.05), Selection(searched=("xnnpack",))
    stored = dataclasses.replace(session, selection=alone, settings=brief).measure_one("main")
    assert stored.seeds["xnnpack"] and all(each.blocks for each in stored.seeds["xnnpack"])

    rare = Edit(
        "cannot lower one shape, which the diff does not name",
        "backends/xnnpack/operators/op_ceiling.py",
        r"        ser_node = ",
        r'        assert node.meta["val"].numel() != ord("a")\n\g<0>',
    )
    model = Model({"x": Tensor((97,)), "y": OpCall("torch.ceil", ["$x"], {})}, ("y",))
    seed = KeptModel(encoded(model), ((rare.path, "CeilingVisitor.define_node"),))
    write_run(replace(stored, seeds={"xnnpack": (seed,)}), file := repo.home / "trunk.json")
    session = dataclasses.replace(session, host=dataclasses.replace(session.host, baselines=[file]))
    review(session, "main", repo.commit(edits=[rare]), out, no_progress, follows_diff=False)
    assert "97" in Result(1, "", out).script("new_failure")


OWN_TEST = """
    import pytest, torch
    from executorch.backends.xnnpack.operators import op_floor

    class Model(torch.nn.Module):
        def forward(self, x):
            return x.sin().abs().floor()

    @pytest.mark.parametrize("size", [89])
    def test_floor(size):
        torch.export.export(Model(), (torch.randn(size),))
        raise SystemExit("A test goes no further than its export.")
"""


def test_a_search_starts_from_the_model_of_a_unit_test_that_names_the_change(repo, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", repo.environ["XDG_CACHE_HOME"])
    base = repo.commit({"backends/xnnpack/test/test_own.py": OWN_TEST})
    rare = Edit(
        "cannot lower one shape, which the diff does not name",
        "backends/xnnpack/operators/op_floor.py",
        r"        ser_node = ",
        r'        assert node.meta["val"].numel() != ord("Y")\n\g<0>',
    )
    tuning, out = Tuning(ends_at_a_finding=True), repo.home / "borrowed"
    session = open_session(repo.root, ["xnnpack"], ["search"], tuning=tuning, search_minutes=5)
    head = repo.commit(edits=[rare], parent=base)
    review(session, base, head, out, no_progress, follows_diff=False)
    script = Result(1, "", out).script("new_failure")
    assert "89" in script and ".floor()" in script and ".sin()" not in script


def test_a_pr_that_changes_no_function_is_not_told_that_none_ran(repo, found):
    table = repo.commit(append={"backends/xnnpack/utils/utils.py": "TABLE = 1"})
    assert "ran a changed function" in found.comment
    comment = repo.drpte("run", "main", table, *ALONE, "0.0001").comment
    assert "The search tried" in comment and "changed function" not in comment


def test_a_search_that_cannot_start_is_a_gap(repo):
    broken = repo.commit(append={"backends/xnnpack/__init__.py": "raise ValueError('no')"})
    result = repo.drpte("run", "main", broken, *ALONE, "1")
    assert result.status == 3 and "search_failed" in {gap["kind"] for gap in result.report["gaps"]}


def test_one_commit_gets_a_script_that_fails_for_each_cause(repo):
    failing = Edit(
        "",
        "backends/xnnpack/xnnpack_preprocess.py",
        r"        ep = ExportedProgram",
        r"        1 / 0\n\g<0>",
    )
    out, commit = repo.home / "live", repo.commit(edits=[failing])
    command = [DRPTE, "search", commit, "--search-minutes", "0.2", "--out", out]
    done = subprocess.run(command, cwd=repo.root, env=repo.environ, capture_output=True, text=True)
    assert done.returncode == 1 and "ZeroDivisionError" in done.stdout, done.stderr
    scripts = list(out.glob("repro/*.py"))
    assert scripts and all(f"python {each}" in done.stdout for each in scripts)
    assert sum("ZeroDivisionError" in each.read_text() for each in scripts) == 1
