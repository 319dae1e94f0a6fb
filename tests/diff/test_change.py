"""The functions that a commit changes, read from real git."""

import sys
from pathlib import Path

import pytest

from bot.core.compare.comparison import compare
from bot.core.settings import Settings
from bot.diff.change import change_between
from bot.report.text.comment import render_comment
from tests.builders import case, comparison, run
from tests.scratch import Scratch

SOURCE = '''
import os

TABLE = [1, 2]

class Pass(Base):
    """Words."""
    limit = 3

    def call(self, graph):
        """More words."""
        def inner():
            return 4
        return inner()

    @property
    def mode(self):
        return self._mode

    @mode.setter
    def mode(self, value):
        self._mode = value

def helper(size=5):
    return size

if os.name:
    def guarded():
        return 7
'''
FLOWS = "backends/test/suite/flows/arm.py"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    files = {"lib/a.py": SOURCE, "lib/a.cpp": "int a = 1;\n", FLOWS: "OLD_FLOW = make()\n"}
    return Scratch.application(tmp_path_factory.mktemp("changes"), files)


def change(app, files, base="main"):
    return change_between(*map(app.repository.commit, (base, app.commit(files, parent=base))))


def recorded(app, files, base="main"):
    return change(app, files, base).recorded_in(run(case()), Path(sys.executable))


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("return 4", "return 5", ("Pass.call",)),
        ("size=5", "size=6", ("helper",)),
        ("def helper", "@cache\ndef helper", ("helper",)),
        ("def helper", "async def helper", ("helper",)),
        ("size=5):", "size=5) -> int:", ("helper",)),
        ("size=5", "size: int = 5", ("helper",)),
        ("def helper", "def renamed", ("helper", "renamed")),
        ("[1, 2]", "[1]", ("",)),
        ("limit = 3", "limit = 4", ("",)),
        ("Pass(Base)", "Pass(Other)", ("",)),
        ("import os", "import sys", ("",)),
        ("import os", "import os, sys\ndef new(): ...", ("new",)),
        ("return size", "return (", ("",)),
        ("return 7", "return 8", ("guarded",)),
        ("if os.name", "if os.sep", ("",)),
        ("= value", "= None", ("Pass.mode#2",)),
        ("TABLE =", "class New(Base):\n    def run(self): ...\nTABLE =", ("New.run",)),
        ("words.", "other words.", None),
        ("return size", "return (size)  # as it is", None),
    ],
)
def test_python(app, old, new, changed):
    found = recorded(app, {"lib/a.py": SOURCE.replace(old, new)}).changes
    assert found == ({"lib/a.py": changed} if changed else {})


def test_other_files(app):
    harmless = {"lib/a.cpp": "int a = 1; // one\n", "lib/test_a.py": "x = 1", "README.md": "Hi"}
    assert recorded(app, harmless).changes == {}
    assert recorded(app, {"lib/a.cpp": None}).changes == {"lib/a.cpp": ("",)}


def test_what_is_deleted_is_told_from_what_is_edited(app):
    source = SOURCE.replace("def helper", "def renamed").replace("return 4", "return 5")
    files = {"lib/a.py": source.replace("[1, 2]", "[1]"), "lib/a.cpp": None}
    head = recorded(app, files)
    assert head.changes["lib/a.py"] == ("", "Pass.call", "helper", "renamed")
    assert head.deleted == {"lib/a.py": ("helper",), "lib/a.cpp": ("",)}


def test_comments_and_docstrings_call_for_no_flow(app):
    reworded = "# A note\n" + SOURCE.replace("words.", "other words.")
    harmless = {"lib/a.py": reworded, "lib/a.cpp": "int a = 1; // one\n"}
    assert change(app, harmless).paths_with_effect == set()
    real = {"lib/a.py": "import sys" + SOURCE, "lib/a.cpp": None, "lib/__init__.py": "", "a.md": ""}
    assert change(app, real).paths_with_effect == set(real)


def test_an_import_counts_only_if_nothing_else_changed(app):
    files = {"lib/a.py": "import sys" + SOURCE, "lib/b.py": "def new(): ..."}
    assert recorded(app, files).changes == {"lib/b.py": ("new",)}


def test_a_new_flow_is_named(app):
    [note] = recorded(app, {FLOWS: "OLD_FLOW = make(1)\nNEW_FLOW = make()\n"}).notes
    assert "adds the flow `NEW_FLOW`" in note


def test_the_changed_lines_of_both_sides(app):
    [file] = change(app, {"lib/a.py": SOURCE.replace("[1, 2]", "[1]\nMORE = 1")}).files
    assert file.lines == ({4: b"TABLE = [1, 2]"}, {4: b"TABLE = [1]", 5: b"MORE = 1"})


@pytest.mark.parametrize("text", ["def f(:", "return 1", "def f():\n    nonlocal x", "x = 1\0"])
@pytest.mark.parametrize("path", ["lib/a.py", "backends/mlx/new.py", "tests/test_new.py"])
def test_python_that_does_not_compile_is_a_regression_though_nothing_imports_it(app, path, text):
    result = comparison([case()], recorded(app, {path: text}))
    [finding] = result.report.findings
    assert (finding.kind, finding.case, result.report.verdict) == (
        "syntax_error",
        path,
        "regressed",
    )
    assert "1 Syntax Error" in render_comment(result) and path in render_comment(result)


def test_what_never_compiled_is_no_news(app):
    base = app.commit({"old.py": "print 1", "moved.py": "print 2"})
    files = {"old.py": "print 3", "moved.py": None, "elsewhere.py": "print 2"}
    assert recorded(app, files, base).syntax_errors == {}


def test_a_file_that_is_not_meant_to_compile_can_be_excused(app):
    head = recorded(app, {"templates/a.py": "{% if a %}", "deep.py": "x = 1" + " + 1" * 20_000})
    report = compare(run(case()), head, Settings(unstable=("templates/*",))).report
    assert {f.case: f.severity for f in report.findings}["templates/a.py"] == "changed"
    assert ", in Python 3." in head.syntax_errors["templates/a.py"]


def test_an_example_is_product_code_where_product_code_imports_it(app):
    examples = ["examples/llama/export.py", "examples/shared/io.py", "examples/demo/run.py"]
    files = dict.fromkeys([*examples, "lib/benchmarks/speed.py", "lib/bench_add.py"], "A = 1")
    files["lib/llm.py"] = "def export():\n    from executorch.examples.llama.export import A"
    files["examples/llama/model.py"] = "from examples import shared"
    files["lib/tests/test_demo.py"] = "import examples.demo.run"
    base = app.commit(files, parent="main")
    edits = dict.fromkeys([*examples, "lib/benchmarks/speed.py", "lib/bench_add.py"], "A = 2")
    assert list(recorded(app, edits, base).changes) == examples[:2]
