"""Closed pipes, full disks and other shortages."""

import os
import resource
import subprocess
import sys

import pytest

from tests.formats.reports import SAMPLES
from tests.scratch import DRPTE, copying_application, tiny_program

BASE, HEAD = SAMPLES / "base.csv", SAMPLES / "head.csv"
FORMATS = ["text", "markdown", "json", "tsv", "html"]
COMMANDS = [
    *(["compare", BASE, BASE, "--format", each] for each in FORMATS),
    ["inspect", "model.pte"],
    ["inspect", "model.pte", "--format", "json"],
    ["--help"],
]


@pytest.fixture
def drpte(tmp_path):
    (tmp_path / "model.pte").write_bytes(tiny_program())

    def run(*arguments, **options):
        options = {"stderr": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path} | options
        return subprocess.run([DRPTE, *arguments], text=True, **options)

    return run


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def limit(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


def assert_one_line(result, words):
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert words in result.stderr


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: f"{command[0]} {command[-1]}")
def test_output_that_is_cut_short_is_an_error_unless_its_reader_left(
    drpte, tmp_path, closed_pipe, command
):
    environ = {**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    with (tmp_path / "out").open("w") as file:
        full = limit(resource.RLIMIT_FSIZE, 40)
        result = drpte(*command, stdout=file, env=environ, preexec_fn=full)
    assert_one_line(result, "Cannot write to standard output")
    result = drpte(*command, stdout=closed_pipe)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(("head", "status"), [(HEAD, 1), ("absent.csv", 2)])
def test_the_status_outlives_both_streams(drpte, closed_pipe, head, status):
    assert drpte("compare", BASE, head, stdout=closed_pipe, stderr=closed_pipe).returncode == status


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_too_little_memory(drpte, tmp_path):
    (tmp_path / "run.json").write_text("{")
    os.truncate(tmp_path / "run.json", 2**29)
    result = drpte("compare", "run.json", BASE, preexec_fn=limit(resource.RLIMIT_DATA, 2**28))
    assert_one_line(result, "Out of memory")


@pytest.mark.suite
def test_a_cache_that_cannot_be_written(drpte, tmp_path):
    app = copying_application(tmp_path)
    app.environ["XDG_CACHE_HOME"] = str(tmp_path / "model.pte")  # which stops root too
    assert_one_line(drpte("run", cwd=app.root, env=app.environ), "XDG_CACHE_HOME")
    assert [app.drpte("run").status, app.drpte("measure", "main").status] == [0, 0]
    app.commit({".github/drpte.toml": 'export = "true"\nbuild = "true"'})
    result = app.drpte("run")
    assert (result.status, "XDG_CACHE_HOME" in result.output) == (2, True), result.output


def test_verbose_logs_git_commands(drpte, tmp_path):
    app = copying_application(tmp_path)
    assert_one_line(drpte("run", "mian", cwd=app.root), "no commit")
    for command in (["run", "mian", "--verbose"], ["--verbose", "run", "mian"]):
        assert "bot.diff.git: git -C" in drpte(*command, cwd=app.root).stderr


# Presses Ctrl-C just as a module's own code first calls back into Python, or as it is looked up.
CTRL_C = """
import os, signal, sys

def press():
    sys.setprofile(None)
    os.kill(os.getpid(), signal.SIGINT)

def on_import(event, arguments):
    if event == "import" and arguments[0] == MODULE and not armed:
        armed.append(True)
        sys.setprofile(on_call) if MODULE == "lief._lief" else press()

def on_call(frame, event, argument):
    if event == "c_call" and argument.__name__ in ("create_dynamic", "exec_dynamic"):
        armed.append(True)
    elif event == "call" and len(armed) > 1 and frame.f_globals["__name__"] == "enum":
        press()

MODULE, armed = sys.argv.pop(1), []
sys.addaudithook(on_import)
from bot.cli.main import main
main()
"""


@pytest.mark.parametrize("module", ["lief._lief", "click"])
def test_ctrl_c_during_an_import_is_a_clean_stop(tmp_path, module):
    files = [os.path.realpath(sys.executable), *(f"/bin/{name}" for name in ("sh", "ls", "cp"))]
    command = [sys.executable, "-c", CTRL_C, module, "inspect", *files]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (130, "")
