"""Chance, and files outside the commit, neither blame a PR nor excuse it."""

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite

TESTS = """
    import os, pathlib, signal
    import pytest, torch
    from shop import IS_PR

    OUTSIDE = pathlib.Path(os.environ["OUTSIDE"])

    def lower(test_runner, width=4):
        test_runner.lower_and_run_model(torch.nn.Linear(4, width), (torch.ones(2, 4),))

    def attempt(name):
        '''Counts from 1, on each side.'''
        with (OUTSIDE / f"{name}-{IS_PR}").open("a") as file:
            return file.write("x") and file.tell()
"""
FLAKES = """
    def test_killed_once_on_the_base(test_runner):
        if IS_PR:
            raise IndexError("always")
        if attempt("killed") == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        lower(test_runner)

    def test_the_same_error_once_on_the_base(test_runner):
        if IS_PR or attempt("same") == 1:
            raise IndexError("the same")
        lower(test_runner)

    def test_fails_in_a_rerun_of_the_base(test_runner):
        if IS_PR or attempt("late") == 2:
            raise IndexError("late")

    def test_flaky_on_both(test_runner):
        if attempt("both") in ((1, 2, 3) if IS_PR else (2,)):
            raise OSError("now and then")

    def test_another_flake_on_the_head(test_runner):
        if attempt("other") in ((1, 2) if IS_PR else (2,)):
            raise OSError("the PR's" if IS_PR else "the base's")

    for name in "abc" if not IS_PR else "ab":
        globals()[f"test_made_{name}"] = lambda test_runner: None
"""
CHECKPOINTS = """
    def test_missing_once(test_runner):
        lower(test_runner, int((OUTSIDE / "missing").read_text()) * (2 if IS_PR else 1))

    def test_replaced(test_runner):
        lower(test_runner, int((OUTSIDE / "replaced").read_text()))

    def test_always_crashes(test_runner):
        os.abort()

    def test_steady(test_runner):
        attempt("steady")

    def test_steady_too(test_runner):
        pass
"""


def application(home, tests):
    settings = 'flows = ["portable"]\nsuites = ["checks"]'
    files = {".github/drpte.toml": settings, "checks/test_it.py": TESTS + tests}
    app = Scratch.application(home, {**files, "shop.py": "IS_PR = False"})
    app.environ["OUTSIDE"] = str(home)
    return app


def test_a_flake_excuses_only_itself(tmp_path):
    app = application(tmp_path, FLAKES)
    result = app.drpte("run", "main", app.commit({"shop.py": "IS_PR = True"}))
    assert result.findings("flaky").keys() == {"test_flaky_on_both#0"}
    assert result.findings("new_failure").keys() == {
        "test_killed_once_on_the_base#0",
        "test_the_same_error_once_on_the_base#0",
        "test_fails_in_a_rerun_of_the_base#0",
        "test_another_flake_on_the_head#0",
    }
    assert result.findings("removed")["test_made_c#0"]["severity"] == "regressed"


def test_a_stored_run_stands_only_for_what_cannot_have_changed(tmp_path):
    app = application(tmp_path, CHECKPOINTS)
    head = app.commit({"shop.py": "IS_PR = True"})
    (tmp_path / "replaced").write_text("100")
    assert "test_missing_once#0" in app.drpte("run", "main", head).findings("broken_trunk")

    (tmp_path / "missing").write_text("1000")
    result = app.drpte("run", "main", head)
    assert result.findings("size_grew").keys() == {"test_missing_once#0"}
    assert result.findings("broken_trunk").keys() == {"test_always_crashes#0"}
    # A file that the stored Runs had looked for is there now, so neither of them stands.
    assert [(tmp_path / f"steady-{side}").read_text() for side in (False, True)] == ["xx", "xx"]

    (tmp_path / "replaced").write_text("5000")
    result = app.drpte("run", "main", app.commit({"shop.py": "IS_PR = False  # a comment"}))
    assert (result.status, result.report["verdict"]) == (0, "clean")
