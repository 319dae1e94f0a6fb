"""`drpte doctor`, on what `init` writes and on each way to spoil it."""

import os
import subprocess

import pytest
from click.testing import CliRunner

from bot.cli.doctor import doctor
from bot.tasks.init import install
from tests.github.driver import SETTINGS
from tests.github.standin.routes import Status
from tests.github.standin.server import READ_TOKEN
from tests.github.standin.world import HOME, NAME
from tests.github.tools import ACTION

MEASURER, PUBLISHER, TIMER = (
    f".github/workflows/drpte{ending}.yml" for ending in ("", "-publish", "-timer")
)
REPO, SOURCE = f"/repos/{NAME}", "/repos/example/drpte"


def requiring(*contexts):
    checks = [{"context": context} for context in contexts]
    return {"type": "required_status_checks", "parameters": {"required_status_checks": checks}}


SOUND = {
    "/meta": {},
    REPO: HOME | {"private": True},
    f"{REPO}/branches/main": {"protection": {"required_status_checks": {"contexts": []}}},
    f"{REPO}/rules/branches/main": [requiring("Dr. PTE verdict"), {"type": "merge_queue"}],
    f"{REPO}/actions/permissions": {"enabled": True, "allowed_actions": "selected"},
    f"{REPO}/actions/permissions/selected-actions": {
        "github_owned_allowed": True,
        "patterns_allowed": ["astral-sh/setup-uv@*"],
    },
    f"{REPO}/actions/secrets": {"secrets": []},
    f"{REPO}/actions/organization-secrets": {"secrets": [{"name": "HF_TOKEN"}]},
    **{
        f"{REPO}/actions/workflows/{path.rpartition('/')[2]}": {"state": "active"}
        for path in (MEASURER, PUBLISHER, TIMER)
    },
    SOURCE: {"id": 9, "private": True},
    f"{SOURCE}/contents/action.yml": {"content": "eAo="},
    f"{SOURCE}/actions/permissions/access": {"access_level": "organization"},
}


def install_soundly(hub):
    repo = hub.folder / "checkout"
    subprocess.run(["git", "clone", "--quiet", hub.git_dir, repo], check=True)
    subprocess.run(["git", "-C", repo, "remote", "set-url", "origin", f"{hub.url}/{NAME}.git"])
    (repo / SETTINGS).unlink()
    commands = {"export": "make", "build": ""}
    list(install(repo, ACTION, [], [], commands, secrets=["HF_TOKEN"], force=False))
    files = {path: (repo / path).read_text() for path in (MEASURER, PUBLISHER, TIMER, SETTINGS)}
    hub.commit("main", files)
    hub.documents = dict(SOUND)
    return files


def run_doctor(hub, *arguments, token=READ_TOKEN):
    variables = {"GITHUB_API_URL": hub.url, "GH_TOKEN": token, "GITHUB_TOKEN": None}
    arguments = ["--repo", os.fspath(hub.folder / "checkout"), *arguments]
    return CliRunner().invoke(doctor, arguments, env=variables)


def test_what_init_writes_is_sound_and_nothing_is_written(hub):
    install_soundly(hub)
    result = run_doctor(hub)
    assert result.exit_code == 0
    assert [line.split()[0] for line in result.output.splitlines()] == ["ok"] * 9
    assert {request.verb for request in hub.requests} == {"GET"}


