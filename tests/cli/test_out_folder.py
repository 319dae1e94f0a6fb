"""A run replaces only its own files, and shares its folder with no other run."""

import subprocess

import pytest

from bot.formats.own_files import OUTPUT_STARTS
from bot.tasks.outputs import KEPT_FOLDERS, out_folder, write_outputs
from tests.builders import case, comparison, failed
from tests.scratch import DRPTE, copying_application


def drpte(app, *arguments):
    command = [DRPTE, *arguments]
    return subprocess.run(command, cwd=app.root, env=app.environ, capture_output=True, text=True)


@pytest.mark.parametrize("name", [*OUTPUT_STARTS, "logs/head.log"])
def test_a_users_file_is_kept(tmp_path, name):
    app = copying_application(tmp_path)
    (app.root / name).parent.mkdir(exist_ok=True)
    (app.root / name).write_text('{"schema": 1}')
    result = drpte(app, "run", "main", "main", "--out", ".")
    assert (result.returncode, "drpte did not write it" in result.stderr) == (2, True)
    assert (app.root / name).read_text() == '{"schema": 1}'


def test_measure_keeps_a_users_file(tmp_path):
    app = copying_application(tmp_path)
    result = drpte(app, "measure", "main", "-o", "model.bin")
    assert (result.returncode, app.git("status", "--porcelain")) == (2, "")


@pytest.mark.suite
def test_measure_replaces_an_empty_file_and_its_own(tmp_path):
    app = copying_application(tmp_path)
    (app.root / "run.json").touch()
    assert [drpte(app, "measure", "main", "-o", "run.json").returncode for _ in "12"] == [0, 0]


@pytest.mark.parametrize("head", [[case()], [failed()], [case(size=2049)], []])
def test_an_earlier_runs_files_make_way(tmp_path, head):
    with out_folder(tmp_path, tmp_path):
        write_outputs(comparison([case()], head), tmp_path)
        (tmp_path / "logs/head.log").write_text("old")
    (tmp_path / "logs/notes.txt").write_text("the user's")
    with out_folder(tmp_path, tmp_path):
        assert {path.name for path in tmp_path.rglob("*")} == {"logs", ".drpte", "notes.txt"}


def test_two_runs_cannot_share_a_folder(tmp_path):
    app = copying_application(tmp_path)
    with out_folder(tmp_path / "out", tmp_path):
        result = drpte(app, "run", "main", "main", "--out", "../out")
    assert (result.returncode, "Another drpte" in result.stderr) == (2, True)


def test_each_run_has_a_default_folder_and_only_old_idle_ones_go(tmp_path):
    with out_folder(None, tmp_path) as busy:
        made = []
        for _ in range(KEPT_FOLDERS + 3):
            with out_folder(None, tmp_path) as folder:
                made.append(folder)
        assert set(busy.parent.iterdir()) == {busy, *made[3:]}


@pytest.mark.suite
def test_output_folders_are_no_edits(tmp_path):
    app = copying_application(tmp_path)
    with out_folder(app.root / "older", tmp_path) as older:
        (older / "logs/head.log").write_text("old")
    for out in (".", "first", "first"):
        result = drpte(app, "run", "--out", out)
        assert (result.returncode, result.stdout.count("As of commit")) == (0, 1), result.stderr
