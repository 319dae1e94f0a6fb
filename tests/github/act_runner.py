"""Runs workflow files under act against the stand-in GitHub. Only for a process with no network."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from tests.github.standin.server import READ_TOKEN, WRITE_TOKEN
from tests.github.standin.world import HOME, NAME
from tests.github.tools import ACTION, PROJECT, TOOLS


class Act:
    def __init__(self, hub, workflows, **variables):
        # act opens a socket to a public address when it starts.
        interfaces = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
        assert [each["ifname"] for each in interfaces if each] == ["lo"]
        self.hub, self.workflows, self.variables = hub, workflows, variables
        action = hub.folder / "action"
        for folder in ("bot", "templates"):
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(PROJECT / folder, action / folder, ignore=ignore)
        for file in ("action.yml", "action-requirements.txt", "pyproject.toml", "README.md"):
            shutil.copy(PROJECT / file, action)
        self.actions = {ACTION: action}
        text = "".join(path.read_text() for path in [action / "action.yml", *workflows.iterdir()])
        for owner, name, ref in re.findall(r"uses: (actions|astral-sh)/([\w-]+)[\w/]*@(\w+)", text):
            self.actions[f"{owner}/{name}@{ref}"] = Path(__file__).with_name("actions") / name

    def run(self, run, event, token=READ_TOKEN):
        """A PR does not share a cache with a push, so its baseline can only be the uploaded one."""
        hub = self.hub
        folder = hub.folder / f"run-{next(hub.ids)}"
        folder.mkdir()
        if run["event"] == "schedule":  # A called workflow is looked for in this folder.
            shutil.copytree(self.workflows, folder / ".github/workflows")
        (folder / "event.json").write_text(json.dumps(event | {"repository": HOME}))
        variables = {
            "GITHUB_API_URL": hub.url,
            "GITHUB_SERVER_URL": hub.url,
            "GITHUB_REPOSITORY": NAME,
            "GITHUB_RUN_ID": run["id"],
            "GITHUB_RUN_ATTEMPT": run["run_attempt"],
            "GITHUB_WORKFLOW_REF": f"{NAME}/.github/workflows/{run['workflow']}@refs/heads/main",
            "SHA_REF": run["head_sha"],
            "XDG_CACHE_HOME": hub.folder / f"cache-{run['event']}",
            "UV_FOLDER": TOOLS / "python/bin",
            "UV_CACHE_DIR": hub.folder / "uv",
            "UV_FIND_LINKS": TOOLS / "wheels",
            "UV_OFFLINE": "1",
            "ACTION_CACHES": hub.folder / "action-caches",
            **self.variables,
        }
        command = [
            *(TOOLS / "conda/bin/act", run["event"], "-W", self.workflows / run["workflow"]),
            *("-e", "event.json", "-P", "ubuntu-latest=-self-hosted", "--action-offline-mode"),
            *("--container-daemon-socket", "-", "--no-cache-server", "--no-skip-checkout"),
            *("-s", f"GITHUB_TOKEN={token}", "-s", "LICENCE=open-sesame"),
            *(f"--env={name}={value}" for name, value in variables.items()),
            *(f"--local-repository={used}={path}" for used, path in self.actions.items()),
        ]
        done = subprocess.run(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        print(done.stdout, flush=True)
        return done

    def measure(self, run, action="synchronize", **payload):
        event = {"after": run["head_sha"], "ref": f"refs/heads/{run['head_branch']}"}
        if "group" in run:
            event = {"action": "checks_requested", "merge_group": run["group"]}
        if pull := self.hub.pulls.get(run["pull"]):
            event = {"action": action, "number": pull["number"], "pull_request": pull, **payload}
        done = self.run(run, event)
        assert done.returncode == 0
        if run["status"] != "completed":
            self.hub.end(run)
        return done.stdout

    def publish(self, workflow="drpte-publish.yml"):
        name, event = self.hub.outbox[-1]
        main = {"ref": "main", "sha": self.hub.branches["main"], "repo": HOME}
        run = self.hub.start(workflow, name, main, "Dr. PTE publish")
        assert self.run(run, event, WRITE_TOKEN).returncode == 0
        return run
