"""`drpte doctor`, on what `init` writes and on each way to spoil it."""

import base64
import os
import re
import shlex
import subprocess

import pytest
from click.testing import CliRunner

from bot.cli.doctor import doctor
from bot.cli.init import init
from bot.github.workflow_files import is_matched
from bot.tasks.init import install
from tests.github.driver import SETTINGS
from tests.github.standin.routes import Status
from tests.github.standin.server import READ_TOKEN
from tests.github.standin.world import HOME, NAME
from tests.github.tools import ACTION, PROJECT

MEASURER, PUBLISHER, TIMER, RECORDER = OURS = [
    f".github/workflows/drpte{ending}.yml" for ending in ("", "-publish", "-timer", "-history")
]
REPO, SOURCE = f"/repos/{NAME}", "/repos/example/drpte"


def requiring(*contexts):
    checks = [{"context": context} for context in contexts]
    return {"type": "required_status_checks", "parameters": {"required_status_checks": checks}}


SOUND = {
    "/meta": {},
    REPO: HOME | {"private": True},
    f"{REPO}/branches/main": {"protection": {"required_status_checks": {"contexts": []}}},
    f"{REPO}/rules/branches/main": [requiring("Dr. PTE verdict"), {"type": "merge_queue"}],
    f"{REPO}/rules/branches/drpte-history": [{"type": "deletion"}, {"type": "non_fast_forward"}],
    f"{REPO}/branches/drpte-history": Status(404),
    f"{REPO}/actions/permissions": {
        "enabled": True,
        "allowed_actions": "selected",
        "sha_pinning_required": True,
    },
    f"{REPO}/actions/permissions/selected-actions": {
        "github_owned_allowed": True,
        "patterns_allowed": ["astral-sh/setup-uv@*"],
    },
    f"{REPO}/actions/secrets": {"secrets": []},
    f"{REPO}/actions/organization-secrets": {"secrets": [{"name": "HF_TOKEN"}]},
    **{
        f"{REPO}/actions/workflows/{path.rpartition('/')[2]}": {"state": "active"}
        for path in (*OURS, "/ci.yml", "/drpte-baselines.yml")
    },
    SOURCE: {"id": 9, "private": True},
    f"{SOURCE}/contents/action.yml": {
        "content": base64.b64encode((PROJECT / "action.yml").read_bytes()).decode()
    },
    f"{SOURCE}/actions/permissions/access": {"access_level": "organization"},
}


def install_soundly(hub):
    repo = hub.folder / "checkout"
    subprocess.run(["git", "clone", "--quiet", hub.git_dir, repo], check=True)
    subprocess.run(["git", "-C", repo, "remote", "set-url", "origin", f"{hub.url}/{NAME}.git"])
    (repo / SETTINGS).unlink()
    commands = {"export": "make", "build": ""}
    list(install(repo, ACTION, [], [], commands, secrets=["HF_TOKEN"], history=True, force=False))
    files = {path: (repo / path).read_text() for path in (*OURS, SETTINGS)}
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
    assert [line.split()[0] for line in result.output.splitlines()] == ["ok"] * 10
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
        (MEASURER, "name: Dr. PTE", "name: Sizes", "one must be `Sizes`"),
        (MEASURER, ACTION, "example/drpte@main", "refuses example/drpte@main"),
        (MEASURER, "checkout@3d3c", "checkout@v7 #", "refuses actions/checkout@v7"),
        (RECORDER, "contents: write", "contents: read", "`record` job of"),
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


def test_the_workflow_of_the_baselines_is_checked_where_it_exists(hub):
    spoilt = install_soundly(hub)[MEASURER].replace("contents: read\n", "contents: write\n")
    hub.commit("main", {".github/workflows/drpte-baselines.yml": spoilt})
    assert "A job of drpte-baselines.yml runs the PR's code" in run_doctor(hub).output


