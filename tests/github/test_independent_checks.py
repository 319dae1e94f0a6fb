"""Our requests and workflows, judged by GitHub's description, by emulate and by the linters."""

import json
import re
import socket
import subprocess
from pathlib import Path

import msgspec
import pytest

from bot.github.client import payloads
from bot.github.client.repository import Repository
from bot.github.jobs.actions_job import ActionsJob, connect
from bot.github.jobs.matrix import plan_groups
from bot.github.jobs.plan_files import FORMAT, Plan, Subject
from bot.github.live_pull import LivePull
from bot.github.publish.reconcile import Publisher
from bot.github.settings import FileSettings, GitHubSettings
from bot.tasks.init import install
from tests.github.driver import failing, passing
from tests.github.standin.routes import ROUTES
from tests.github.standin.world import BOT, NAME
from tests.github.test_doctor import install_soundly, run_doctor
from tests.github.tools import ACTION, PROJECT, TOOLS, require_tools


@pytest.fixture(autouse=True)
def tools():
    require_tools()


def use_every_endpoint(hub):
    hub.labels["release notes: none"] = {"name": "release notes: none"}
    number = hub.published(failing, files={f"file-{index}": "" for index in range(300)})
    for body in ("accept fine", 'label "release notes: none"', "rerun"):
        hub.say(number, f"/drpte {body}")
    hub.comment(number, hub.bot_comments(number)[0]["body"], BOT)
    hub.comment(number, "/drpte help").update(thumbs=["author"], reactions={"+1": 1})
    hub.follow_up(lambda: hub.finish(number))
    hub.tick()
    run = hub.latest_run(number)
    repository = connect(hub.job_in(run), hub.wait)
    assert repository.home().id == 1
    assert repository.run(run["id"]).id == run["id"]
    hub.end_job(run, "cancelled")
    assert repository.annotations(repository.jobs(run["id"])[0].id)
    assert repository.pulls_with(run["head_sha"]) == []
    assert repository.pulls_from("author", "fix")
    assert repository.settings(run["head_sha"])
    queued = hub.enqueue(number, {"code.py": "fix"})
    del hub.branches[queued["head_branch"]]
    hub.deliver()
    install_soundly(hub)
    assert run_doctor(hub).exit_code == 0


def test_every_request_fits_githubs_description(hub):
    use_every_endpoint(hub)
    paths = {(each.verb, each.path.removeprefix(f"/repos/{NAME}")) for each in hub.requests}
    for verb, pattern, _ in ROUTES:
        assert any(verb == used and pattern.fullmatch(path) for used, path in paths), pattern

    distinct = {
        (each.verb, re.sub(r"[0-9a-f]{4,}", "", each.path), *each.query, *(each.body or ())): each
        for each in hub.requests
    }
    requests = [[each.verb, each.path, each.query, each.body] for each in distinct.values()]
    wrong = [
        ["POST", f"/repos/{NAME}/check-runs", {}, {"name": "no head_sha"}],
        ["GET", f"/repos/{NAME}/pulls", {"sorted": "updated"}, None],
    ]
    script = Path(__file__).with_name("openapi_check.py")
    output = subprocess.check_output(
        [TOOLS / "python/bin/python", script, TOOLS / "openapi.json"],
        input=json.dumps(requests + wrong).encode(),
    )
    results = [json.loads(line) for line in output.splitlines()]
    assert [result for result in results[:-2] if result[2]] == []
    assert all(errors for _, _, errors in results[-2:])


def test_githubs_own_examples_can_be_read():
    examples = json.loads((TOOLS / "openapi.json").read_text())["components"]["examples"]
    for name, kind in {
        "pull-request": payloads.Pull,
        "pull-request-simple-items": list[payloads.Pull],
        "issue-comment-items": list[payloads.Comment],
        "issue-event-for-issue-items": list[payloads.IssueEvent],
        "reaction-items": list[payloads.Reaction],
        "workflow-run": payloads.WorkflowRun,
        "job": payloads.RunJob,
        "artifact": payloads.Artifact,
        "commit-comparison": payloads.Compared,
        "check-run": payloads.CheckRun,
    }.items():
        assert msgspec.convert(examples[name]["value"], kind)


EMULATOR = """
import { createEmulator } from "emulate";
const seed = {
  tokens: { token: { login: "example", scopes: ["repo"] } },
  github: {
    users: [{ login: "example" }],
    repos: [{ owner: "example", name: "project", auto_init: true }],
  },
};
const port = Number(process.argv[1]);
await createEmulator({ service: "github", port, hostname: "127.0.0.1", seed });
console.log("ready");
"""


