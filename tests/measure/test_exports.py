"""A team's own export command, and the `build` command that gives a commit its environment."""

import os
import subprocess
import sys
import sysconfig
from functools import partial
from pathlib import Path

import pytest

from tests.scratch import Scratch

pytestmark = pytest.mark.suite

EXPORT = """
    import pathlib, torch
    from executorch.exir import to_edge
    from shape import WIDTH

    program = torch.export.export(torch.nn.Linear(4, WIDTH), (torch.ones(1, 4),))
    pathlib.Path("out").mkdir()
    pathlib.Path("out/net.pte").write_bytes(to_edge(program).to_executorch().buffer)
"""
SETTINGS = """
    export = "python export.py"
    budgets = {"out/net.pte" = "10 KiB"}
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    files = {".github/drpte.toml": SETTINGS, "export.py": EXPORT, "old.pte": "x"}
    files["lib/shape.py"] = "WIDTH = 4"
    app = Scratch.application(tmp_path_factory.mktemp("export"), files)
    app.environ["PYTHONPATH"] = str(app.root / "lib")  # which must come to mean each commit's
    return app


def test_exported_files_feed_sizes_and_budgets(app):
    result = app.drpte("run", "main", app.commit({"lib/shape.py": "WIDTH = 1000"}))
    assert result.status == 1
    assert result.findings("size_grew").keys() == {"out/net.pte#0"}
    assert result.findings("over_budget").keys() == {"out/net.pte#0"}
    assert "assert size <= 10240" in result.script("over_budget")
    assert not (app.root / "out").exists()


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("raise SystemExit('no weights')", "no weights"),
        ("pass", "wrote no .pte"),
        ("open('net.pte', 'w').write('junk')", "net.pte"),
    ],
)
def test_an_export_that_ships_nothing_is_a_failure(app, script, words):
    result = app.drpte("run", "main", app.commit({"export.py": script}))
    assert result.status == 1
    assert words in result.cases("head")["export command#0"].error
    # The working tree is at the head. This script is not tried as it is written, so it is here.
    command = [sys.executable, "-c", result.script("new_failure")]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    run = partial(subprocess.run, command, cwd=app.root, env={**app.environ, "PATH": path})
    if script == "pass":
        assert run().returncode == 1
        app.git("checkout", "-q", "main")
        assert run().returncode == 0
        app.git("clean", "-qfdx")


@pytest.mark.parametrize(
    ("script", "error", "location"),
    [
        ("\ndef (", "SyntaxError: invalid syntax", "export.py:2"),
        ("import json\njson.loads('')", "json.decoder.JSONDecodeError", "export.py:2"),
        (
            "try: {}['x']\nexcept KeyError as e: raise OSError from e",
            "KeyError: 'x'",
            "export.py:1",
        ),
        ("try: {}['x']\nexcept KeyError: raise OSError('y')", "OSError: y", "export.py:2"),
        ("import ctypes\nctypes.string_at(0)", "the process crashed", "export.py:2"),
        ("import time\ntime.sleep(60)", "no result after 2 s", "export.py:2"),
    ],
)
def test_a_failed_export_names_its_exception_and_line(tmp_path, script, error, location):
    settings = 'export = "python export.py"\ntimeout = 2'
    app = Scratch.application(tmp_path, {".github/drpte.toml": settings, "export.py": script})
    case = app.drpte("measure", "main").cases("head")["export command#0"]
    assert case.error.startswith(error)
    assert case.diagnosis.location == location


def test_no_file_holds_a_secret_that_an_export_or_build_printed(tmp_path):
    secret = "Zq8kW3vN5xT7bR2mY6cJ4hL9"
    fails = '"set -x; test -z $HF_TOKEN"'
    app = Scratch.application(tmp_path, {".github/drpte.toml": f"export = {fails}"})
    with_build = app.commit({".github/drpte.toml": f"export = {fails}\nbuild = {fails}"})
    for commit in (with_build, "main"):
        app.git("checkout", "-q", commit)
        result = app.drpte("run", commit, commit, HF_TOKEN=secret)
        assert "test -z ***" in (result.out / "head.json").read_text()
        assert secret not in result.output
    files = (file for file in tmp_path.rglob("*") if file.is_file())
    assert not [file for file in files if secret.encode() in file.read_bytes()]


def test_native_changes_are_built_once_for_each_side(executorch, tmp_path):
    # Stands in for an hour of compiling: the new environment sees this one's packages.
    script = f"""
        cat runtime/core/answer.cpp >> {tmp_path}/builds
        test "$(basename "$PWD")" = executorch
        grep -qv broken runtime/core/answer.cpp
        cd "$VIRTUAL_ENV"/lib/python*/site-packages
        echo {sysconfig.get_path("purelib")} > packages.pth
    """
    files = {".github/drpte.toml": 'build = "sh -e build.sh"', "build.sh": script}
    base = executorch.commit({**files, "runtime/core/answer.cpp": "base\n"})
    head = executorch.commit({"runtime/core/answer.cpp": "head\n"}, parent=base)
    broken = executorch.commit({"runtime/core/answer.cpp": "broken\n"}, parent=base)
    selection = ["--flow", "portable", "-k", "test_relu_dtype"]

    result = executorch.drpte("run", base, head, *selection)
    assert (result.report["verdict"], result.report["gaps"]) == ("clean", [])
    assert all(result.run(side).flows["portable"].built for side in ("base", "head"))

    result = executorch.drpte("run", base, broken, *selection)
    assert result.findings("new_failure").keys() == {"flow:portable"}
    assert (tmp_path / "builds").read_text().split() == ["base", "head", "broken"]

    result = executorch.drpte("run", broken, head, "--exact", *selection)
    assert (result.status, result.report["gaps"][0]["kind"]) == (3, "no_base_result")
