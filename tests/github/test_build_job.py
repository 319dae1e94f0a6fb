"""A native PR on the stand-in: one job builds, and the shards share what it made."""

import json
import shutil
import subprocess
from functools import partial
from pathlib import Path

from bot.formats.run_file import read_run
from bot.tasks.measure_job import build, measure
from bot.tasks.plan import fetch
from tests.github.driver import SETTINGS
from tests.measure.sides import write_wheel
from tests.programs import needs


def open_native_pr(hub, code):
    """Returns its run, which has four shards. Each compilation is noted in the file `compiled`."""
    for name in ("executorch", "torch", "pytest"):
        write_wheel(hub.folder / "wheels", name, "1.0")
    command = (
        f"cat runtime/a.c >> {hub.folder}/compiled; cc -shared runtime/a.c -o liba.so; "
        f"pip install --no-index -f {hub.folder}/wheels executorch torch pytest"
    )
    settings = f"build = '{command}'\nbinaries = ['*.so']\n[github]\nshard_minutes = 5\n"
    files = {"exir/a.py": "", "backends/b.py": "", "runtime/a.c": "int a = 1;\n"}
    hub.commit("main", files | {SETTINGS: settings})
    return hub.latest_run(hub.open_pull(files={"runtime/a.c": code}))


@needs("cc")
def test_four_shards_share_a_failed_build_too(hub, tmp_path, monkeypatch):
    """The build that succeeds runs under act."""
    code = "int a = ;"
    run = open_native_pr(hub, code)
    planning, plan = hub.plan(run)
    assert (len(plan.jobs), len(json.loads(planning.outputs["builds"]))) == (4, 1)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    temp = tmp_path / "runner"

    def on_a_new_runner(number, **options):
        """Every hosted runner has the same paths, and nothing of the last job."""
        shutil.rmtree(temp, ignore_errors=True)
        job = hub.job_in(run)
        job.variables["RUNNER_TEMP"] = str(temp)
        shutil.copytree(planning.job.folder / "plan", job.folder / "plan")
        subprocess.run(["git", "clone", "-q", hub.git_dir, job["GITHUB_WORKSPACE"]], check=True)
        return job, hub.step(job, partial(fetch, **options), number).outputs

    job, outputs = on_a_new_runner(0, to_build=True)
    build(job, 0, None, lambda *_: None)
    artifact = shutil.copytree(job.folder / "built", tmp_path / outputs["built"])
    assert outputs["cache-key"] == outputs["cache-prefix"] + plan.subject.merge_base
    for number in range(4):
        job, outputs = on_a_new_runner(number)
        shutil.copytree(tmp_path / outputs["built"], job.folder / "built")
        measure(job, number, None, lambda *_: None)
        head = read_run(job.folder / f"upload/head-0-{number + 1}.json")
        assert head.flows["xnnpack"].built
        assert "runtime/a.c:1: " in head.flows["xnnpack"].error
        assert "liba.so" not in head.binaries
    assert Path(artifact, "builds.tar").exists()
    assert (tmp_path / "compiled").read_text() == f"int a = 1;\n{code}"


def test_with_no_build_there_is_no_build_job(hub):
    assert hub.plan(hub.latest_run(hub.open_pull()))[0].outputs["builds"] == "[]"
