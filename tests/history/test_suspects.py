"""Which commits can be behind a finding, from what its case read and ran."""

from bot.core.settings import Settings
from bot.core.usage import Usage
from bot.history.bisect.suspects import Suspects
from bot.history.bisect.symptom import Symptom
from bot.history.commits import line_between
from tests.builders import HEAD_COMMIT, case, comparison, run, undelegated
from tests.history.apps import App

LOWER = "def used():\n    return {}\n\n\ndef unused():\n    return {}\n"


def test_only_commits_to_files_that_the_case_may_have_read_are_suspects(tmp_path):
    app = App.made(tmp_path)
    start = app.change("Start", {"lower.py": LOWER.format(0, 0), "other.py": "X = 0"})
    app.change("Docs", {"README.md": "add"})
    app.change("A module that is not imported", {"other.py": "X = 1"})
    app.change("A function that is not called", {"lower.py": LOWER.format(0, 1)})
    app.change("A comment", {"lower.py": LOWER.format("0  # why", 1)})
    app.change("A function that is called", {"lower.py": LOWER.format(1, 1)})
    app.change("Data that native code may read", {"table.txt": "1"})
    app.change("Reject Add", {"lower.py": LOWER.format(2, 1)})
    seen = {"usage": Usage(paths=("lower.py",), is_complete=True, outside={})}
    ends = comparison(run(case(seconds=1), **seen), run(undelegated(), commit=HEAD_COMMIT, **seen))
    line = line_between(app.repository, start, "main")
    weights = Suspects(app.repository, line, Symptom.worst(ends, Settings(), "", "")).weights
    assert weights == [0, 0, 0, 1, 1, 1, 1, 5]
