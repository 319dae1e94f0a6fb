"""What an application's job needs: Git LFS, submodules, secrets, its Python and a cache."""

import hashlib
import os
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from bot.core.errors import InputError
from bot.diff.git import GitRepository
from bot.formats.run_file import read_run
from bot.tasks.measure_job import build, measure
from bot.tasks.plan import fetch
from tests.github.driver import ONE_JOB, SETTINGS
from tests.github.standin.commits import Commits, Gitlink
from tests.github.standin.server import READ_TOKEN
from tests.github.standin.world import NAME
from tests.measure.sides import write_wheel
from tests.programs import needs

ATTRIBUTES = {".gitattributes": "*.bin filter=lfs -text\n"}


def large_file(hub, content):
    digest = hashlib.sha256(content).hexdigest()
    hub.large_files[digest] = content
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(content)}\n"


def fetched(hub, run):
    """As actions/checkout leaves it: one commit, pointers for large files, and no credentials."""
    job = hub.job_in(run)
    plain = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    job, workspace = replace(job, variables={**job.variables, **plain}), job["GITHUB_WORKSPACE"]
    branch = f"--branch={run['head_branch']}"
    clone = ["git", "clone", "-q", "--depth=1", branch, hub.git_dir.as_uri(), workspace]
    subprocess.run(clone, check=True, env=plain)
    checkout = GitRepository(Path(workspace), plain)
    checkout.git("remote", "set-url", "origin", f"{hub.url}/{NAME}")
    hub.is_private = True
    return hub.step(job, fetch), checkout


def files_of(checkout, commit, folder):
    checkout.commit(commit).check_out(folder)
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*.bin")}


@needs("git-lfs")
def test_each_side_gets_its_large_files_and_submodules(hub, tmp_path):
    library = Commits(tmp_path / "example/library.git")
    old, new = (
        library.commit("main", ATTRIBUTES | {"inner.bin": large_file(hub, content)})
        for content in (b"old inner", b"new inner")
    )

    def side(words, commit, url):
        modules = f'[submodule "a.b"]\npath = vendor/lib\nurl = {url}\n'
        files = {"weights.bin": large_file(hub, words), ".gitmodules": modules}
        return ATTRIBUTES | files | {"vendor/lib": Gitlink(commit)}

    base = hub.commit("main", side(b"old weights", old, "../library.git"))
    number = hub.open_pull(files=side(b"new weights", new, "git@127.0.0.1:example/library.git"))
    run = hub.latest_run(number)
    step, checkout = fetched(hub, run)
    for commit, age in ((base, "old"), (run["head_sha"], "new")):
        wanted = {"weights.bin": f"{age} weights", "vendor/lib/inner.bin": f"{age} inner"}
        assert files_of(checkout, commit, tmp_path / age) == wanted
    grep = ["grep", "-rliE", f"authorization|{READ_TOKEN}", step.job["GITHUB_WORKSPACE"]]
    assert subprocess.run(grep).returncode == 1


@needs("git-lfs")
def test_a_build_gets_the_large_files(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    settings = f"export = 'true'\nbuild = 'cat weights.bin >> {tmp_path}/seen; false'"
    hub.commit(
        "main", ATTRIBUTES | {"weights.bin": large_file(hub, b"weights"), SETTINGS: settings}
    )
    build(fetched(hub, hub.push_event())[0].job, 0, None, lambda *_: None)
    assert (tmp_path / "seen").read_text() == "weights"


@needs("git-lfs")
def test_a_large_file_that_was_never_pushed(hub):
    number = hub.open_pull(files=ATTRIBUTES | {"weights.bin": large_file(hub, b"weights")})
    hub.large_files.clear()
    with pytest.raises(InputError, match="Cannot fetch the Git LFS files"):
        fetched(hub, hub.latest_run(number))


@pytest.mark.parametrize("url", ["../absent.git", "/a/folder", "--upload-pack=x"])
def test_a_submodule_out_of_reach_is_named_and_stops_nothing(hub, capsys, url):
    files = {".gitmodules": f'[submodule "a"]\npath = lib\nurl = {url}\n', "lib": Gitlink("1" * 40)}
    fetched(hub, hub.latest_run(hub.open_pull(files=files)))
    assert "The submodule lib is left out" in capsys.readouterr().out


@pytest.mark.parametrize("fork", [False, True])
def test_the_settings_give_any_pr_its_python_and_only_our_own_a_secret(
    hub, tmp_path, monkeypatch, fork
):
    for name in ("executorch", "torch", "pytest"):
        write_wheel(tmp_path / "wheels", name, "7.7")
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    for wheel in (tmp_path / "wheels").iterdir():
        zipfile.ZipFile(wheel).extractall(next(venv.glob("lib/*/site-packages")))
    command = f'echo "${{LICENCE-none}}" | tee {tmp_path}/seen; false'
    hub.configure(f"export = '{command}'\n{ONE_JOB}python = '{venv}'\nsecrets = ['LICENCE']")
    monkeypatch.setenv("LICENCE", "open-sesame")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    step, _ = fetched(hub, hub.latest_run(hub.open_pull(fork=fork)))
    measure(step.job, None, None, lambda *_: None)
    head = read_run(step.job.folder / "upload/head-0-1.json")
    assert head.environment.torch == "7.7"
    assert (tmp_path / "seen").read_text() == ("none\n" if fork else "open-sesame\n")
    assert head.cases[0].error.endswith("none" if fork else "***")
    assert subprocess.run(["grep", "-r", "open-sesame", step.job.folder]).returncode == 1
    assert "environments-key" not in step.outputs


def test_a_pr_finds_the_environment_that_its_base_cached(hub):
    def outputs(run):
        found = fetched(hub, run)[0].outputs
        return found["environments-key"], found["fills-caches"]

    hub.commit("main", {"requirements.txt": "executorch==1.5.0"})
    key, fills = outputs(hub.push_event())
    number = hub.open_pull(files={"requirements.txt": "executorch==1.5.1"})
    assert (fills, outputs(hub.latest_run(number))) == ("true", (key, "false"))
    hub.commit("main", {"requirements.txt": "executorch==1.5.1"})
    assert outputs(hub.push_event())[0] != key
    hub.configure('[github]\nsecrets = ["INDEX_PASSWORD"]')
    assert outputs(hub.push_event())[1] == "false"  # A fork could read the private packages.
