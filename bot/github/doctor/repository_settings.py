"""What can be wrong with the repository's settings, in drpte's file and on GitHub."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from bot.core.run import STOCK_SUITES
from bot.github.client.repository import Repository
from bot.github.doctor.installation import REWRITE, Installation, Problem
from bot.github.live_pull import CONTEXT
from bot.github.publish.check import NAME
from bot.github.settings import MEASURER, SETTINGS_PATH, FileSettings
from bot.github.workflow_files import filters_paths, table, triggers

USES = re.compile(r"([\w-]+/[\w.-]+)/?([\w./-]*)@([\w./-]+)")
MODES = ("plan", "build", "measure", "publish", "wait")
OTHER_ACTIONS = (
    "actions/checkout",
    "actions/cache/restore",
    "actions/cache/save",
    "actions/download-artifact",
    "actions/upload-artifact",
    "astral-sh/setup-uv",
)
ACTIONS_PAGE = "Settings > Actions > General"


def missing_suites(repository: Repository, settings: FileSettings) -> Iterator[Problem]:
    for suite in settings.suites:
        path = suite.removeprefix("./")
        # A path outside the repository is on the runner, where we cannot look.
        if suite in STOCK_SUITES or path == "." or path.startswith(("/", "../")):
            continue
        if repository.file(path) is None and not _is_in_a_submodule(repository, path):
            what = f"The suite `{suite}` is not on the default branch, so nothing can be measured."
            yield Problem(what, f"Commit it, or mend `suites` in {SETTINGS_PATH}.")


def _is_in_a_submodule(repository: Repository, path: str) -> bool:
    lines = (repository.file(".gitmodules") or b"").decode(errors="replace").splitlines()
    values = (line.partition("=") for line in lines)
    folders = (value.strip() for key, _, value in values if key.strip() == "path")
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def required_status(installed: Installation) -> Iterator[Problem]:
    protection = table(installed.get(f"/branches/{installed.branch}").get("protection"))
    required = set(table(protection.get("required_status_checks")).get("contexts", []))
    for rule in installed.branch_rules:
        checks = table(rule.get("parameters")).get("required_status_checks", [])
        required.update(check["context"] for check in checks)
    if CONTEXT not in required:
        what = f"`{CONTEXT}` is not required, so a regression can be merged."
        yield Problem(what, "Require that status under Settings > Rules, or Settings > Branches.")
    if NAME in required:
        what = f"The check `{NAME}` is required, and a label or an edit can leave it waiting."
        yield Problem(what, f"Require `{CONTEXT}` in its place.")
    measurers = installed.measurers
    if measurers and all(map(filters_paths, measurers.values())):
        what = "Every measuring workflow has a path filter, so some PRs get no verdict."
        yield Problem(what, f"Remove the filter from {min(measurers)}.")


def merge_queue(installed: Installation) -> Iterator[Problem]:
    # Only a ruleset tells of its queue. Our own workflow can be ready for one in any case.
    has_queue = any(rule["type"] == "merge_queue" for rule in installed.branch_rules)
    if (has_queue or MEASURER in installed.measurers) and not any(
        "merge_group" in triggers(w) for w in installed.measurers.values()
    ):
        what = "No measuring workflow runs on `merge_group`, so a merge queue waits for ever."
        yield Problem(what, "Add that trigger to yours, or run `drpte init --force`.")


def action_access(installed: Installation) -> Iterator[Problem]:
    used = _used(installed)
    if len(used) > 1:
        yield Problem(f"The workflows use {len(used)} versions of the action.", REWRITE)
    for match in filter(None, map(USES.fullmatch, used)):
        source = replace(installed.repository, name=match[1])
        if source.file(f"{match[2]}/action.yml".lstrip("/"), match[3]) is None:
            cure = "Check the name and the commit, and pass them to `drpte init --force --action`."
            yield Problem(f"There is no action at {match[0]}, or you cannot see it.", cure)
        elif (home := source.home()).private and home.id != installed.home.id:
            yield from _private_action(installed, match[1])


def actions_policy(installed: Installation) -> Iterator[Problem]:
    policy = installed.get("/actions/permissions")
    if not policy["enabled"]:
        yield Problem("GitHub Actions is off.", f"Turn it on under {ACTIONS_PAGE}.")
    elif policy.get("allowed_actions", "all") != "all":
        allowed: dict[str, Any] = {}
        if policy["allowed_actions"] == "selected":
            allowed = installed.get("/actions/permissions/selected-actions")
        patterns = [f"{_owner(installed.repository.name)}/*", *allowed.get("patterns_allowed", [])]
        patterns += ["actions/*"] if allowed.get("github_owned_allowed") else []
        patterns += ["astral-sh/*"] if allowed.get("verified_allowed") else []
        names = [pattern.partition("@")[0].lower() for pattern in patterns]
        needed = [*(each.partition("@")[0] for each in _used(installed)), *OTHER_ACTIONS]
        if barred := [n for n in needed if not any(fnmatchcase(n.lower(), p) for p in names)]:
            cure = f"Under {ACTIONS_PAGE}, allow {', '.join(f'{name}@*' for name in barred)}."
            yield Problem("The repository may not use all the actions that the bot needs.", cure)


def _private_action(installed: Installation, name: str) -> Iterator[Problem]:
    if not installed.home.private:
        what = f"{name} is private, and a public repository cannot use its action."
        yield Problem(what, f"Make {name} public.")
        return
    path = f"/repos/{name}/actions/permissions/access"
    level = installed.repository.api.get(path, dict[str, str])["access_level"]
    if level != "enterprise" and _owner(name) != _owner(installed.repository.name):
        what = f"{name} is private and has another owner, so its action cannot be used here."
        yield Problem(what, "Use a copy that has this repository's owner.")
    elif level == "none":
        what = f"{name} is private, and does not share its action."
        yield Problem(what, f"In {name}, allow that under {ACTIONS_PAGE} > Access.")


def _used(installed: Installation) -> list[str]:
    return sorted({str(step["uses"]) for _, _, step in installed.steps(*MODES)})


def _owner(name: str) -> str:
    return name.partition("/")[0].lower()
