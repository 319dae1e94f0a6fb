"""What test_act.py runs inside a network namespace: `python -m ... SCENARIO FOLDER`."""

import io
import json
import re
import shutil
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from bot.tasks.demo import EDITS, create_repository
from bot.tasks.init import install
from tests.github.act_runner import Act
from tests.github.driver import SETTINGS, Hub
from tests.github.standin.server import WRITE_TOKEN
from tests.github.standin.world import HOME
from tests.github.test_build_job import open_native_pr
from tests.github.test_report_access import linked_page
from tests.github.tools import ACTION, PROJECT, TOOLS
from tests.measure.sides import write_wheel

NO_COMMANDS = {"export": "", "build": ""}


def git(repo, *arguments):
    identity = ["-c", "user.name=Author", "-c", "user.email=author@example.com"]
    return subprocess.check_output(["git", "-C", repo, *identity, *arguments], text=True).strip()


def push(hub, repo, branch):
    git(repo, "add", ".")
    git(repo, "commit", "--quiet", "--message=Change")
    git(repo, "push", "--quiet", "--force", hub.git_dir, f"HEAD:refs/heads/{branch}")
    hub.branches[branch] = git(repo, "rev-parse", "HEAD")
    return hub.branches[branch]


def uploaded(hub, run, name):
    for artifact in hub.artifacts.values():
        if artifact["name"].endswith(".html"):
            continue
        archive = zipfile.ZipFile(io.BytesIO(artifact["content"]))
        if artifact["run"] == run["id"] and name in archive.namelist():
            return archive.read(name).decode()
    raise AssertionError(f"{name} was not uploaded")


def fork_pr(hub, repo):
    create_repository(repo, Path(sys.executable))
    list(install(repo, ACTION, [], [], NO_COMMANDS, force=False))
    settings = f"{(repo / SETTINGS).read_text()}python = '{sys.executable}'\n"
    settings += '[paths]\n"backends/xnnpack/" = {flows = ["xnnpack"], replace = true}\n'
    (repo / SETTINGS).write_text(f'keyword = "test_sigmoid_dtype"\n{settings}')
    push(hub, repo, "main")
    act = Act(hub, repo / ".github/workflows")
    act.measure(hub.push_event())

    EDITS["sigmoid"].apply(repo)
    push(hub, repo, "fix")
    number = hub.open_pull("fix")
    first = hub.latest_run(number)
    assert "base: confirming" in act.measure(first, "opened")  # so the base was the baseline
    publisher = act.publish()
    assert "Lost Delegation" in hub.heading(number)
    assert "drpte: delegation-lost" in hub.labels_of(number)
    assert hub.check(number) == "failure"
    assert "sigmoid" in linked_page(hub, number)
    assert "sigmoid" in uploaded(hub, publisher, "pr-1/report.html")

    comment = hub.comment(number, "/drpte rerun")
    issue = {"pull_request": {"url": hub.url}}
    payload = {"action": "created", "issue": issue, "sender": comment["user"], "comment": comment}
    hub.outbox = [("issue_comment", payload)]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(act.publish)
        while first["run_attempt"] == 1 and not waiting.done():
            time.sleep(0.1)
        assert "base: confirming" not in act.measure(first, "opened")
        waiting.result()
    assert hub.outbox[-1][0] == "workflow_dispatch"
    act.publish()
    assert "drpte: rerun" not in hub.labels_of(number)
    assert "drpte: delegation-lost" in hub.labels_of(number)

    git(repo, "revert", "--no-commit", "HEAD")
    (repo / "NOTES.md").write_text("Sigmoid stays.")
    hub.pulls[number]["head"]["sha"] = push(hub, repo, "fix")
    act.measure(hub.pull_event(number))
    act.publish()
    assert "No Failures" in hub.heading(number)
    assert (hub.labels_of(number), hub.check(number)) == (set(), "success")

    group = hub.enqueue(number, {"NOTES.md": "Sigmoid stays."})
    act.measure(group)
    act.publish()
    assert hub.status(number) == hub.status(commit=group["head_sha"]) == "success"


def native_pr(hub, repo):
    git(hub.folder, "init", "--quiet", repo)
    list(install(repo, ACTION, [], [], NO_COMMANDS, force=False))
    run = open_native_pr(hub, "int a = 2;")
    (hub.folder / "temp").mkdir()
    script = Path(__file__).with_name("one_temp_path.sh")
    Act(hub, repo / ".github/workflows", BASH_ENV=script, SHARED_TEMP=hub.folder / "temp").measure(
        run
    )
    for shard in range(1, 5):
        head = json.loads(uploaded(hub, run, f"head-0-{shard}.json"))
        assert head["flows"]["xnnpack"]["built"]
        assert ("liba.so" in head.get("binaries", {})) == (shard == 1)
    assert (hub.folder / "compiled").read_text() == "int a = 1;\nint a = 2;"
    assert "torch/__init__.py" in str(list(hub.folder.glob("action-caches/drpte-packages-*/**/*")))


