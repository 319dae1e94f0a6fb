"""What can be wrong with the workflow files."""

from collections.abc import Iterator

from bot.github.client.payloads import Named
from bot.github.client.repository import ignoring
from bot.github.doctor.installation import Installation, Problem
from bot.github.settings import MEASURER, PUBLISHER, RECORDER, SETTINGS_PATH, TIMER
from bot.github.workflow_files import (
    action_steps,
    as_pattern,
    is_matched,
    jobs,
    runs_on,
    table,
    title,
    triggers,
)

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
            yield Problem(f"{name} is not a valid workflow.", installed.cure(name, "Mend it."))
        elif name not in (PUBLISHER, TIMER) or not installed.is_one_workflow:
            cure = installed.cure(
                name, f"Commit it, or mend `github.workflows` in {SETTINGS_PATH}."
            )
            cure += " Or name yours as `github.workflows`." if name == MEASURER else ""
            yield Problem(f"{name} is not on the default branch.", cure)
    branch = installed.home.default_branch
    for name, workflow in installed.measurers.items():
        may_go_without = installed.is_one_workflow and "push" not in triggers(workflow)
        if not (may_go_without or runs_on(workflow, "push", branch)):
            what = f"{name} does not run on a push to {branch}, so no PR gets a baseline."
            yield Problem(what, f"Add `{branch}` to its `push.branches`.")
    if "schedule" in triggers(installed.workflows.get(PUBLISHER, {})):
        what = f"{PUBLISHER} has a timer, which costs minutes and can get it disabled."
        yield Problem(what, installed.cure(PUBLISHER))
    for name, mode in ((PUBLISHER, "publish"), (RECORDER, "record")):
        if name in installed.workflows:
            for what in _faults_of_a_listener(installed, name, mode):
                yield Problem(f"{name} {what}.", installed.cure(name))


def _faults_of_a_listener(installed: Installation, name: str, mode: str) -> Iterator[str]:
    listener, branch = installed.workflows[name], installed.home.default_branch
    filters = table(triggers(listener).get("workflow_run"))
    if not any(action_steps(listener, mode)):
        yield f"has no `{mode}` job"
    if not runs_on(listener, "workflow_run", branch):
        yield f"does not start for a run on {branch}"
    elif "completed" not in filters.get("types", ["completed"]):
        yield "does not start when a run ends"
    for file, workflow in installed.measurers.items():
        if not is_matched(heard := title(file, workflow), filters.get("workflows")):
            yield (
                f"does not start when {file} runs. Its `workflow_run.workflows` are patterns. "
                f"They must all be valid, and one must be `{as_pattern(heard)}`"
            )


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
            cure = installed.cure(name, "Add it to the step's `env`.")
            yield Problem(f"{name} does not pass on the secret {secret}.", cure)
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
