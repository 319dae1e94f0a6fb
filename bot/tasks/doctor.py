"""The steps of `drpte doctor`. It only reads."""

import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from bot.core.errors import InputError
from bot.diff.git import GitRepository
from bot.github.client.api import Api, ApiError, Refused
from bot.github.client.repository import Repository, ignoring
from bot.github.doctor import repository_settings, workflows
from bot.github.doctor.installation import Installation, Problem
from bot.github.settings import GitHubSettings

PUBLIC_API = "https://api.github.com"
NAME = r"[\w-]+/[\w.-]+?"
REMOTE = re.compile(rf"(?:\w+://)?(?:[^@/]+@)?([^:/]+)(?::\d+)?[:/]({NAME})(?:\.git)?/?", re.ASCII)
SUBJECTS = {
    "Workflows": workflows.workflows,
    "Permissions": workflows.permissions,
    "Required status": repository_settings.required_status,
    "Merge queue": repository_settings.merge_queue,
    "History branch": repository_settings.history_branch,
    "Access to the action": repository_settings.action_access,
    "Allowed actions": repository_settings.actions_policy,
    "Secrets": workflows.secrets,
    "Python": workflows.python,
}


class Checked(NamedTuple):
    subject: str
    problems: list[Problem]
    obstacle: str = ""  # why it could not be checked in full


def examine(folder: Path, name: str | None, environ: Mapping[str, str]) -> Iterator[Checked]:
    """`name` is the repository on GitHub, by default the folder's `origin`."""
    name = name or _origin(folder, environ)
    if not re.fullmatch(NAME, name, re.ASCII):
        raise InputError(f"{name!r} is not of the form OWNER/REPO.")
    api = Api(environ.get("GITHUB_API_URL") or PUBLIC_API, _token(environ), time.sleep)
    try:
        yield from _examine(Repository(api, name))
    except ApiError as error:
        raise InputError(
            f"{error}. Check the name {name}, and that the token can read it."
        ) from None


def _examine(repository: Repository) -> Iterator[Checked]:
    home = repository.home()
    with ignoring(404):
        if "installed_version" in repository.api.get("/meta", dict[str, Any]):
            what = "GitHub Enterprise Server cannot run the artifact actions that the bot needs."
            yield Checked("Server", [Problem(what, "Use `drpte run` in a job of your own.")])
            return
    try:
        settings = repository.settings()
        github = settings.github
        yield Checked("Settings", list(repository_settings.missing_suites(repository, settings)))
    except InputError as error:
        github = GitHubSettings()
        yield Checked("Settings", [Problem(str(error), "Mend it on the default branch.")])
    installed = Installation(repository, home, github)
    for subject, find in SUBJECTS.items():
        problems: list[Problem] = []
        obstacle = ""
        try:
            problems.extend(find(installed))
        except Refused as error:
            obstacle = f"{error}. An administrator's token can read that."
        yield Checked(subject, problems, obstacle)


def _origin(folder: Path, environ: Mapping[str, str]) -> str:
    remote = REMOTE.fullmatch(
        GitRepository(folder, environ).ask("remote", "get-url", "origin") or ""
    )
    if not remote:
        raise InputError(f"{folder} has no `origin` on GitHub. Name the repository: OWNER/REPO.")
    if remote[1] != "github.com" and not environ.get("GITHUB_API_URL"):
        raise InputError(
            f"`origin` is on {remote[1]}, and the bot runs on github.com only. "
            "If that is another name for it, name the repository: OWNER/REPO."
        )
    return remote[2]


def _token(environ: Mapping[str, str]) -> str:
    token = environ.get("GH_TOKEN") or environ.get("GITHUB_TOKEN")
    # The login of `gh` is for github.com, and must go to no other address.
    may_ask = (environ.get("GITHUB_API_URL") or PUBLIC_API) == PUBLIC_API
    if not token and may_ask and (gh := shutil.which("gh", path=environ.get("PATH"))):
        command = [gh, "auth", "token", "--hostname", "github.com"]
        token = subprocess.run(command, capture_output=True, text=True, env=environ).stdout
    if not token or not token.strip():
        raise InputError("`drpte doctor` needs a token. Set GH_TOKEN, or run `gh auth login`.")
    return token.strip()
