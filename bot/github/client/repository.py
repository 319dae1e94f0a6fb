"""One repository's endpoints, as far as the bot uses them."""

import base64
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import quote

from bot.core.errors import InputError
from bot.github.client import payloads
from bot.github.client.api import Api, Refused
from bot.github.client.payloads import Artifact, Comment, Named, Pull, WorkflowRun, login_of
from bot.github.client.remote_file import RemoteFile
from bot.github.settings import SETTINGS_PATH, FileSettings, parse_settings, salvaged_settings


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        if error.status not in statuses:
            raise


@dataclass(frozen=True)
class Repository:
    api: Api
    name: str  # "owner/name"
    # By workflow and id: the freshest view of each run that has come by.
    known_runs: dict[str, dict[int, WorkflowRun]] = field(default_factory=lambda: defaultdict(dict))
    _listed: set[str] = field(default_factory=set)

    @property
    def path(self) -> str:
        return f"/repos/{self.name}"

    def home(self) -> payloads.Repo:
        return self.api.get(self.path, payloads.Repo)

    def file(self, path: str, ref: str = "") -> bytes | None:
        """Reads a file of the default branch, unless another branch or a commit is named."""
        with ignoring(404):
            query = {"ref": ref} if ref else {}
            file = self.api.request("GET", f"{self.path}/contents/{quote(path)}", query=query)
            return base64.b64decode(file.get("content", "") if isinstance(file, dict) else "")
        return None

    def settings(self, commit: str = "") -> FileSettings:
        return parse_settings(self.file(SETTINGS_PATH, commit) or b"")

    def usable_settings(self) -> tuple[FileSettings, str]:
        """Returns the default branch's settings, or what is left of them and why they broke."""
        content = self.file(SETTINGS_PATH) or b""
        try:
            return parse_settings(content), ""
        except InputError as error:
            return salvaged_settings(content), str(error)

    def pull(self, number: int) -> Pull:
        return self.api.get(f"{self.path}/pulls/{number}", Pull)

    def pulls_from(self, owner: str, branch: str) -> list[Pull]:
        return self.api.all(f"{self.path}/pulls", Pull, state="all", head=f"{owner}:{branch}")

    def pulls_with(self, commit: str) -> list[Pull]:
        """For a commit of the default branch, GitHub lists the PR that brought it."""
        return self.api.all(f"{self.path}/commits/{commit}/pulls", Pull)

    def pulls_by_update(self) -> Iterator[list[Pull]]:
        path = f"{self.path}/pulls"
        return self.api.pages(path, Pull, state="all", sort="updated", direction="desc")

    def compare(self, base: str, head: str) -> payloads.Compared:
        basehead = quote(f"{base}...{head}", safe="")
        return self.api.get(f"{self.path}/compare/{basehead}", payloads.Compared, per_page=1)

    def files(self, number: int) -> list[payloads.ChangedFile]:
        return self.api.all(f"{self.path}/pulls/{number}/files", payloads.ChangedFile)

    def can_write(self, login: str) -> bool | None:
        """Returns None if the token may not ask."""
        try:
            answer = self.api.request("GET", f"{self.path}/collaborators/{quote(login)}/permission")
        except Refused as error:
            return False if error.status == 404 else None
        return answer["permission"] in ("admin", "write")

    def comments(self, number: int) -> list[Comment]:
        return self.api.all(f"{self.path}/issues/{number}/comments", Comment)

    def comments_since(self, time: str) -> list[Comment]:
        return self.api.all(f"{self.path}/issues/comments", Comment, since=time)

    def has_comment(self, comment: int) -> bool:
        with ignoring(404):
            return bool(self.api.get(f"{self.path}/issues/comments/{comment}", Comment))
        return False

    def add_comment(self, number: int, body: str) -> int:
        path = f"{self.path}/issues/{number}/comments"
        return int(self.api.request("POST", path, {"body": body})["id"])

    def edit_comment(self, comment: int, body: str) -> None:
        self.api.request("PATCH", f"{self.path}/issues/comments/{comment}", {"body": body})

    def delete_comment(self, comment: int) -> None:
        with ignoring(404):
            self.api.request("DELETE", f"{self.path}/issues/comments/{comment}")

    def thumbs_up_from(self, comment: int) -> set[str]:
        path = f"{self.path}/issues/comments/{comment}/reactions"
        return {login_of(each.user) for each in self.api.all(path, payloads.Reaction, content="+1")}

    def thumb_up(self, comment: int) -> None:
        with ignoring(404):
            path = f"{self.path}/issues/comments/{comment}/reactions"
            self.api.request("POST", path, {"content": "+1"})

    def events(self, number: int) -> list[payloads.IssueEvent]:
        return self.api.all(f"{self.path}/issues/{number}/events", payloads.IssueEvent)

    def label(self, name: str) -> str | None:
        """Returns the label's name as the repository spells it, if it exists."""
        with ignoring(404):
            return self.api.get(f"{self.path}/labels/{quote(name, safe='')}", Named).name
        return None

    def label_names(self) -> set[str]:
        return {label.name.lower() for label in self.api.all(f"{self.path}/labels", Named)}

    def create_label(self, name: str, color: str, description: str) -> None:
        with ignoring(422):  # It exists already.
            body = {"name": name, "color": color, "description": description}
            self.api.request("POST", f"{self.path}/labels", body)

    def add_labels(self, number: int, names: Iterable[str]) -> None:
        self.api.request("POST", f"{self.path}/issues/{number}/labels", {"labels": sorted(names)})

    def remove_label(self, number: int, name: str) -> None:
        with ignoring(404):
            self.api.request("DELETE", f"{self.path}/issues/{number}/labels/{quote(name, safe='')}")

    def checks(self, commit: str, name: str) -> list[payloads.CheckRun]:
        path = f"{self.path}/commits/{commit}/check-runs"
        return self.api.all(path, payloads.CheckRun, "check_runs", check_name=name)

    def add_check(self, commit: str, fields: Mapping[str, object]) -> None:
        self.api.request("POST", f"{self.path}/check-runs", {"head_sha": commit, **fields})

    def edit_check(self, check: int, fields: Mapping[str, object]) -> None:
        self.api.request("PATCH", f"{self.path}/check-runs/{check}", fields)

    def annotations(self, check: int) -> list[payloads.Annotation]:
        return self.api.all(f"{self.path}/check-runs/{check}/annotations", payloads.Annotation)

    def status(self, commit: str, context: str) -> payloads.CommitStatus | None:
        """Returns the commit's latest status in that context."""
        pages = self.api.pages(f"{self.path}/commits/{commit}/statuses", payloads.CommitStatus)
        return next((each for page in pages for each in page if each.context == context), None)

    def add_status(self, commit: str, fields: Mapping[str, object]) -> None:
        self.api.request("POST", f"{self.path}/statuses/{commit}", fields)

    def remember(self, run: WorkflowRun, workflow: str = "") -> None:
        known = self.known_runs[workflow or run.path.partition("@")[0].rpartition("/")[2]]
        if run.freshness >= known.get(run.id, run).freshness:
            known[run.id] = run

    def seen_runs(self) -> list[WorkflowRun]:
        return [run for runs in self.known_runs.values() for run in runs.values()]

    def run(self, run: int) -> WorkflowRun:
        found = self.api.get(f"{self.path}/actions/runs/{run}", WorkflowRun)
        self.remember(found)
        return found

    def run_pages(self, workflow: str, first: int = 1, **query: str) -> Iterator[list[WorkflowRun]]:
        """The newest run comes first. GitHub answers 404 for a workflow that has never run."""
        if first == 1 and not query:
            self._listed.add(workflow)
        with ignoring(404):
            path = f"{self.path}/actions/workflows/{quote(workflow)}/runs"
            for page in self.api.pages(path, WorkflowRun, "workflow_runs", first, **query):
                for run in page:
                    self.remember(run, workflow)
                yield page

    def runs(self, workflow: str, event: str, commit: str) -> list[WorkflowRun]:
        """The newest comes first. A search can lag, so runs from lists and events count too."""
        if workflow not in self._listed:
            next(self.run_pages(workflow), None)
        list(self.run_pages(workflow, 1, event=event, head_sha=commit))
        known = self.known_runs[workflow].values()
        found = (run for run in known if (run.event, run.head_sha) == (event, commit))
        return sorted(found, key=lambda run: (run.created_at, run.id), reverse=True)

    def passed_pushes(self, workflow: str, home: payloads.Repo) -> list[WorkflowRun]:
        """Lists the trunk's latest runs that succeeded, newest first."""
        query = {"event": "push", "status": "success", "branch": home.default_branch}
        runs = next(self.run_pages(workflow, 1, **query), [])
        return [run for run in runs if run.is_of_the_trunk(home)]

    def dispatch(self, workflow: str, branch: str) -> None:
        path = f"{self.path}/actions/workflows/{workflow}/dispatches"
        self.api.request("POST", path, {"ref": branch})

    def jobs(self, run: int) -> list[payloads.RunJob]:
        """Returns the jobs of the run's latest attempt."""
        return self.api.all(f"{self.path}/actions/runs/{run}/jobs", payloads.RunJob, "jobs")

    def rerun(self, run: int) -> None:
        self.api.request("POST", f"{self.path}/actions/runs/{run}/rerun", {})

    def cancel(self, run: int) -> None:
        with ignoring(409):  # It has just ended.
            self.api.request("POST", f"{self.path}/actions/runs/{run}/cancel", {})

    def tip_of(self, branch: str) -> str | None:
        with ignoring(404):
            ref = self.api.request("GET", f"{self.path}/git/ref/heads/{quote(branch)}")
            return str(ref["object"]["sha"])
        return None

    def artifacts(self, run: int) -> list[Artifact]:
        return self.api.all(f"{self.path}/actions/runs/{run}/artifacts", Artifact, "artifacts")

    def newest_artifacts(self, name: str) -> list[Artifact]:
        path = f"{self.path}/actions/artifacts"
        found = next(self.api.pages(path, Artifact, "artifacts", name=name))
        return sorted(found, key=lambda artifact: artifact.upload_order, reverse=True)

    def open_artifact(self, artifact: int, count: Callable[[int], None]) -> RemoteFile:
        def locate() -> str:
            with ignoring(404):
                return self.api.redirect(f"{self.path}/actions/artifacts/{artifact}/zip")
            raise Refused(410, f"The artifact {artifact} was deleted")

        return RemoteFile(locate, count, self.api.timeout)
