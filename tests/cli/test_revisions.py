"""Which two things `drpte run` compares."""

import pytest

from bot.core.errors import InputError
from bot.measure.commits.revisions import EDITS_LEFT_OUT, choose_pair
from bot.system.host import Host
from tests.scratch import Scratch, copying_application, tiny_program


@pytest.fixture
def app(tmp_path):
    return Scratch.application(tmp_path, {"a.py": "1", "b.py": "1", ".gitignore": "*.log"})


def choose(app, base=None, head=None, exact=False):
    host = Host(app.root, app.root / "cache", app.environ)
    return choose_pair(base, head, host, exact=exact)


def files_of(app, revision):
    commit = app.repository.commit(revision.name)
    return {path: text.decode() for path, text in commit.read(list(commit.entries))}


def diverge(app):
    """Returns the commit at which `topic`, which is checked out, left `main`."""
    start = app.git("rev-parse", "main")
    app.git("branch", "-f", "main", app.commit({"a.py": "main"}))
    app.git("checkout", "-qb", "topic", app.commit({"b.py": "topic"}, parent=start))
    return start


def test_the_working_tree_holds_every_edit_and_is_left_as_it_was(app):
    (app.root / "staged.py").write_text("staged")
    app.git("add", "staged.py")
    (app.root / "b.py").unlink()
    for name in ("a.py", "new *.py", "ignored.log"):
        (app.root / name).write_text("2")

    def state():
        files = (path for path in app.root.rglob("*") if "objects" not in path.parts)
        return {path: path.read_bytes() for path in files if path.is_file()}

    before = state()
    base, head = choose(app)
    assert state() == before
    assert (base.name, head.label) == (app.git("rev-parse", "main"), "working tree")
    expected = {".gitignore": "*.log", "a.py": "2", "new *.py": "2", "staged.py": "staged"}
    assert files_of(app, head) == expected


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_measured(app, mark):
    app.git("update-index", mark, "a.py")
    (app.root / "a.py").write_text("2")
    assert files_of(app, choose(app)[1])["a.py"] == "2"


def test_files_outside_a_sparse_checkout_are_not_deleted(app):
    app.commit({"far/c.py": "1"}, parent=None)
    app.git("sparse-checkout", "set", "--sparse-index", "near")
    assert choose(app)[1].name == app.git("rev-parse", "HEAD")


def test_an_edit_inside_a_submodule_is_measured(app):
    Scratch.application(app.root, {"inner.py": "1"})
    app.commit(parent=None)
    (app.root / "app/inner.py").write_text("2")
    inner = app.repository.commit(choose(app)[1].name).submodules()["app"]
    assert dict(inner.read(["inner.py"])) == {"inner.py": b"2"}


def test_an_unchanged_tree_is_head(app):
    (app.root / "cache").mkdir()
    (app.root / "cache/durations.json").write_text("{}")
    base, head = choose(app)
    assert (head.name, head.label) == (app.git("rev-parse", "HEAD"), "")
    assert "no change was measured" in base.notes[-1]


def test_a_named_head_says_that_edits_were_left_out(app):
    assert choose(app, "main", "HEAD")[1].notes == ()
    (app.root / "new.py").write_text("2")
    assert choose(app, "main", "HEAD")[1].notes == (EDITS_LEFT_OUT,)


def test_branches_that_diverged_meet_at_their_merge_base(app):
    start = diverge(app)
    for base, _ in (choose(app), choose(app, "main", "topic")):
        assert base.name == start
        assert f"merge base, `{start[:7]}`" in base.notes[0]
    assert choose(app, "main", "topic", exact=True)[0].name == app.git("rev-parse", "main")


def test_an_older_head_is_taken_as_named_but_a_stale_working_tree_is_not(app):
    start = diverge(app)
    assert choose(app, "main", start)[0].name == app.git("rev-parse", "main")
    app.git("checkout", "-q", start)
    assert choose(app)[0].name == start


def test_the_default_branch_is_the_remotes_even_if_the_local_one_is_stale(app):
    app.git("branch", "trunk")
    newer = app.commit({"a.py": "2"})
    app.git("update-ref", "refs/remotes/origin/trunk", newer)
    app.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    app.commit({"b.py": "2"}, parent=newer)
    assert choose(app)[0].name == newer


def test_no_default_branch(app):
    app.git("branch", "-m", "other")
    with pytest.raises(InputError, match="Name the base"):
        choose(app)


def test_no_merge_base(app, tmp_path):
    diverge(app)
    app.git("clone", "-q", "--depth=1", "--no-single-branch", app.root.as_uri(), "../shallow")
    with pytest.raises(InputError, match=r"--unshallow.*--exact"):
        choose(Scratch(tmp_path / "shallow", tmp_path), "origin/main", "topic")
    app.git("checkout", "-q", "--orphan", "apart")
    app.commit(parent=None)
    with pytest.raises(InputError, match=r"unrelated.*--exact"):
        choose(app, "main", "apart")


@pytest.mark.suite
def test_an_uncommitted_regression_is_found(tmp_path):
    app = copying_application(tmp_path)
    (app.root / "model.bin").write_bytes(tiny_program(9000))
    result = app.drpte("run")
    assert (result.status, result.report["head"]["commit"]) == (1, "")
    assert "working tree" in result.comment
    result = app.drpte("run", "main", "HEAD")
    assert (result.status, result.run("head").notes) == (0, (EDITS_LEFT_OUT,))


@pytest.mark.suite
def test_what_main_did_since_is_not_blamed_on_the_branch(tmp_path):
    app = copying_application(tmp_path)
    (app.root / "model.bin").write_bytes(tiny_program(9000))
    docs = app.commit({"README": "x"}, parent=app.commit(parent=None))
    app.git("checkout", "-q", "main")
    (app.root / "model.bin").write_bytes(tiny_program())
    app.commit(parent=None)
    assert app.drpte("run", "main", docs).report["verdict"] == "clean"
    result = app.drpte("run", "main", docs, "--exact")
    assert (result.status, result.run("head").flags) == (1, ("--exact",))
