"""The Actions job that we run in: its event, its API clients, and the files it reports through."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bot.core.errors import InputError
from bot.core.words import plain
from bot.github.client.api import Api
from bot.github.client.payloads import Comment, Payload, Pull, Repo, WorkflowRun
from bot.github.client.repository import Repository
from bot.github.jobs.plan_files import decode

MAX_SUMMARY_BYTES = 2**20  # GitHub discards a longer summary.


class MergeGroup(Payload, frozen=True):
    head_sha: str
    head_ref: str
    base_sha: str


class WebhookEvent(Payload, frozen=True):
    repository: Repo | None = None
    pull_request: Pull | None = None
    merge_group: MergeGroup | None = None
    comment: Comment | None = None
    workflow_run: WorkflowRun | None = None


@dataclass(frozen=True)
class ActionsJob:
    variables: Mapping[str, str]

    def __getitem__(self, name: str) -> str:
        if not (value := self.variables.get(name)):
            raise InputError(f"{name} is not set. `drpte action` runs from action.yml on GitHub.")
        return value

    def event(self) -> WebhookEvent:
        path = Path(self["GITHUB_EVENT_PATH"])
        try:
            return decode(path.read_bytes(), WebhookEvent, "The event")
        except OSError as error:
            raise InputError(f"Cannot read the event at {path}: {error.strerror}.") from None

    @property
    def run_id(self) -> int:
        return int(self["GITHUB_RUN_ID"])

    @property
    def attempt(self) -> int:
        return int(self["GITHUB_RUN_ATTEMPT"])

    @property
    def folder(self) -> Path:
        """The action's steps leave files for each other here."""
        return Path(self["RUNNER_TEMP"]) / "drpte"

    @property
    def builds(self) -> Path:
        """The runner deletes this folder after the job, so no later job can use a PR's build."""
        return self.folder / "builds"

    def may_cache(self, secrets: tuple[str, ...]) -> bool:
        """Any fork can read a cache, with all that the secrets fetched into it."""
        home = self.event().repository
        return bool(home and (home.private or not secrets))

    @property
    def workflow(self) -> str:
        """Returns the name of this workflow's file."""
        return self["GITHUB_WORKFLOW_REF"].partition("@")[0].rpartition("/")[2]

    @property
    def url(self) -> str:
        return f"{self['GITHUB_SERVER_URL']}/{self['GITHUB_REPOSITORY']}/actions/runs/{self.run_id}"

    def set_outputs(self, **outputs: str) -> None:
        with Path(self["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
            for name, value in outputs.items():
                delimiter = uuid.uuid4().hex
                file.write(f"{name}<<{delimiter}\n{value}\n{delimiter}\n")

    def add_summary(self, markdown: str) -> None:
        content = f"{markdown}\n\n".encode()
        with Path(self["GITHUB_STEP_SUMMARY"]).open("ab") as file:
            if file.tell() + len(content) <= MAX_SUMMARY_BYTES:
                file.write(content)


def connect(job: ActionsJob, sleep: Callable[[float], None], timeout: int = 20) -> Repository:
    api = Api(job["GITHUB_API_URL"], job["GITHUB_TOKEN"], sleep, timeout)
    return Repository(api, job["GITHUB_REPOSITORY"])


def warn(message: str) -> None:
    print(f"::warning title=Dr. PTE::{plain(message).replace('%', '%25')}", flush=True)
