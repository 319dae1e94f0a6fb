"""The rules of docs/reuse.md, judged from the text of two commits and a record."""

import pytest
from msgspec.structs import replace

from bot.core.run import Selection
from bot.core.usage import IMPORTING, SMOKE, WHOLE_FILE
from bot.diff.change import change_between
from bot.measure.reuse.rules import plan_reuse
from tests.builders import case, run, usage
from tests.scratch import Scratch

PASS, TEST, USER = "exir/rewrite.py", "backends/test/suite/operators/test_a.py", "exir/user.py"
SOURCE = """
from exir.acts import Plain, Swish

def helper():
    "Helps."
    return 1

def at_import():
    return 2

class Rewriter:
    def __init__(self):
        self.count = 0

    def call(self, name):
        return getattr(self, f"_rewrite_{name}", None)
"""
FILES = {PASS: SOURCE, TEST: "def test_a(): pass\n", USER: "x = 1\n", "exir/idle.py": "y = 1\n"}
RAN = {
    (PASS, ""): [IMPORTING],
    (PASS, "at_import"): [IMPORTING],
    (PASS, "helper"): ["helped"],
    (PASS, "Rewriter.__init__"): ["made", "called"],
    (PASS, "Rewriter.call"): ["called"],
    (USER, ""): [IMPORTING],
}
EVERYTHING = None


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return Scratch.application(tmp_path_factory.mktemp("rules"), FILES)


def rerun(repo, files, suites=("operators",), base="main", ran=RAN):
    record = replace(usage(ran), paths=(PASS, TEST, USER), is_complete=True, outside={})
    cases = (replace(case(), test=name) for name in ("helped", "made", "called"))
    measured = run(*cases, selection=Selection(("xnnpack",), suites), usage=record)
    commits = map(repo.repository.commit, (base, repo.commit(files, parent=base)))
    reuse = plan_reuse(measured, change_between(*commits))
    return reuse and reuse.tests


def edited(old, new):
    assert old in SOURCE
    return {PASS: SOURCE.replace(old, new)}


NEW_METHOD = edited("    def call", "    def _rewrite_tanh(self): ...\n    def call")


@pytest.mark.parametrize(
    ("files", "tests"),
    [
        ({"exir/idle.py": "y = 2", "README.md": "Hi"}, set()),
        (edited("return 1", "return (1)  # why"), set()),
        (edited("Helps.", "Assists."), set()),
        ({TEST: "def test_a(): pass  # why\n"}, set()),
        (edited("return 1", "return 3"), {"helped"}),
        (NEW_METHOD, {"made", "called"}),
        (edited("return 2", "return 3"), EVERYTHING),
        (edited(", Swish", ""), EVERYTHING),
        (edited("def helper", "def more(): ...\ndef helper"), EVERYTHING),
        ({TEST: "def test_a(): assert 0\n"}, EVERYTHING),
        ({USER: None}, EVERYTHING),
    ],
)
def test_in_the_stock_suites(repo, files, tests):
    assert rerun(repo, files) == tests


def test_a_new_method_is_imported_though_no_test_uses_its_class(repo):
    ran = {block: tests for block, tests in RAN.items() if "Rewriter" not in block[1]}
    assert rerun(repo, NEW_METHOD, ran=ran) is EVERYTHING


@pytest.mark.parametrize("suites", [("checks",), ("checks", "operators")])
def test_a_teams_own_tests_outlast_no_change_to_a_file_that_they_read(repo, suites):
    for files in (edited("return 1", "return 1  # why"), NEW_METHOD, {"data/weights.bin": "1"}):
        assert rerun(repo, files, suites) is EVERYTHING
    assert rerun(repo, {"exir/idle.py": "y = 2", "README.md": "Hi"}, suites) == set()


def test_a_docstring_is_code_if_anything_in_use_reads_one(repo):
    base = repo.commit({USER: "def words(anything): return anything.__doc__\n"})
    assert rerun(repo, edited("Helps.", "Assists."), base=base) is EVERYTHING


def test_a_module_that_was_also_run_from_its_text_has_no_confined_edit(repo):
    ran = RAN | {(PASS, WHOLE_FILE): ["executed"]}
    assert rerun(repo, edited("return 1", "return 3"), ran=ran) is EVERYTHING


@pytest.mark.parametrize("other", ["of another flow", f"{SMOKE}::test_smoke[xnnpack]"])
def test_what_is_not_run_again_in_a_cold_worker_may_have_filled_a_cache(repo, other):
    ran = RAN | {(PASS, "helper"): ["helped", other]}
    assert rerun(repo, edited("return 1", "return 3"), ran=ran) is EVERYTHING


def test_a_new_unit_test_file_runs_though_the_base_never_looked_for_it(repo):
    new = "exir/tests/test_new.py"
    measured = run(selection=Selection(tests=(new,)), usage=replace(usage({}), is_complete=True))
    commits = map(repo.repository.commit, ("main", repo.commit({new: "def test_it(): pass"})))
    assert plan_reuse(measured, change_between(*commits)) is EVERYTHING


@pytest.mark.parametrize(
    "user",
    [
        "class Own(rewrite.Rewriter):\n    def __init__(self): pass",
        "from exir.rewrite import Rewriter as Base",
        "Base = rewrite.Rewriter\n",
    ],
)
def test_a_new_method_can_reach_a_subclass_that_runs_none_of_its_class(repo, user):
    assert rerun(repo, NEW_METHOD, base=repo.commit({USER: user})) is EVERYTHING


def test_a_body_that_parses_and_does_not_compile_breaks_every_importer(repo):
    assert rerun(repo, edited("return 1", "return dict(a=1, a=2)")) is EVERYTHING