@pytest.mark.parametrize(
    ("path", "old", "new", "words"),
    [
        (SETTINGS, "flows =", "flowz =", "flowz"),
        (SETTINGS, "[github]", '[github]\nworkflows = ["ci.yml"]', "ci.yml is not on the default"),
        (PUBLISHER, "statuses: write", "statuses: read", "lacks `statuses: write`"),
        (TIMER, "checks: write", "", "drpte-timer.yml lacks `checks: write`"),
        (PUBLISHER, "actions: write # start", "actions: read #", "`wait` job of"),
        (MEASURER, "pull-requests: read", "", "lacks `pull-requests: read`"),
        (MEASURER, '["main"]', '["master"]', "Add `main` to its `push.branches`"),
        (MEASURER, '["main"]', '["**", "!ma*"]', "Add `main` to its `push.branches`"),
        (MEASURER, "branches:", "branches-ignore:", "Add `main` to its `push.branches`"),
        (TIMER, "jobs:", "jobs: [", "not a valid workflow"),
        (PUBLISHER, "workflow_dispatch:", "schedule:", "has a timer"),
        (PUBLISHER, "1" * 40, "2" * 40, "2 versions of the action"),
        (MEASURER, "name: Dr. PTE", "name: Sizes", "Add `Sizes` to its"),
        (MEASURER, "  merge_group:\n", "", "queue waits for ever"),
        (MEASURER, "    types:", "    paths: [a]\n    types:", "some PRs get no verdict"),
        (MEASURER, "contents: read\n", "contents: write\n", "may have a write token"),
        (MEASURER, "HF_TOKEN:", "OTHER:", "does not pass on the secret HF_TOKEN"),
    ],
)
def test_a_spoilt_file(hub, path, old, new, words):
    hub.commit("main", {path: install_soundly(hub)[path].replace(old, new)})
    result = run_doctor(hub)
    assert (result.exit_code, words in result.output) == (1, True)


@pytest.mark.parametrize(
    ("path", "answer", "words"),
    [
        ("/meta", {"installed_version": "3.17"}, "Enterprise Server"),
        (f"{REPO}/rules/branches/main", [], "`Dr. PTE verdict` is not required"),
        (f"{REPO}/rules/branches/main", [requiring("Dr. PTE", "Dr. PTE verdict")], "in its place"),
        (f"{REPO}/actions/workflows/drpte-timer.yml", {"state": "disabled_inactivity"}, "enable"),
        (f"{REPO}/actions/permissions", {"enabled": False}, "Actions is off"),
        (f"{REPO}/actions/permissions/selected-actions", {}, "astral-sh/setup-uv@*"),
        (f"{REPO}/actions/organization-secrets", Status(422), "gh secret set HF_TOKEN"),
        (f"{REPO}/actions/variables/DRPTE_PYTHON", {"value": "x"}, "Move its value to `python`"),
        (f"{SOURCE}/contents/action.yml", Status(404), "There is no action at"),
        (f"{SOURCE}/actions/permissions/access", {"access_level": "none"}, "> Access"),
        (REPO, HOME, "a public repository cannot use"),
    ],
)
def test_a_wrong_setting_on_github(hub, path, answer, words):
    install_soundly(hub)
    hub.documents[path] = answer
    result = run_doctor(hub)
    assert (result.exit_code, result.output.count("WRONG")) == (1, 1)
    assert words in result.output


def test_a_workflow_that_also_publishes_needs_no_push(hub):
    install_soundly(hub)
    job = f"steps: [{{uses: '{ACTION}', with: {{mode: publish}}}}]"
    hub.commit("main", {MEASURER: f"on: pull_request\njobs:\n  publish:\n    {job}"})
    output = run_doctor(hub).output
    assert "`publish` job of drpte.yml" in output and "push.branches" not in output


def test_only_a_suite_that_does_not_exist_is_named(hub):
    install_soundly(hub)
    suites = 'suites = ["operators", "tests", "lib/tests", "nowhere"]'
    modules = '[submodule "a"]\npath = lib\n'
    hub.commit("main", {SETTINGS: suites, "tests/test_a.py": "", ".gitmodules": modules})
    result = run_doctor(hub)
    assert (result.exit_code, result.output.count("The suite")) == (1, 1)
    assert "`nowhere`" in result.output


def test_what_the_token_may_not_read_is_not_called_ok(hub):
    install_soundly(hub)
    hub.documents[f"{REPO}/actions/permissions"] = Status(403, "Must have admin rights")
    assert "unchecked  Allowed actions" in run_doctor(hub).output


@pytest.mark.parametrize(
    ("name", "token", "words"),
    [
        ("no slash", READ_TOKEN, "OWNER/REPO"),
        ("example/absent", READ_TOKEN, "Check the name example/absent"),
        (NAME, "", "needs a token"),
        (NAME, "wrong", "Bad credentials"),
    ],
)
def test_bad_input(hub, name, token, words):
    (hub.folder / "checkout").mkdir()
    assert words in str(run_doctor(hub, name, token=token).exception)