def secrets_and_cache(hub, repo):
    """The export only writes down the secret, and the packages have next to nothing in them."""
    wheels, seen = hub.folder / "wheels", hub.folder / "seen"
    for name in ("executorch", "torch", "torchvision", "pytest"):
        write_wheel(wheels, name, "7.7")
    git(hub.folder, "init", "--quiet", "--initial-branch=main", repo)
    commands = {"export": f'echo "${{LICENCE-none}}" > {seen}', "build": ""}
    list(install(repo, ACTION, [], [], commands, secrets=["LICENCE"], force=False))
    (repo / "requirements.txt").write_text("executorch==7.7")
    push(hub, repo, "main")
    HOME["private"] = True
    act = Act(hub, repo / ".github/workflows", UV_FIND_LINKS=f"{TOOLS / 'wheels'},{wheels}")
    act.measure(hub.push_event())
    shutil.rmtree(wheels)
    wheels.mkdir()
    assert seen.read_text() == "open-sesame\n"
    run = hub.latest_run(hub.open_pull())
    act.measure(run)
    assert json.loads(uploaded(hub, run, "head-0-1.json"))["environment"]["torch"] == "7.7"
    assert seen.read_text() == "none\n"
    hub.outbox = [("schedule", {})]
    act.publish("drpte-timer.yml")
    assert "without `LICENCE`" in hub.text(1)


def application(hub, repo):
    """The documented two-job workflow, on the first case that `init` writes."""
    git(hub.folder, "init", "--quiet", "--initial-branch=main", repo)
    list(install(repo, ACTION, [], [], NO_COMMANDS, force=False))
    documented = re.search(
        r"```yaml\n(.*?)```", (PROJECT / "docs/github-own-jobs.md").read_text(), re.DOTALL
    )
    workflow = documented[1].replace("OWNER/REPO@SHA", ACTION)
    workflow = workflow.replace(
        "mode: measure", f"mode: measure\n          python: {sys.executable}"
    )
    (repo / ".github/workflows/review.yml").write_text(workflow)
    push(hub, repo, "main")
    case = repo / ".github/drpte/test_models.py"
    case.write_text(case.read_text().replace("32", "320"))
    push(hub, repo, "wider")
    hub.workflows = ["review.yml"]
    number = hub.open_pull("wider", fork=False)
    event = {"action": "opened", "number": number, "pull_request": hub.pulls[number]}
    done = Act(hub, repo / ".github/workflows").run(hub.latest_run(number), event, WRITE_TOKEN)
    assert "Size Regression" in hub.heading(number)
    assert "test_first_model" in hub.text(number)
    assert "drpte: size-regression" in hub.labels_of(number)
    assert done.returncode == 1


def history(hub, repo):
    git(hub.folder, "init", "--quiet", "--initial-branch=main", repo)
    list(install(repo, ACTION, [], [], NO_COMMANDS, history=True, force=False))
    hub.configure("[github]\nhistory = true")
    hub.measure(run := hub.push_event())
    hub.end(run)
    Act(hub, repo / ".github/workflows").publish("drpte-history.yml")
    assert "no failures" in hub.git("show", "drpte-history:badge.svg")


def triggers(hub, repo):
    """act evaluates neither `run-name` nor `concurrency`, so a step prints their expressions."""
    git(hub.folder, "init", "--quiet", repo)
    list(install(repo, ACTION, [], [], NO_COMMANDS, secrets=["LICENCE"], force=False))
    path = repo / ".github/workflows/drpte.yml"
    workflow = yaml.safe_load(path.read_text())
    plans = "${{ !!(" + workflow["jobs"]["plan"]["if"] + ") }}"
    values = {"A": workflow["run-name"], "B": workflow["concurrency"]["group"], "C": plans}
    values |= workflow["jobs"]["measure"]["steps"][-1]["env"]
    job = {
        "runs-on": "ubuntu-latest",
        "steps": [{"env": values, "run": 'echo "=$A|$B|$C=${#LICENCE}"'}],
    }
    path.write_text(
        yaml.safe_dump({"on": ["pull_request", "push", "merge_group"], "jobs": {"print": job}})
    )
    act, run = Act(hub, path.parent), hub.latest_run(hub.open_pull())
    counts = "=Dr. PTE #1|drpte-pr-1|true="
    ignored = f"=Dr. PTE #1 (ignored)|drpte-{run['id']}|false="
    for action, label, expected in [
        ("synchronize", None, counts),
        ("labeled", "drpte: rerun", counts),
        ("labeled", "drpte: vulkan", counts),
        ("unlabeled", "drpte: skip", counts),
        ("unlabeled", "drpte: rerun", ignored),
        ("labeled", "drpte: accepted", ignored),
        ("labeled", "module: docs", ignored),
    ]:
        assert expected in act.measure(run, action, label=label and {"name": label})
    assert ignored in act.measure(run, "edited", changes={"title": {"from": "Old"}})
    assert counts in act.measure(run, "edited", changes={"base": {"ref": {"from": "old"}}})
    assert "|true=0" in act.measure(run)
    assert "|true=11" in act.measure(hub.latest_run(hub.open_pull("own", fork=False)))
    run = hub.push_event()
    assert f"=Dr. PTE baseline|drpte-{run['id']}|true=" in act.measure(run)
    run = hub.enqueue(1, {"code.py": "fix"})
    assert f"=Dr. PTE merge queue|drpte-{run['id']}|true=" in act.measure(run)


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with Hub(Path(sys.argv[2])) as running:
        globals()[sys.argv[1]](running, running.folder / "checkout")
