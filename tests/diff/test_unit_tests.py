"""Which of ExecuTorch's own test files a diff calls for."""

import pytest

from bot.core.settings import Settings
from bot.diff.choice import split
from bot.diff.unit_tests import MOST_CHANGED_FILES, MOST_RELATED_FILES, MOST_RELATED_FUNCTIONS
from tests.diff.changes import EXECUTORCH, choice_for

PASS, TEST = "exir/passes/fold_pass.py", "def test_it(): pass\n"
CODE = "class Fold:\n  def call(self): return {}\n"
BASE = EXECUTORCH | {
    PASS: CODE.format(1),
    "exir/passes/__init__.py": "from .fold_pass import (\n  Fold,  # a comment\n)\n",
    "exir/tests/test_unrelated.py": f"import torch\n{TEST}",
}
EDIT = {PASS: CODE.format(2)}
IMPORTS = f"import executorch.exir.passes.fold_pass\n{TEST}"
LOADS = f"from executorch.exir import passes\n{TEST}"


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("test_a.py", IMPORTS, "imports"),
        ("a_test.py", f"from executorch.exir.passes import fold_pass as f\n{TEST}", "imports"),
        ("test_a.py", f"from executorch.exir.passes import Fold\n{TEST}", "uses `Fold` of"),
        ("test_a.py", f"import exir.passes.fold_pass\n{TEST}", "imports"),
        ("test_fold.py", LOADS, "is named for"),
        ("test_a.py", LOADS, "is the nearest that loads"),
    ],
)
def test_each_sign_of_testing_a_module(name, text, reason):
    choice = choice_for(EDIT, BASE | {f"exir/tests/{name}": text})
    assert choice.selection.tests == (f"exir/tests/{name}",)
    assert choice.reasons == {f"exir/tests/{name}": f"it {reason} `{PASS}`"}
    assert choice.why == f"Unit tests: `{name}`."


def test_a_comment_calls_for_nothing():
    base = BASE | {"exir/tests/test_a.py": IMPORTS}
    edits = {path: f"# Why.\n{base[path]}" for path in (PASS, "exir/tests/test_a.py")}
    assert choice_for(edits, base).selection.tests == ()


def test_the_prs_own_test_files_run_and_so_does_the_old_name_of_one():
    base = BASE | {"exir/tests/test_old.py": TEST, "exir/tests/test_kept.py": TEST}
    edits = {"old": None, "new": TEST, "kept": LOADS}
    choice = choice_for({f"exir/tests/test_{n}.py": text for n, text in edits.items()}, base)
    assert choice.reasons == {
        "exir/tests/test_old.py": "the PR deletes it",
        "exir/tests/test_new.py": "the PR adds it",
        "exir/tests/test_kept.py": "the PR changes it",
    }


@pytest.mark.parametrize("text", ["a = 2", None])
def test_a_helper_that_changes_or_goes_calls_for_its_users(text):
    helper, user = "exir/tests/test_pipeline.py", "exir/tests/test_a.py"
    base = BASE | {helper: "a = 1", user: f"from . import test_pipeline\n{TEST}"}
    assert choice_for({helper: text}, base).selection.tests == (user,)


def test_a_conftest_calls_for_a_test_below_it():
    choice = choice_for({"exir/tests/conftest.py": "a = 1"}, BASE)
    assert choice.selection.tests == ("exir/tests/test_unrelated.py",)


def test_an_example_calls_for_the_tests_beside_it():
    code, test = "examples/models/gemma/recipe.py", "examples/models/gemma/tests/test_recipe.py"
    base = BASE | {code: "a = 1", test: f"from ..recipe import a\n{TEST}"}
    assert choice_for({code: "a = 2"}, base).selection.tests == (test,)


def test_the_stock_suite_runs_as_flows_and_not_as_unit_tests():
    assert choice_for({"backends/test/suite/operators/test_a.py": TEST}).selection.tests == ()


def test_a_module_that_everything_imports_gets_its_closest_tests_and_the_rest_are_named():
    far = {f"devtools/tests/test_{n}.py": IMPORTS for n in range(20)}
    near = {"exir/tests/test_fold.py": LOADS, "exir/tests/test_z.py": IMPORTS}
    choice = choice_for(EDIT, BASE | far | near)
    assert choice.selection.tests == ("devtools/tests/test_0.py", *near)
    assert choice.left_out.keys() == far.keys() - {"devtools/tests/test_0.py"}
    assert "Left out 19 test files, since enough closer test files run: `test_1.py`" in choice.why


def test_every_module_gets_one_file_before_any_gets_two():
    modules = [f"m{n}" for n in range(MOST_RELATED_FILES)]
    text = "import executorch.exir.{}\n" + TEST
    tests = {f"exir/tests/test_{m}{end}.py": text.format(m) for m in modules for end in ("", "_b")}
    choice = choice_for({f"exir/{m}.py": "a = 1" for m in modules}, BASE | tests)
    assert choice.selection.tests == tuple(f"exir/tests/test_{m}.py" for m in modules)


def test_a_huge_file_and_a_sweeping_edit_are_bounded():
    huge = {"exir/tests/test_fold.py": IMPORTS + TEST * MOST_RELATED_FUNCTIONS}
    assert choice_for(EDIT, BASE | huge).left_out.keys() == huge.keys()
    sweep = choice_for({f"exir/tests/test_{n}.py": TEST for n in range(MOST_CHANGED_FILES + 2)})
    assert (len(sweep.selection.tests), len(sweep.left_out)) == (MOST_CHANGED_FILES, 2)


def test_a_vendors_tests_are_named_and_run_only_with_its_flow():
    edits = {"backends/nxp/tests/test_a.py": TEST}
    choice = choice_for(edits)
    assert choice.selection.tests == ()
    assert choice.why == "Left out 1 test file, since nxp needs NXP's eIQ Neutron SDK: `test_a.py`."
    assert choice_for(edits, flows=["nxp_int8"]).selection.tests == (*edits,)


def test_a_keyword_spares_the_files_that_it_cannot_match():
    edits = {"exir/tests/test_a.py": TEST, "exir/tests/test_b.py": "def test_conv(): pass"}
    choice = choice_for(edits, text='keyword = "Conv or linear"')
    assert choice.left_out == {"exir/tests/test_a.py": "-k matches nothing there"}
    assert choice_for(edits, text='keyword = "not conv"').selection.tests == (*edits,)


def test_each_backends_tests_run_apart_from_the_flows_and_from_each_other():
    paths = ["backends/arm/test/test_a.py", "exir/tests/test_a.py", "export/tests/test_a.py"]
    parts = split(choice_for(dict.fromkeys(paths, TEST)).selection, Settings(), ["xnnpack"])
    assert parts[0] == Settings().selection()
    assert [part.tests for part in parts[1:]] == [(paths[0],), (paths[1], paths[2])]


def test_a_rule_can_replace_them_or_hold_them_already():
    base = BASE | {"exir/tests/test_a.py": IMPORTS}
    assert choice_for(EDIT, base, "paths.exir.replace = true").selection.tests == ()
    whole = choice_for(EDIT, base, 'paths.exir.tests = ["exir/tests"]')
    assert whole.reasons == {"exir/tests": "the PR changes `exir`"}


def test_a_table_calls_for_the_tests_of_the_module_that_reads_it():
    base = BASE | {
        "exir/passes/ops.yaml": "a: 1",
        PASS: "TABLE = 'ops.yaml'",
        "exir/tests/test_a.py": IMPORTS,
    }
    assert choice_for({"exir/passes/ops.yaml": "a: 2"}, base).selection.tests == (
        "exir/tests/test_a.py",
    )
