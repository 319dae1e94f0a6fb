"""What can be wrong with the repository's settings, in drpte's file and on GitHub."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from bot.core.ids import HISTORY_BRANCH
from bot.core.run import STOCK_SUITES
from bot.core.words import in_full
from bot.github.client.repository import Repository, ignoring
from bot.github.doctor.installation import Installation, Problem
from bot.github.live_pull import CONTEXT
from bot.github.publish.check import NAME
from bot.github.settings import MEASURER, SETTINGS_PATH, FileSettings
from bot.github.workflow_files import (
    MODES,
    filters_paths,
    named_action,
    parse_workflow,
    table,
    triggers,
)

USES = re.compile(r"([\w-]+/[\w.-]+)/?([\w./-]*)@([\w./-]+)")
# A ruleset with only these lets a job push an unsigned commit on top of a branch.
HARMLESS_RULES = (
    *("deletion", "non_fast_forward", "required_linear_history", "copilot_code_review"),
    *("max_file_size", "max_file_path_length", "file_path_restriction"),
    "file_extension_restriction",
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
    required = installed.required_checks(installed.home.default_branch)
    for rule in installed.rules(installed.home.default_branch):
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
    rules = installed.rules(installed.home.default_branch)
    has_queue = any(rule["type"] == "merge_queue" for rule in rules)
    if (has_queue or MEASURER in installed.measurers) and not any(
        "merge_group" in triggers(w) for w in installed.measurers.values()
    ):
        what = "No measuring workflow runs on `merge_group`, so a merge queue waits for ever."
        name = MEASURER if MEASURER in installed.measurers else installed.github.workflows[0]
        yield Problem(what, installed.cure(name, f"Add that trigger to {name}."))


def history_branch(installed: Installation) -> Iterator[Problem]:
    # A token of the team's own may be allowed to bypass the rules.
    if all("token" in step["with"] for _, _, step in installed.steps("record")):
        return
    rules = {rule["type"] for rule in installed.rules(HISTORY_BRANCH)} - {*HARMLESS_RULES}
    with ignoring(404):  # The branch has yet to be made.
        if installed.required_checks(HISTORY_BRANCH):
            rules.add("required_status_checks")
        rules.discard("creation")
    if rules:
        what = f"The `record` job cannot push to {HISTORY_BRANCH}, for {in_full(sorted(rules))}."
        yield Problem(what, "Exclude that branch under Settings > Rules, or Settings > Branches.")


def action_access(installed: Installation) -> Iterator[Problem]:
    used = _used(installed)
    kept = named_action(installed.workflows) or min(used, default="")
    for name in sorted({name for name, _, step in installed.steps(*MODES) if step["uses"] != kept}):
        what = f"The workflows use {len(used)} versions of the action: {name} is not on {kept}."
        yield Problem(what, installed.cure(name, "Name that one in it."))
    for match in filter(None, map(USES.fullmatch, used)):
        if _action_file(installed, match) is None:
            cure = (
                "Check the name and the commit. Run `drpte init --force --action OWNER/REPO@SHA`."
            )
            yield Problem(f"There is no action at {match[0]}, or you cannot see it.", cure)
            continue
        home = replace(installed.repository, name=match[1]).home()
        if home.private and home.id != installed.home.id:
            yield from _private_action(installed, match[1])


def actions_policy(installed: Installation) -> Iterator[Problem]:
    policy = installed.get("/actions/permissions")
    if not policy["enabled"]:
        yield Problem("GitHub Actions is off.", f"Turn it on under {ACTIONS_PAGE}.")
        return
    needed = _needed_actions(installed)
    loose = [each for each in needed if not re.search(r"@[0-9a-f]{40}$", each)]
    if loose and policy.get("sha_pinning_required"):
        what = f"The repository requires a full commit SHA, and refuses {', '.join(loose)}."
        yield Problem(what, "Name the commit in each `uses`.")
    if policy.get("allowed_actions", "all") == "all":
        return
    allowed: dict[str, Any] = {}
    if policy["allowed_actions"] == "selected":
        allowed = installed.get("/actions/permissions/selected-actions")
    patterns = [f"{_owner(installed.repository.name)}/*"]
    patterns += ",".join(allowed.get("patterns_allowed") or []).lower().replace(",", " ").split()
    patterns += ["actions/*"] if allowed.get("github_owned_allowed") else []
    patterns += ["astral-sh/*"] if allowed.get("verified_allowed") else []
    for action in needed:
        matching = [p for p in patterns if fnmatchcase(action.lower(), p.removeprefix("!"))]
        # A block wins, wherever it stands in the list.
        blocks = [each for each in matching if each.startswith("!")]
        if blocks or not matching:
            cure = f"remove `{blocks[0]}`" if blocks else f"allow {action.partition('@')[0]}@*"
            yield Problem(f"The repository may not use {action}.", f"Under {ACTIONS_PAGE}, {cure}.")


def _needed_actions(installed: Installation) -> list[str]:
    """A policy covers the other steps of the bot's jobs, and the steps inside the action."""
    steps = [step for _, job, _ in installed.steps(*MODES) for step in job["steps"]]
    for match in filter(None, map(USES.fullmatch, _used(installed))):
        action = parse_workflow(_action_file(installed, match) or b"")
        steps += table(action.get("runs")).get("steps") or []
    names = {str(table(step).get("uses")) for step in steps}
    return sorted(filter(USES.fullmatch, names))


def _action_file(installed: Installation, uses: re.Match[str]) -> bytes | None:
    source = replace(installed.repository, name=uses[1])
    return source.file(f"{uses[2]}/action.yml".lstrip("/"), uses[3])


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
