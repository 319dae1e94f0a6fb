"""What can be wrong with the workflow files."""

from collections.abc import Iterator

from bot.github.client.payloads import Named
from bot.github.client.repository import ignoring
from bot.github.doctor.installation import REWRITE, Installation, Problem
from bot.github.settings import PUBLISHER, SETTINGS_PATH, TIMER
from bot.github.workflow_files import jobs, runs_on_push, table, title, triggers

LEVELS = ("none", "read", "write")
TO_POST = {"actions": "read", "contents": "read"} | dict.fromkeys(
    ("checks", "issues", "pull-requests", "statuses"), "write"
)
NEEDS = {
    "plan": dict.fromkeys(("actions", "contents", "pull-requests"), "read"),
    "build": {"contents": "read"},
    "measure": {"contents": "read"},
    "publish": TO_POST,
    "wait": {"actions": "write"},
    "record": {"actions": "read", "contents": "write", "pull-requests": "write"},
}


def workflows(installed: Installation) -> Iterator[Problem]:
    for name, content in installed.files.items():
        if name in installed.workflows:
            if (state := installed.get(f"/actions/workflows/{name}")["state"]) != "active":
                cure = f"Enable it on the Actions tab, or run `gh workflow enable {name}`."
                yield Problem(f"{name} is off ({state}).", cure)
        elif content is not None:
            yield Problem(f"{name} is not a valid workflow.", REWRITE)
        elif name in installed.github.workflows:
            cure = f"Run `drpte init`, or name yours as `github.workflows` in {SETTINGS_PATH}."
            yield Problem(f"{name} is not on the default branch.", cure)
        elif not installed.is_one_workflow:
            yield Problem(f"{name} is not on the default branch.", REWRITE)
    branch = installed.home.default_branch
    for name, workflow in installed.measurers.items():
        may_go_without = installed.is_one_workflow and "push" not in triggers(workflow)
        if not (may_go_without or runs_on_push(workflow, branch)):
            what = f"{name} does not run on a push to {branch}, so no PR gets a baseline."
            yield Problem(what, f"Add `{branch}` to its `push.branches`.")
    if publisher := installed.workflows.get(PUBLISHER):
        events = triggers(publisher)
        if "schedule" in events:
            what = f"{PUBLISHER} has a timer, which costs minutes and can get it disabled."
            yield Problem(what, REWRITE)
        heard = table(events.get("workflow_run")).get("workflows")
        for name, workflow in installed.measurers.items():
            if title(name, workflow) not in table([heard] if isinstance(heard, str) else heard):
                cure = f"Add `{title(name, workflow)}` to its `workflow_run.workflows`."
                yield Problem(f"{PUBLISHER} does not start when {name} runs.", cure)


def permissions(installed: Installation) -> Iterator[Problem]:
    to_rerun = TO_POST | {"actions": "write"}
    timer_jobs = jobs(installed.workflows.get(TIMER, {}))
    needs = [(TIMER, "publish", job, to_rerun) for job in timer_jobs]
    for name, job, step in installed.steps(*NEEDS):
        mode, wanted = step["with"]["mode"], NEEDS[step["with"]["mode"]]
        if (mode, name) == ("publish", PUBLISHER):
            wanted = to_rerun
        elif mode == "measure" and not step["with"].get("plan"):  # It plans for itself.
            wanted = NEEDS["plan"]
        needs.append((name, mode, job, wanted))
    for name, mode, job, wanted in needs:
        given = job.get("permissions", installed.workflows[name].get("permissions"))
        if given in ("read-all", "write-all"):
            given = dict.fromkeys(wanted, given.removesuffix("-all"))
        lacking = [
            f"`{scope}: {level}`"
            for scope, level in wanted.items()
            if table(given).get(scope) not in LEVELS[LEVELS.index(level) :]
        ]
        if lacking:
            what = f"The `{mode}` job of {name} lacks {', '.join(lacking)}."
            yield Problem(what, "Add that to the job's `permissions`.")
    for name, job, _ in installed.steps("build", "measure"):
        given = job.get("permissions", installed.workflows[name].get("permissions"))
        if given in (None, "write-all") or "write" in table(given).values():
            what = f"A job of {name} runs the PR's code and may have a write token."
            yield Problem(what, "Give it `permissions` that only read.")


def secrets(installed: Installation) -> Iterator[Problem]:
    for secret in installed.github.secrets:
        steps = installed.steps("measure")
        for name in {name for name, _, step in steps if secret not in table(step.get("env"))}:
            yield Problem(f"{name} does not pass on the secret {secret}.", REWRITE)
        if not _has_secret(installed, secret):
            cure = f"Run `gh secret set {secret}`."
            yield Problem(f"The repository has no secret {secret}.", cure)


def python(installed: Installation) -> Iterator[Problem]:
    if not installed.github.python:
        with ignoring(404):
            installed.get("/actions/variables/DRPTE_PYTHON")
            cure = f"Move its value to `python` under [github] in {SETTINGS_PATH}."
            yield Problem("The variable DRPTE_PYTHON does not reach a fork's run.", cure)


def _has_secret(installed: Installation, name: str) -> bool:
    repository = installed.repository
    for kind in ("secrets", "organization-secrets"):
        with ignoring(422):  # A person's repository has no organization.
            found = repository.api.all(f"{repository.path}/actions/{kind}", Named, "secrets")
            if Named(name=name) in found:
                return True
    return False
