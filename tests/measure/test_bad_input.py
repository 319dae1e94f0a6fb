"""Each mistake gets a short message, status 2, and no report."""

import subprocess
import sys

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite


def assert_refused(result, *words):
    assert result.status == 2, result.output
    assert all(word in result.output for word in words), result.output
    assert not list(result.out.iterdir())


@pytest.fixture
def app(tmp_path):
    return Scratch.application(tmp_path, {"test_it.py": "def test_it(test_runner): pass"})


def test_unknown_revision(app):
    assert_refused(app.drpte("run", "main", "mian"), "no commit 'mian'", "fetch")


def test_unknown_suite(app):
    assert_refused(app.drpte("run", "main", "main", "--suite", "operator"), "no suite 'operator'")


def test_not_a_repository(tmp_path):
    assert_refused(Scratch(tmp_path, tmp_path).drpte("run", "a", "b"), "not a git checkout")


def test_unknown_setting(app):
    app.commit({".github/drpte.toml": "flwos = []"})
    assert_refused(app.drpte("run", "main", "main"), "flwos", "drpte.toml")


def test_no_executorch_in_the_target(app, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    assert_refused(app.drpte("measure", "--python", tmp_path / "bare"), "has no executorch")
    assert_refused(app.drpte("measure", "--python", tmp_path / "none"), "not a working Python")


def test_stock_suites_do_not_pass_for_an_application(app):
    assert_refused(app.drpte("run", "main", "main"), "not ExecuTorch's repository", "--suite")


def test_bad_shard(app):
    assert_refused(app.drpte("measure", "--shard", "3/2"), "I/N")


def test_a_release_that_is_no_version(app):
    assert_refused(app.drpte("run", "main", "executorch==1.6.x"), "names no release")


def test_a_malformed_keyword(app):
    result = app.drpte("measure", "--suite", "test_it.py", "--flow", "portable", "-k", "a and")
    assert_refused(result, "not an expression")


def test_unknown_flow(app):
    result = app.drpte("measure", "--suite", "test_it.py", "--flow", "xnpack")
    assert_refused(result, "no flow 'xnpack'", "xnnpack")


def test_a_selection_that_matches_nothing(app):
    result = app.drpte("measure", "--suite", "test_it.py", "--flow", "portable", "-k", "nothing")
    assert_refused(result, "No test", "'nothing'")