@pytest.mark.parametrize(
    ("path", "answer", "words"),
    [
        ("/meta", {"installed_version": "3.17"}, "Enterprise Server"),
        (f"{REPO}/rules/branches/main", [], "`Dr. PTE verdict` is not required"),
        (f"{REPO}/rules/branches/main", [requiring("Dr. PTE", "Dr. PTE verdict")], "in its place"),
        (f"{REPO}/actions/workflows/drpte-timer.yml", {"state": "disabled_inactivity"}, "enable"),
        (f"{REPO}/actions/permissions", {"enabled": False}, "Actions is off"),
        (f"{REPO}/rules/branches/drpte-history", [{"type": "pull_request"}], "cannot push"),
        (f"{REPO}/rules/branches/drpte-history", [{"type": "creation"}], "`creation`"),
        (
            f"{REPO}/branches/drpte-history",
            {"protection": {"required_status_checks": {"contexts": ["CI"]}}},
            "cannot push",
        ),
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


@pytest.mark.parametrize(
    ("patterns", "words"),
    [
        ([], "allow astral-sh/setup-uv@*"),
        (["astral-sh/setup-uv@v5"], "allow astral-sh/setup-uv@*"),
        (["*", "!astral-sh/*"], "remove `!astral-sh/*`"),
        (["!Actions/cache/save@*, *"], "remove `!actions/cache/save@*`"),
        (["*", "!astral-sh/setup-uv@v5", "!other/*"], "ok         Allowed actions"),
    ],
)
def test_the_list_of_allowed_actions(hub, patterns, words):
    install_soundly(hub)
    allowed = {"github_owned_allowed": True, "patterns_allowed": patterns}
    hub.documents[f"{REPO}/actions/permissions/selected-actions"] = allowed
    assert words in run_doctor(hub).output


def test_a_rule_against_new_branches_is_harmless_once_the_record_exists(hub):
    install_soundly(hub)
    hub.documents[f"{REPO}/rules/branches/drpte-history"] = [{"type": "creation"}]
    hub.documents[f"{REPO}/branches/drpte-history"] = {}
    assert run_doctor(hub).exit_code == 0


@pytest.mark.parametrize(
    ("name", "patterns", "expected"),
    [
        ("C/C++ CI [models]", r"C/C\+\+ CI \[models\]", True),
        ("C/C++ CI [models]", "C/C++ CI [models]", False),
        ("CI [models]", "CI [models]", False),
        ("CI", ["CI", "C++"], False),
        ("CI", ["CI", "[z-a]"], False),
        ("release/1.2", "*", False),
        ("release/1.2", "**", True),
        ("v10.2", "v[0-9]+.[12]x?", True),
    ],
)
def test_patterns_are_read_as_github_reads_them(name, patterns, expected):
    assert is_matched(name, patterns) == expected


OWN_WORKFLOW = {
    ".github/workflows/ci.yml": "name: C/C++ CI [models]\non: [push, pull_request]",
    SETTINGS: '[github]\nhistory = true\nworkflows = ["ci.yml", "drpte.yml"]',
}


@pytest.mark.parametrize(
    ("path", "old", "new", "others", "words"),
    [
        (PUBLISHER, "jobs:", "jobs: [", {}, "not a valid workflow"),
        (PUBLISHER, ", completed]", "]", {}, "does not start when a run ends"),
        (PUBLISHER, '"Dr. PTE"', '"Dr. PTE", "C/C++ CI [models]"', OWN_WORKFLOW, r"`C/C\+\+ CI"),
        (RECORDER, "1" * 40, "2" * 40, {}, "drpte-history.yml is not on example/drpte@111"),
        (RECORDER, '"Dr. PTE"', '"Other"', {}, "drpte-history.yml does not start when drpte.yml"),
        (RECORDER, '"main"', '"master"', {}, "does not start for a run on main"),
        (RECORDER, "mode: record", "mode: wait", {}, "has no `record` job"),
    ],
)
def test_the_printed_command_is_the_cure(hub, path, old, new, others, words):
    files, repo = install_soundly(hub) | others, hub.folder / "checkout"
    files[path] = files[path].replace(old, new)
    hub.commit("main", files)
    for name, text in files.items():
        (repo / name).write_text(text)
    output = run_doctor(hub).output
    assert words in output
    (options,) = set(re.findall("`drpte init([^`]*)`", output))
    CliRunner().invoke(init, ["--repo", str(repo), *shlex.split(options)], catch_exceptions=False)
    hub.commit("main", {name: (repo / name).read_text() for name in files})
    assert run_doctor(hub).exit_code == 0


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
