"""A temporary folder that fills, on a real and small file system."""

import subprocess

import pytest

from tests.scratch import Scratch, copying_application

pytestmark = pytest.mark.suite

# It deletes its file once that cannot grow, and its error does not say why.
FILL = "cat /dev/zero > $TMPDIR/big 2> /dev/null || { sleep 0.2; rm $TMPDIR/big; exit 1; }"
FILLING_TEST = f"""
    import subprocess

    def test_fills():
        subprocess.run({FILL!r}, shell=True, check=True)
"""


def with_small_tmp(app, options):
    folder = app.home / "tmp"
    folder.mkdir(exist_ok=True)
    mount = f'mount -t tmpfs -o {options} tmpfs "$TMPDIR" && exec "$@"'
    app.launcher = ("unshare", "-rm", "sh", "-c", mount, "sh")
    app.environ["TMPDIR"] = str(folder)
    if subprocess.run(["sh", "-c", '"$@" true', "sh", *app.launcher], env=app.environ).returncode:
        pytest.skip("a tmpfs cannot be mounted here")
    return app


def assert_stopped(app, result, words="The temporary folder"):
    last = result.output.splitlines()[-1]
    assert (result.status, last.startswith(f"drpte: {words}")) == (2, True), result.output
    assert not list(app.home.glob("cache/drpte/runs/*"))
    assert not (result.out / "report.json").exists()


@pytest.mark.parametrize("options", ["size=64k", "size=48m", "size=200m,nr_inodes=40"])
def test_a_side_that_does_not_fit(tmp_path, options):
    app = copying_application(tmp_path)
    app.commit({"README.md": "word " * 10**7})
    assert_stopped(app, with_small_tmp(app, options).drpte("run"))


def test_an_export_that_fills_it_for_a_moment(tmp_path):
    app = with_small_tmp(copying_application(tmp_path), "size=200m")
    export = f"if [ -e README.md ]; then {FILL}; fi; cp model.bin model.pte"
    base = app.commit({".github/drpte.toml": f"export = '{export}'"})
    app.commit({"NEWS.md": "words"}, parent=base)
    assert app.drpte("run", base, XDG_CACHE_HOME=str(tmp_path / "other")).status == 0
    app.commit({"README.md": "words"}, parent=base)
    assert_stopped(app, app.drpte("run", base))


def test_a_worker_that_fills_it_for_a_moment(tmp_path):
    app = with_small_tmp(Scratch.application(tmp_path, {"test_it.py": FILLING_TEST}), "size=200m")
    assert_stopped(app, app.drpte("measure", "main", "--suite=test_it.py", "--flow=portable"))


def test_an_export_that_meets_another_full_disk(tmp_path):
    app = copying_application(tmp_path)
    app.commit({".github/drpte.toml": "export = 'cp model.bin /dev/full'"})
    assert_stopped(app, app.drpte("run"), "A disk is full")
