"""What a measuring job uploads, and what the publisher takes from it."""

import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from bot.core.compare.comparison import compare
from bot.core.settings import Settings
from bot.diff.git import GitRepository
from bot.formats.run_file import decode_run, encode_run, read_run
from bot.report.summary.causes import causes
from bot.report.summary.reproduce import script_name
from bot.tasks.measure_job import measure
from tests.github.driver import ONE_JOB, failing


def with_runs_changed(change):
    def tamper(files):
        runs = {name: decode_run(files[name], name) for name in files.keys() - {"manifest.json"}}
        return files | {name: encode_run(change(run)) for name, run in runs.items()}

    return tamper


@pytest.mark.parametrize(("written", "ran"), [("tests/models/", "tests/models"), ("./t", "t")])
def test_any_spelling_of_a_suite_is_covered_by_its_run(hub, written, ran):
    def as_measured(run):
        selection = replace(run.selection, suites=(ran,))
        return replace(run, selection=selection)

    hub.configure(f'suites = ["{written}"]\n' + ONE_JOB)
    hub.finish(number := hub.open_pull(), tamper=with_runs_changed(as_measured))
    hub.deliver()
    assert hub.check(number) == "success"


@pytest.mark.suite
def test_a_real_job_covers_a_suite_behind_a_link(hub, monkeypatch):
    test = (
        "import torch\n"
        "def test_it(test_runner):\n"
        "    test_runner.lower_and_run_model(torch.nn.Tanh(), (torch.ones(2),))\n"
    )
    hub.commit("main", {"real/test_it.py": test})
    hub.configure('suites = ["./linked/"]\nkeyword = "test_it"\n' + ONE_JOB)
    run = hub.latest_run(number := hub.open_pull(files={"README": "x"}))
    job = hub.plan(run)[0].job
    workspace = Path(job["GITHUB_WORKSPACE"])
    GitRepository(hub.folder, os.environ).git("clone", "-q", str(hub.git_dir), str(workspace))
    (workspace / "linked").symlink_to("real")
    monkeypatch.setenv("XDG_CACHE_HOME", str(hub.folder / "cache"))
    measure(job, 0, None, lambda *progress: None)
    files = {path.name: path.read_bytes() for path in job.folder.glob("upload/*.json")}
    assert decode_run(files["head-0-1.json"], "head").flags == ()
    hub.upload(run, "drpte-job-1-0-1", files)
    hub.end(run, "success")
    hub.deliver()
    assert hub.check(number) == "success", hub.summary()


def test_a_fork_does_not_choose_the_python_of_a_command(hub):
    with_python = with_runs_changed(lambda run: replace(run, flags=("--python", "tools/theirs")))
    hub.finish(number := hub.open_pull(), failing, tamper=with_python)
    report = hub.deliver().job.folder / f"report/pr-{number}/report.html"
    assert "drpte run" in hub.text(number)
    assert "tools/theirs" not in hub.text(number) + report.read_text()


def test_logs_are_not_read(hub):
    hub.finish(number := hub.open_pull(), tamper=lambda files: files | {"logs/0-1/a.json": b"["})
    hub.deliver()
    assert hub.check(number) == "success"


def test_the_comment_says_where_a_script_is_and_the_publisher_does_not_take_it(hub):
    hub.finish(first := hub.open_pull(), failing)
    folder = hub.deliver().job.folder / f"report/pr-{first}"
    assert "repro/" not in hub.text(first)
    runs = (read_run(folder / f"{side}.json") for side in ("base", "head"))
    cause = causes(compare(*runs, Settings()))[0]
    name = script_name(cause, cause.findings[0])
    listed = with_runs_changed(lambda run: replace(run, scripts=(name,)))

    def with_script(files):
        return listed(files) | {f"repro/{name}": b"print('from the fork')"}

    hub.finish(number := hub.open_pull(), failing, tamper=with_script)
    folder = hub.deliver().job.folder
    assert f"`python repro/{name}`" in hub.text(number)
    assert "-p 'drpte-job-*'`. They are the PR's code" in hub.text(number)
    assert not list(folder.rglob(name))
