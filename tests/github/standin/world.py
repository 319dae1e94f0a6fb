"""The state of a stand-in GitHub, and what people do to it. Its commits are real."""

import copy
import io
import zipfile
from datetime import datetime, timedelta, timezone

from tests.github.standin.commits import Commits

NAME = "example/project"
BOT = "github-actions[bot]"
HOME = {"id": 1, "owner": {"login": "example"}, "default_branch": "main", "full_name": NAME}
FORK = {"id": 2, "owner": {"login": "author"}, "default_branch": "main"}
PERMISSIONS = {"maintainer": "write", "triager": "read", "author": "read", "visitor": "none"}
STATUS_LABELS = "new-failures delegation-lost size-regression improved inconclusive accepted"


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


class World(Commits):
    def __init__(self, folder):
        super().__init__(folder / f"{NAME}.git")
        self.url = ""
        self.now = datetime(2030, 1, 1, tzinfo=timezone.utc)
        self.pulls, self.labels, self.events = {}, {}, {}
        self.comments, self.runs, self.artifacts, self.checks = {}, {}, {}, {}
        self.jobs = {}  # by run
        self.statuses = []
        self.artifact_ids = self.ids  # GitHub's are not always in time order.
        self.searchable = None  # the runs as a search that lags still sees them
        self.reruns_keep_artifacts = False  # GitHub does not document it.
        self.outbox = []  # the events that would start the publisher
        self.workflows = ["drpte.yml"]

    def stamp(self, seconds=0):
        self.wait(seconds)
        return self.now.strftime("%Y-%m-%dT%H:%M:%SZ")

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    def open_pull(
        self, branch="fix", files=None, base="main", *, fork=True, conflict=False, runs=True
    ):
        if branch not in self.branches:
            self.commit(branch, files or {"code.py": branch}, self.branches[base])
        number = len(self.pulls) + 1
        self.pulls[number] = {
            "number": number,
            "state": "open",
            "user": user("author"),
            "head": {"ref": branch, "sha": self.branches[branch], "repo": FORK if fork else HOME},
            "base": {"ref": base, "sha": self.branches[base], "repo": HOME},
            "labels": [],
            "updated_at": self.stamp(5),
            "closed_at": None,
            "mergeable": not conflict,
        }
        self.events[number] = []
        if runs:
            self.pull_event(number)
        return number

    def push(self, number, files=None, parent=None):
        pull = self.pulls[number]
        pull["head"]["sha"] = self.commit(pull["head"]["ref"], files or {"more.py": ""}, parent)
        pull["updated_at"] = self.stamp(5)
        return self.pull_event(number)

    def close(self, number):
        now = self.stamp(5)
        self.pulls[number].update(state="closed", closed_at=now, updated_at=now)

    def merge(self, number):
        """A squash merge."""
        self.close(number)
        commit = self.commit("main", {"code.py": f"merged {number}"})
        self.pulls[number].update(merged_at=self.stamp(), merge_commit_sha=commit)

    def labels_of(self, number):
        return {label["name"] for label in self.pulls[number]["labels"]}

    def set_label(self, number, name, by="maintainer", *, on=True):
        if on == (name in self.labels_of(number)):
            return None
        self.labels.setdefault(name, {"name": name, "color": "ededed"})
        names = self.labels_of(number) ^ {name}
        now = self.stamp(0 if by == BOT else 5)
        self.pulls[number].update(labels=[{"name": each} for each in names], updated_at=now)
        event = {"event": "labeled" if on else "unlabeled", "label": {"name": name}}
        self.events[number].append(event | {"actor": user(by), "created_at": now})
        if by == BOT:
            return None  # What the workflow's token does starts no workflow.
        ignored = ["rerun"] * (not on) + STATUS_LABELS.split()
        matters = name.startswith("drpte: ") and name.removeprefix("drpte: ") not in ignored
        return self.pull_event(number, ignored=not matters)

    def comment(self, number, body, by="maintainer"):
        now, identity = self.stamp(0 if by == BOT else 5), next(self.ids)
        self.comments[identity] = comment = {
            "id": identity,
            "pull": number,
            "body": body,
            "user": user(by),
            "created_at": now,
            "updated_at": now,
            "html_url": f"{self.url}/{NAME}/pull/{number}#issuecomment-{identity}",
            "thumbs": [],
            "reactions": {"+1": 0},
        }
        self.pulls[number]["updated_at"] = now
        if by != BOT:
            self.outbox.append(("issue_comment", {"comment": dict(comment)}))
        return comment

    def edit_comment(self, comment, body):
        """The web editor saves with CRLF."""
        comment.update(body=body.replace("\n", "\r\n"), updated_at=self.stamp(5))
        self.outbox.append(("issue_comment", {"action": "edited", "comment": dict(comment)}))

    def delete_comment(self, comment):
        """This leaves no trace in any list."""
        del self.comments[comment["id"]]
        self.outbox.append(("issue_comment", {"action": "deleted", "comment": comment}))

    def comments_of(self, number):
        return [comment for comment in self.comments.values() if comment["pull"] == number]

    def pull_event(self, number, *, ignored=False):
        pull, run = self.pulls[number], None
        if pull["mergeable"] is False:
            return None
        for workflow in self.workflows:
            ours = workflow == "drpte.yml"
            title = f"Dr. PTE #{number}" + " (ignored)" * ignored if ours else "A change"
            for other in self.runs.values():
                same_group = (other["pull"], other["workflow"]) == (number, workflow)
                if same_group and not ignored and other["status"] != "completed":
                    self.end(other, "cancelled")
            run = self.start(workflow, "pull_request", pull["head"], title, number)
            if ignored:
                self.end(run, "skipped")
        return run

    def push_event(self, workflow="drpte.yml", branch="main", repo=HOME):
        head = {"ref": branch, "sha": self.branches[branch], "repo": repo}
        return self.start(workflow, "push", head, "Dr. PTE baseline")

    def enqueue(self, number, files, workflow="drpte.yml", behind="main"):
        """Puts a PR in the merge queue, whose commit holds `files` on top of what is ahead."""
        base = self.branches[behind]
        branch = f"gh-readonly-queue/main/pr-{number}-{base}"
        head = {"ref": branch, "sha": self.commit(branch, files, base), "repo": HOME}
        title = "Dr. PTE merge queue" if workflow == "drpte.yml" else "A change"
        run = self.start(workflow, "merge_group", head, title)
        run["group"] = {"base_sha": base, "head_sha": head["sha"]}
        run["group"]["head_ref"] = f"refs/heads/{branch}"
        return run

    def lag_searches(self):
        self.searchable = copy.deepcopy(self.runs)

    def start(self, workflow, event, head, title, pull=None):
        identity, now = next(self.ids), self.stamp(1)
        # A check run joins the commit's oldest suite, which a new run of its workflow replaces.
        for check in self.checks.values():
            check["stranded"] = check.get("stranded") or check["head_sha"] == head["sha"]
        self.runs[identity] = run = {
            "id": identity,
            "pull": pull,
            "workflow": workflow,
            "path": f".github/workflows/{workflow}",
            "event": event,
            "display_title": title,
            "head_sha": head["sha"],
            "head_branch": head["ref"],
            "head_repository": head["repo"],
            "pull_requests": [],
            "status": "in_progress",
            "conclusion": None,
            "run_attempt": 1,
            "triggering_actor": user("author"),
            "html_url": f"{self.url}/{NAME}/actions/runs/{identity}",
        } | dict.fromkeys(["created_at", "updated_at", "run_started_at"], now)
        self._announce(run)
        return run

    def end(self, run, conclusion="success"):
        run.update(status="completed", conclusion=conclusion, updated_at=self.stamp(5))
        self._announce(run)

    def end_job(self, run, conclusion, annotation="", name="job"):
        job = {"id": next(self.ids), "conclusion": conclusion, "annotation": annotation}
        job["name"] = name
        self.jobs.setdefault(run["id"], []).append(job)

    def rerun(self, run, by):
        now = self.stamp(0 if by == BOT else 5)
        self.jobs.pop(run["id"], None)
        run.update(status="in_progress", conclusion=None, run_started_at=now, updated_at=now)
        run.update(run_attempt=run["run_attempt"] + 1, triggering_actor=user(by))
        if not self.reruns_keep_artifacts:
            self.artifacts = {k: a for k, a in self.artifacts.items() if a["run"] != run["id"]}
        self._announce(run)

    def _announce(self, run):
        if run["triggering_actor"]["login"] != BOT and run["workflow"] in self.workflows:
            self.outbox.append(("workflow_run", {"workflow_run": dict(run)}))

    def latest_run(self, number):
        runs = [
            r for r in self.runs.values() if r["pull"] == number and r["conclusion"] != "skipped"
        ]
        return runs[-1]

    def upload(self, run, name, content):
        content = content if isinstance(content, bytes) else zipped(content)
        identity = next(self.artifact_ids)
        self.artifacts[identity] = artifact = {
            "id": identity,
            "run": run["id"],
            "name": name,
            "content": content,
            "size_in_bytes": len(content),
            "expired": False,
            "created_at": self.stamp(1),
            "workflow_run": {
                "id": run["id"],
                "repository_id": HOME["id"],
                "head_repository_id": run["head_repository"]["id"],
                "head_branch": run["head_branch"],
            },
        }
        return artifact
