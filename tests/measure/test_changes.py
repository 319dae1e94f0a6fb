"""The functions that a commit changes, read from real git."""

import pytest

from bot.diff.changes import changed_code, notes_on_new_flows, paths_with_effect, with_changes
from tests.builders import run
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


def commits(app, files):
    return app.repository.commit("main"), app.repository.commit(app.commit(files))


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("return 4", "return 5", ("Pass.call",)),
        ("size=5", "size=6", ("helper",)),
        ("def helper", "@cache\ndef helper", ("helper",)),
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
    found = changed_code(*commits(app, {"lib/a.py": SOURCE.replace(old, new)}))
    assert found == ({"lib/a.py": changed} if changed else {})


def test_other_files(app):
    harmless = {"lib/a.cpp": "int a = 1; // one\n", "lib/test_a.py": "x = 1", "README.md": "Hi"}
    assert changed_code(*commits(app, harmless)) == {}
    assert changed_code(*commits(app, {"lib/a.cpp": None})) == {"lib/a.cpp": ("",)}


def test_what_is_deleted_is_told_from_what_is_edited(app):
    source = SOURCE.replace("def helper", "def renamed").replace("return 4", "return 5")
    files = {"lib/a.py": source.replace("[1, 2]", "[1]"), "lib/a.cpp": None}
    head = with_changes(run(), *commits(app, files))
    assert head.changes["lib/a.py"] == ("", "Pass.call", "helper", "renamed")
    assert head.deleted == {"lib/a.py": ("helper",), "lib/a.cpp": ("",)}


def test_comments_and_docstrings_call_for_no_flow(app):
    reworded = "# A note\n" + SOURCE.replace("words.", "other words.")
    harmless = {"lib/a.py": reworded, "lib/a.cpp": "int a = 1; // one\n"}
    assert paths_with_effect(*commits(app, harmless)) == set()
    real = {"lib/a.py": "import sys" + SOURCE, "lib/a.cpp": None, "lib/__init__.py": "", "a.md": ""}
    assert paths_with_effect(*commits(app, real)) == set(real)


def test_an_import_counts_only_if_nothing_else_changed(app):
    files = {"lib/a.py": "import sys" + SOURCE, "lib/b.py": "def new(): ..."}
    assert changed_code(*commits(app, files)) == {"lib/b.py": ("new",)}


def test_a_new_flow_is_named(app):
    [note] = notes_on_new_flows(*commits(app, {FLOWS: "OLD_FLOW = make(1)\nNEW_FLOW = make()\n"}))
    assert "adds the flow `NEW_FLOW`" in note
