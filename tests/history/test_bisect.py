"""`drpte bisect` on real repositories."""

import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from bot.diff.change import change_between
from bot.history.commits import commits_along, line_between
from tests.history.apps import App
from tests.scratch import DRPTE

BROKEN = {"library.sh": "no_such_command\n"}
MENDED = {"library.sh": "true\n"}


@pytest.fixture
def app(tmp_path):
    return App.made(tmp_path)


def test_it_steps_over_a_broken_commit_and_leaves_the_working_tree_alone(app):
    good = app.head
    app.change("Native code", {"kernel.cpp": "int one() { return 1; }"})
    broken = app.change("Break the export", BROKEN)
    app.change("Mend the export", MENDED)
    notes = [app.change(f"Notes {n}", {"README.md": str(n)}) for n in range(8)]
    culprit = app.change("::error::[red]Grow `it`", weights=9000)
    app.change("Notes", {"README.md": "last"})
    (app.root / "library.sh").write_text("an edit in progress")
    before = app.git("status", "--porcelain"), app.git("reflog")

    answer = app.json("bisect", good, "main")

    assert (answer["result"], answer["commit"], answer["share"]) == ("found", culprit, 1)
    assert answer["finding"]["kind"] == "size_grew"
    tried = {trial["commit"]: trial["sighting"] for trial in answer["trials"]}
    assert tried.get(broken, "unknown") == "unknown"
    assert not tried.keys() & {*notes[:-1]}
    assert (app.git("status", "--porcelain"), app.git("reflog")) == before


def test_a_change_among_broken_commits_is_a_range(app):
    good = app.head
    left = [
        app.change("Break the export", BROKEN),
        app.change("::error::[red]Grow `it`", weights=9000),
        app.change("Mend the export", MENDED),
    ]
    done = app.call("bisect", good, "main")
    assert done.returncode == 3
    assert "It is one of these 3 commits" in done.stdout
    assert all(commit[:10] in done.stdout for commit in left)
    assert "broken in another way" in done.stdout
    assert ": :error::[red]Grow 'it'" in done.stdout


def test_growth_in_small_steps_blames_no_commit(app):
    good = app.change("Start", weights=100)
    for weights in (500, 900, 1300):
        app.change("Grow", weights=weights)
    done = app.call("bisect", good, "main")
    assert done.returncode == 3
    assert "No one commit is behind it" in done.stdout and "It made 33%" in done.stdout