@pytest.fixture
def emulated():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [TOOLS / "conda/bin/node", "--input-type=module", "-e", EMULATOR, str(port)]
    variables = {"GITHUB_API_URL": f"http://127.0.0.1:{port}", "GITHUB_TOKEN": "token"}
    with subprocess.Popen(command, cwd=TOOLS / "node", stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline() == b"ready\n"
            repository = connect(
                ActionsJob(variables | {"GITHUB_REPOSITORY": NAME}), lambda _: None
            )
            yield repository
        finally:
            server.terminate()


def test_comments_labels_and_checks_work_against_emulate(hub, emulated):
    """emulate has no artifacts, statuses or events of a PR. Those come from the stand-in."""

    def post(path, verb="POST", **body):
        return emulated.api.request(verb, emulated.path + path, body or None)

    base = post("/branches/main", "GET")["commit"]["sha"]
    post("/git/refs", ref="refs/heads/fix", sha=base)
    post("/contents/code.py", "PUT", message="Change", content="eAo=", branch="fix")
    number = post("/pulls", title="A change", head="fix", base="main")["number"]
    for _ in range(101):
        emulated.add_comment(number, "chatter")
    emulated.add_labels(number, ["bug"])
    head = emulated.pull(number).head
    settings = FileSettings(github=GitHubSettings(login="example", max_shards=1))
    request = LivePull(emulated, settings, emulated.pull(number)).request
    subject = Subject(FORMAT, head.sha, settings.selection(), number, base, request=request)
    plan = Plan(subject, settings, 1, plan_groups([subject.selection], settings, {}))

    stand_in = connect(hub.job_in(hub.push_event()), hub.wait)

    class Both(Repository):
        runs, artifacts = stand_in.runs, stand_in.artifacts
        open_artifact = stand_in.open_artifact

        status = stand_in.status

        def events(self, number):
            return []

        def add_status(self, commit, fields):
            hub.statuses.append(fields | {"sha": commit, "created_at": hub.stamp()})

    both = Both(emulated.api, NAME)
    publisher = Publisher(both, settings, "", lambda *report: None, pytest.fail)
    for cases, heading, labels, conclusion in [
        (failing, "1 New Failure", {"drpte: new-failures"}, "failure"),
        (None, "Pending", {"drpte: new-failures"}, None),
        (passing, "No Failures", set(), "success"),
    ]:
        branch = {"ref": "fix", "sha": head.sha, "repo": {"id": head.repo.id}}
        run = hub.start("drpte.yml", "pull_request", branch, f"Dr. PTE #{number}")
        if cases:
            hub.measure(run, cases, planned=plan)
            hub.end(run)
        publisher.reconcile(number)
        [comment] = emulated.comments(number)[101:]
        assert heading in comment.body
        assert emulated.pull(number).label_names == {"bug", *labels}
        check = max(emulated.checks(head.sha, "Dr. PTE"), key=lambda each: each.id)
        assert check.conclusion == conclusion


def lint(folder, *more):
    subprocess.run([TOOLS / "conda/bin/actionlint"], cwd=folder, check=True)
    zizmor = [TOOLS / "python/bin/zizmor", "--offline", "--quiet", "--persona=pedantic"]
    subprocess.run([*zizmor, "--strict-collection", folder / ".github", *more], check=True)


def test_our_own_workflows_and_action_pass_the_linters():
    lint(PROJECT, PROJECT / "action.yml")


@pytest.mark.parametrize("theirs", [[], ["ci.yml"]])
def test_what_init_writes_passes_the_linters(tmp_path, theirs):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    for folder in ("exir", "backends/test"):  # ExecuTorch gets the most workflows.
        (tmp_path / folder).mkdir(parents=True)
    ci = tmp_path / ".github/workflows/ci.yml"
    ci.parent.mkdir(parents=True)
    ci.write_bytes((PROJECT / ".github/workflows/ci.yml").read_bytes())
    commands, secrets = {"export": "", "build": ""}, [] if theirs else ["HF_TOKEN", "OTHER"]
    options = {"secrets": secrets, "history": True, "force": False}
    list(install(tmp_path, ACTION, theirs, ["xnnpack"], commands, **options))
    lint(tmp_path)
