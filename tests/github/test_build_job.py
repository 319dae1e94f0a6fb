"""A native PR on the stand-in: one job builds, and the shards share what it made."""

import json
import shutil
import subprocess
import tarfile
from functools import partial

from bot.formats.run_file import read_run
from bot.measure.env.build_archive import attach_packages, detach_packages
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
    packages = shutil.copytree(job.folder / "packages", tmp_path / "packages")
    with tarfile.open(artifact / "builds.tar") as archive:
        sent = " ".join(archive.getnames())
    assert "liba.so" in sent and "/executorch/__init__.py" in sent
    assert "/torch/__init__.py" not in sent
    for number in range(4):
        job, outputs = on_a_new_runner(number)
        shutil.copytree(tmp_path / outputs["built"], job.folder / "built")
        if number < 3:  # The last shard finds the cache gone, and builds the base for itself.
            shutil.copytree(packages, job.folder / "packages")
        assert (tmp_path / "compiled").read_text() == f"int a = 1;\n{code}"
        measure(job, number, None, lambda *_: None)
        head = read_run(job.folder / f"upload/head-0-{number + 1}.json")
        assert head.flows["xnnpack"].built
        assert "runtime/a.c:1: " in head.flows["xnnpack"].error
        assert "liba.so" not in head.binaries
    assert (tmp_path / "compiled").read_text() == f"int a = 1;\n{code}int a = 1;\n"


def test_only_a_push_that_changes_a_builds_inputs_makes_a_new_cache(hub):
    open_native_pr(hub, "int a = 2;")

    def key_after(files):
        hub.commit("main", files)
        job = hub.job_in(hub.push_event())
        subprocess.run(["git", "clone", "-q", hub.git_dir, job["GITHUB_WORKSPACE"]], check=True)
        return hub.step(job, fetch).outputs["cache-key"]

    edits = ["README.md", "exir/a.py", "runtime/a.c", "requirements.txt"]
    first, *later = (key_after({name: "a"}) for name in edits)
    assert later[0] == first and len({*later}) == 3


def test_packages_are_named_for_their_contents_and_come_back_whole(tmp_path):
    def detached(root, *texts):
        for number, text in enumerate(texts):
            site = root / f"{root.name}{number}/venv/lib/python3/site-packages"
            (site / "a-1.dist-info").mkdir(parents=True)
            (site / "a-1.dist-info/METADATA").write_text("Name: a")
            (site / "a.py").write_text(text)
            (site / "a-1.dist-info/RECORD").write_text("a.py,,\na-1.dist-info/RECORD,,")
            (site.parents[3] / "complete").touch()
        name = detach_packages(root, tmp_path / "packages")
        assert not list(root.rglob("a.py"))
        attach_packages(root, tmp_path / "packages")
        assert tuple(file.read_text() for file in sorted(root.rglob("a.py"))) == texts
        return name

    push = detached(tmp_path / "push", "x")
    assert push == detached(tmp_path / "pr", "x", "x") != detached(tmp_path / "bump", "x", "y")


def test_with_no_build_there_is_no_build_job(hub):
    assert hub.plan(hub.latest_run(hub.open_pull()))[0].outputs["builds"] == "[]"