def test_a_result_that_depends_on_chance_blames_no_commit(app, tmp_path):
    """The export fails on its second and third runs: at the bad end, and in the search."""
    count = tmp_path / "count"
    script = f"echo >> {count}\ncase $(wc -l < {count}) in 2|3) exit 1;; esac\n"
    good = app.change("Count", {"library.sh": script})
    app.change("One", {"a.txt": "1"})
    app.change("Two", {"a.txt": "2"})
    answer = app.json("bisect", good, "main", status=3)
    assert (answer["result"], answer["commit"]) == ("unconfirmed", None)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["main", "main~1"], "Name the older commit first"),
        (["main", "main"], "the same commit"),
        (["nothing", "main"], "has no commit 'nothing'"),
        (["main~1", "main", "--kind", "flaky"], "Choose from: "),
    ],
)
def test_bad_input_is_named(app, arguments, words):
    done = app.call("bisect", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_the_line_follows_first_parents_unless_the_start_is_on_a_branch(app):
    start = app.head
    app.git("checkout", "-qb", "side")
    side = [app.change("Side", {"a b\n.txt": str(n)}) for n in range(2)]
    app.git("checkout", "-q", "main")
    app.git("commit", "-qm", "Empty", "--allow-empty")
    empty = app.head
    app.git("merge", "-qm", "Merge", "side")
    line = line_between(app.repository, start, "main")
    assert [each.sha for each in line] == [start, empty, app.head]
    commits = [app.repository.commit(each.sha) for each in line]
    changes = map(change_between, commits, commits[1:])
    assert [[file.path for file in each.files] for each in changes] == [[], ["a b\n.txt"]]
    assert [e.sha for e in line_between(app.repository, side[0], "main")] == [*side, app.head]


def test_commits_that_are_made_from_their_parents_are_as_git_lists_them(app):
    app.git("checkout", "-qb", "side")
    (app.root / "folder").mkdir()
    start = app.change("Side", {"a b\n.txt": "1", "folder/file": "2"})
    app.git("checkout", "-q", "main")
    app.change("Trunk", {"trunk.txt": "3"})
    app.git("merge", "-qm", "Merge", "side")
    app.git("commit", "-qm", "Empty", "--allow-empty")
    app.git("rm", "-qr", "folder", "trunk.txt")
    app.change("A file in place of a folder", {"folder": "2"})
    line = line_between(app.repository, start, "main")
    listed = [app.repository.commit(each.sha) for each in line]
    made = list(commits_along(app.repository, line))
    assert [(each, each.entries) for each in made] == [(each, each.entries) for each in listed]


@pytest.mark.parametrize(
    ("breaks", "mends"),
    [({"files": BROKEN}, {"files": MENDED}), ({"weights": 9000}, {"weights": 4})],
)
def test_a_break_that_came_back_is_blamed_on_its_return(app, breaks, mends):
    good = app.head
    app.change("Break", **breaks)
    for number in range(3):
        app.change("Other work", {"data.bin": str(number)})
    app.change("Undo", **mends)
    live = app.change("Break again", **breaks)
    assert app.json("bisect", good, "main")["commit"] == live


def test_a_small_step_between_two_large_ones_is_not_creep(app):
    good = app.head
    steps = [app.change("Grow", weights=weights) for weights in (50_000, 50_200, 100_200)]
    assert app.json("bisect", good, "main")["commit"] == steps[2]


def test_a_merge_is_blamed_only_for_what_its_branch_brought(app):
    start = app.head
    app.git("checkout", "-qb", "side")
    side = app.change("Harmless", {"side.bin": "1"})
    app.git("checkout", "-q", "main")
    culprit = app.change("Grow", weights=9000)
    app.git("merge", "-qm", "Merge", "side")
    assert app.json("bisect", side, "main")["commit"] == culprit

    app.git("checkout", "-q", "side")
    app.git("merge", "-qm", "Bring it in", "--no-ff", culprit)
    text = " ".join(app.call("bisect", side, "side").stdout.split())
    assert f"The commit is {app.head[:10]} (Bring it in)" in text
    assert f"drpte bisect {start[:10]} {culprit[:10]}" in text


def test_it_cannot_tell_past_a_broken_end(app):
    good = app.head
    broken = app.change("Break the export", BROKEN)
    app.change("Mend and grow", MENDED, weights=9000)
    for ends, cure in (
        ((broken, "main"), "Move GOOD"),
        ((good, broken, "--kind", "size_grew"), "Move BAD"),
    ):
        answer = app.json("bisect", *ends, status=3)
        assert (answer["result"], cure in answer["notes"][0]) == ("cannot_tell", True)


def test_it_says_when_the_settings_are_not_each_commits_own(app):
    good, file = app.head, app.root / ".github/drpte.toml"
    changed = app.change("Tune", {file: f"{file.read_text()}\n# tuned\n"}, weights=9000)
    file.write_text(f"{file.read_text()}[thresholds]\nsize_bytes = 100000\n")
    done = app.call("bisect", good, "main")
    said = " ".join(done.stderr.split())
    assert (done.returncode, "is not committed" in said, changed[:10] in said) == (2, True, True)
    assert "is not committed" in app.json("history", f"{good}..main", "--measure")["caveats"][0]


@pytest.fixture
def widths(tmp_path):
    """The commit that names the test is not the one that breaks it."""
    test = "import library\n\ndef test_width():\n    assert library.WIDTH == 4\n"
    settings = 'suites = ["test_width.py"]\nreruns = 0'
    files = {".github/drpte.toml": settings, "test_width.py": test, "library.py": "WIDTH = 4\n"}
    app = App.application(tmp_path, files)
    good = app.head
    culprit = app.change("Tidy up", {"library.py": "WIDTH = 5\n"})
    favourite = app.change("Name the width", {"library.py": "WIDTH = 5\nNAME = 'five'\n"})
    app.change("Notes", {"README.md": "last"})
    return app, good, culprit, favourite


@pytest.mark.suite
def test_commits_that_were_measured_ahead_do_not_decide_the_answer(widths):
    app, good, culprit, favourite = widths

    done = app.call("bisect", good, "main", "--jobs", "2")

    assert f"measuring {culprit[:7]}, {favourite[:7]}: 2/2" in done.stderr
    assert f"The commit is {culprit[:10]}" in done.stdout


def kill_a_fork_of(process):
    """Waits until one is at work. Returns whether there was one."""
    parent = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.Error):
            for child in parent.children():
                if child.cmdline() == parent.cmdline() and child.children():
                    child.kill()
                    return True
        time.sleep(0.05)
    return False


@pytest.mark.suite
def test_a_commit_whose_process_was_killed_is_measured_again(widths):
    app, good, culprit, _ = widths
    command = [DRPTE, "bisect", good, "main", "--jobs", "2"]
    with subprocess.Popen(command, cwd=app.root, env=app.environ, stdout=subprocess.PIPE) as bisect:
        try:
            assert kill_a_fork_of(bisect)
            said, _ = bisect.communicate(timeout=600)
        finally:
            bisect.terminate()
    assert f"The commit is {culprit[:10]}" in said.decode()
