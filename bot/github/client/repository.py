"""One repository's endpoints, as far as the bot uses them."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO
from urllib.parse import quote

import httpx

from bot.github.client import payloads
from bot.github.client.api import Api, OutOfQuota, Refused, Unavailable
from bot.github.client.payloads import Artifact, Comment, Named, Pull, WorkflowRun, login_of
from bot.github.settings import SETTINGS_PATH, FileSettings, parse_settings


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
    downloads: httpx.Client
    name: str  # "owner/name"

    @property
    def path(self) -> str:
        return f"/repos/{self.name}"

    def home(self) -> payloads.Repo:
        return self.api.get(self.path, payloads.Repo)

    def settings(self, commit: str = "") -> FileSettings:
        """The default branch's settings, unless a commit is named."""
        with ignoring(404):
            query = {"ref": commit} if commit else {}
            file = self.api.request("GET", f"{self.path}/contents/{SETTINGS_PATH}", query=query)
            content = file.get("content", "") if isinstance(file, dict) else ""
            return parse_settings(base64.b64decode(content))
        return FileSettings()

    def pull(self, number: int) -> Pull:
        return self.api.get(f"{self.path}/pulls/{number}", Pull)

    def pulls_from(self, owner: str, branch: str) -> list[Pull]:
        return self.api.all(f"{self.path}/pulls", Pull, state="all", head=f"{owner}:{branch}")

    def pulls_by_update(self) -> Iterator[list[Pull]]:
        path = f"{self.path}/pulls"
        return self.api.pages(path, Pull, state="all", sort="updated", direction="desc")

    def compare(self, base: str, head: str) -> payloads.Compared:
        basehead = quote(f"{base}...{head}", safe="")
        return self.api.get(f"{self.path}/compare/{basehead}", payloads.Compared, per_page=1)

    def files(self, number: int) -> list[payloads.ChangedFile]:
        return self.api.all(f"{self.path}/pulls/{number}/files", payloads.ChangedFile)

    def can_write(self, login: str) -> bool | None:
        """None when the token may not ask."""
        try:
            answer = self.api.request("GET", f"{self.path}/collaborators/{quote(login)}/permission")
        except Refused as error:
            return False if error.status == 404 else None
        return answer["permission"] in ("admin", "write")

    def comments(self, number: int) -> list[Comment]:
        return self.api.all(f"{self.path}/issues/{number}/comments", Comment)

    def comments_since(self, time: str) -> list[Comment]:
        return self.api.all(f"{self.path}/issues/comments", Comment, since=time)

    def add_comment(self, number: int, body: str) -> None:
        self.api.request("POST", f"{self.path}/issues/{number}/comments", {"body": body})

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
        """The label's name as the repository spells it, if it exists."""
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

    def run(self, run: int) -> WorkflowRun:
        return self.api.get(f"{self.path}/actions/runs/{run}", WorkflowRun)

    def run_pages(self, workflow: str, first: int = 1, **query: str) -> Iterator[list[WorkflowRun]]:
        """Newest first. GitHub answers 404 for a workflow that has never run."""
        with ignoring(404):
            path = f"{self.path}/actions/workflows/{quote(workflow)}/runs"
            yield from self.api.pages(path, WorkflowRun, "workflow_runs", first, **query)

    def runs(self, workflow: str, event: str, commit: str) -> list[WorkflowRun]:
        pages = self.run_pages(workflow, 1, event=event, head_sha=commit)
        return [run for page in pages for run in page]

    def jobs(self, run: int) -> list[payloads.RunJob]:
        """The jobs of the run's latest attempt."""
        return self.api.all(f"{self.path}/actions/runs/{run}/jobs", payloads.RunJob, "jobs")

    def rerun(self, run: int) -> None:
        self.api.request("POST", f"{self.path}/actions/runs/{run}/rerun", {})

    def artifacts(self, run: int) -> list[Artifact]:
        return self.api.all(f"{self.path}/actions/runs/{run}/artifacts", Artifact, "artifacts")

    def newest_artifacts(self, name: str) -> list[Artifact]:
        path = f"{self.path}/actions/artifacts"
        found = next(self.api.pages(path, Artifact, "artifacts", name=name))
        return sorted(found, key=lambda artifact: -artifact.id)

    def download(self, artifact: int, into: IO[bytes], limit: int) -> None:
        """Stops just past the limit. httpx does not send the token on to a redirect's host."""
        path = f"{self.path}/actions/artifacts/{artifact}/zip"
        try:
            with self.downloads.stream("GET", path, follow_redirects=True) as response:
                problem = f"GitHub answered {response.status_code} to GET {path}"
                if response.status_code in (404, 410) and not response.history:
                    raise Refused(410, problem)
                if response.status_code in (403, 429) and not response.history:
                    raise OutOfQuota(problem)
                if not response.is_success:
                    raise Unavailable(problem)
                for chunk in response.iter_bytes():
                    into.write(chunk)
                    if into.tell() > limit:
                        return
        except httpx.HTTPError as error:
            raise Unavailable(f"The download of {path} failed ({type(error).__name__})") from None
