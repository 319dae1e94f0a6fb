"""Works out and writes the files of `drpte init`."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import distribution
from pathlib import Path

from bot.backends import all_backends
from bot.core.errors import InputError
from bot.diff.git import GitRepository
from bot.diff.package_layout import is_executorch
from bot.formats.files import write_whole
from bot.github import labels, workflow_files
from bot.github.live_pull import CONTEXT, QUEUE_TITLE
from bot.github.settings import (
    KEEPER,
    MEASURER,
    PUBLISHER,
    RECORDER,
    SECRET_NAME,
    SETTINGS_PATH,
    TIMER,
    WORKFLOWS,
    parse_settings,
)
from bot.report.templates import environment

ACTION = re.compile(r"[A-Za-z0-9][\w-]*/[\w.-]+(/[\w./-]+)?@[\w./-]+", re.ASCII)
GITHUB_URL = re.compile(r"(?:https://|ssh://git@)github\.com/([\w-]+/[\w.-]+?)(?:\.git)?/?")
# In a hidden folder, so that the team's own pytest run, which lacks our fixture, skips it.
FIRST_CASE = ".github/drpte/test_models.py"
HISTORY_OFFER = (
    "With --history, the bot also keeps a record of the trunk, and tells since when a case fails "
    "and what has crept. That job can write to the repository."
)
WITHOUT_BUILD = {
    True: "With no --build, a change to your C++ is not measured, unless `export` compiles it.",
    False: "With no --build, PRs run on a released wheel. A change to C++ is then not measured, "
    "and the runtime's size and speed are not compared.",
}


def install(
    repo: Path,
    action: str | None,
    workflows: Sequence[str],
    flows: Sequence[str],
    commands: Mapping[str, str],
    *,
    secrets: Sequence[str] = (),
    history: bool = False,
    force: bool,
) -> Iterator[str]:
    """Yields a line for the user about each step. `commands` are the settings of those names."""
    repository = GitRepository(repo, os.environ)
    root = Path(repository.ask("rev-parse", "--show-toplevel") or "")
    if not root.is_absolute():
        raise InputError(f"{repo} is not in a git repository. Run `git init` first.")
    action = action or _action_in(root / WORKFLOWS) or _installed_from()
    if not ACTION.fullmatch(action):
        raise InputError(f"--action {action!r} is not of the form OWNER/REPO@REF.")
    theirs = [Path(workflow).name for workflow in workflows]
    measurers = theirs or [MEASURER]
    if secrets and theirs:
        raise InputError(
            "With --workflow, your own jobs measure. Give them their secrets yourself."
        )
    if wrong := [flow for flow in flows if not re.fullmatch(r"[\w.-]+", flow, re.ASCII)]:
        raise InputError(f"--flow {wrong[0]!r} is not a flow's name. Give one --flow for each.")
    if wrong := [name for name in secrets if not re.search(SECRET_NAME, name)]:
        raise InputError(
            f"--secret {wrong[0]!r} is not a name that a job can be given. Use capitals, digits "
            "and underscores, as in HF_TOKEN, and none of GitHub's or drpte's own prefixes."
        )
    file = root / SETTINGS_PATH
    if kept := parse_settings(file.read_bytes()) if file.is_file() else None:
        for name, command in commands.items():
            _require(command in ("", getattr(kept, name)), name, command)
        _require(not flows or set(flows) == set(kept.flows), "flows", flows)
        github = kept.github
        all_secrets = sorted({*secrets, *github.secrets})
        _require(set(secrets) <= set(github.secrets), "secrets", all_secrets, "[github]")
        _require(github.history or not history, "history", True, "[github]")
        _require(set(theirs) <= set(github.workflows), "workflows", theirs, "[github]")
        # The settings keep these, so that a later `init --force` writes the same workflows.
        secrets, history, measurers = github.secrets, github.history, list(github.workflows)
        theirs = [name for name in measurers if name != MEASURER or name in theirs]
    contents = {name: _read_workflow(root / WORKFLOWS / name) for name in theirs}
    # `workflow_run` knows a workflow by its name, and the API by its file.
    titles = [workflow_files.title(n, contents[n]) if n in theirs else "Dr. PTE" for n in measurers]
    filtered = [name for name, content in contents.items() if workflow_files.filters_paths(content)]
    branch = _default_branch(repository)
    application = not theirs and not is_executorch(root)
    values = {
        **{name: _as_toml(command) for name, command in commands.items()},
        "action": action,
        "branches": _as_toml([workflow_files.as_pattern(branch)]),
        "application": application,
        "first_case": FIRST_CASE,
        "workflows": theirs,
        "workflow_names": _as_toml([workflow_files.as_pattern(title) for title in titles]),
        "secrets": sorted(set(secrets)),
        "history": history,
        "queue_title": QUEUE_TITLE,
        "status_labels": list(labels.STATUS_LABELS),
    }
    # Workflow files use {{ }} themselves, so these templates use << >>.
    jinja = environment().overlay(variable_start_string="<<", variable_end_string=">>")

    def render(path: str) -> str:
        return jinja.get_template(f"init/{Path(path).name}.j2").render(values)

    ours = [PUBLISHER, TIMER] if theirs == measurers else [MEASURER, PUBLISHER, TIMER]
    ours += [KEEPER] if MEASURER in ours and not application else []
    ours += [RECORDER] if history else []
    files = {f"{WORKFLOWS}/{name}": render(name) for name in ours}
    changed = [path for path in files if _differs(root / path, files[path])]
    if changed and not force:
        raise InputError(f"{changed[0]} exists and differs. Pass --force to replace it.")
    if kept:
        yield f"Kept {SETTINGS_PATH}"
    else:
        always_run = [n for n in theirs if workflow_files.always_runs(contents[n])] or theirs
        values["flows"] = sorted(set(flows or map(_flow_in, always_run))) or ["xnnpack"]
        files[SETTINGS_PATH] = render(SETTINGS_PATH)
        if application and not commands["export"] and not (root / FIRST_CASE).exists():
            files[FIRST_CASE] = render(FIRST_CASE)
    for path, content in files.items():
        write_whole(root / path, content)
        yield f"{'Replaced' if path in changed else 'Wrote'} {path}"
    for name in filtered:
        yield f"{name} has a path filter, so some PRs do not run it."
    if filtered and filtered == measurers:
        yield "Such a PR gets no check, and cannot merge if it is required. Remove the filter."
    has_queue = any("merge_group" in workflow_files.triggers(w) for w in contents.values())
    if theirs == measurers and not has_queue:
        yield f"If you use a merge queue, add the trigger `merge_group` to {theirs[0]}."
    if not theirs and not (kept.build if kept else commands["build"]):
        yield WITHOUT_BUILD[application]
    if not history:
        yield HISTORY_OFFER
    elif deaf := [n for n, each in contents.items() if "push" not in workflow_files.triggers(each)]:
        yield f"The record is made of pushes, so add the trigger `push` to {deaf[0]}."
    if action.startswith("OWNER/REPO"):
        yield f"Replace {action} in the workflows with your copy of Dr. PTE and its commit."
    elif not re.search(r"@[0-9a-f]{40}$", action):
        yield f"{action} can be moved. Name a full commit SHA to pin it."
    yield f"The bot starts once these are on the branch {branch}."
    yield f"Then require the status `{CONTEXT}`, and run `drpte doctor`."


def _require(agrees: bool, key: str, value: object, table: str = "") -> None:
    """A settings file that exists is never rewritten, so it must agree with the options."""
    if not agrees:
        place = f"In it, under {table}" if table else "In it"
        raise InputError(f"{SETTINGS_PATH} is kept. {place}, set {key} = {_as_toml(value)}.")


def _as_toml(value: object) -> str:
    """JSON text and lists are TOML and YAML too, as long as what is not ASCII is left unescaped."""
    return json.dumps(value, ensure_ascii=False) if value else ""


def _default_branch(repository: GitRepository) -> str:
    if remote := repository.ask("symbolic-ref", "--short", "refs/remotes/origin/HEAD"):
        return remote.removeprefix("origin/")
    usual = repository.ask("branch", "--list", "--format=%(refname:short)", "main", "master")
    return (usual or repository.ask("branch", "--show-current") or "main").split()[0]


def _action_in(folder: Path) -> str:
    files = (file for file in folder.glob("drpte*.yml") if file.is_file())
    parsed = {file.name: workflow_files.parse_workflow(file.read_bytes()) for file in files}
    return workflow_files.named_action(parsed)


def _installed_from() -> str:
    """Names the GitHub commit that pip installed. A stranger could claim a made-up default."""
    origin = json.loads(distribution("drpte").read_text("direct_url.json") or "{}")
    on_github = GITHUB_URL.fullmatch(origin.get("url", ""))
    if not on_github or "vcs_info" not in origin:
        raise InputError(
            "Say where the action lives: --action OWNER/REPO@SHA, a repository that you trust "
            "and that holds Dr. PTE."
        )
    return f"{on_github[1]}@{origin['vcs_info']['commit_id']}"


def _read_workflow(workflow: Path) -> workflow_files.Workflow:
    advice = "Check --workflow, or `github.workflows` in the settings."
    try:
        content = workflow_files.parse_workflow(workflow.read_bytes())
    except OSError:
        raise InputError(f"There is no {WORKFLOWS}/{workflow.name}. {advice}") from None
    if not content or not re.fullmatch(r"[\w.-]+\.ya?ml", workflow.name):
        raise InputError(f"{WORKFLOWS}/{workflow.name} is not a workflow. {advice}")
    return content


def _flow_in(workflow: str) -> str:
    ending = "_" + Path(workflow).stem.lower().replace("-", "_")
    for flow in (name for backend in all_backends() for name in backend.flows or [backend.name]):
        if ending.endswith(f"_{flow}"):
            return flow
    raise InputError(
        f"The name {workflow} does not say which flow it runs. "
        "Pass --flow NAME for each flow that every PR runs."
    )


def _differs(path: Path, content: str) -> bool:
    return path.is_file() and path.read_bytes().replace(b"\r\n", b"\n") != content.encode()
