"""Reads workflow files, of any shape that YAML allows."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import yaml

from bot.github.settings import WORKFLOWS

Workflow = dict[Any, Any]


def parse_workflow(content: bytes) -> Workflow:
    """Returns an empty table if the content is no workflow."""
    try:
        parsed = yaml.safe_load(content)
    except yaml.YAMLError:
        return {}
    return parsed if isinstance(parsed, dict) else {}


def table(value: object) -> dict[Any, Any]:
    """Most keys can hold a name, a list of names or a table. Names become keys."""
    if isinstance(value, list):
        return {name: None for name in value if isinstance(name, str)}
    return value if isinstance(value, dict) else {}


def title(file: str, workflow: Workflow) -> str:
    return str(workflow.get("name") or f"{WORKFLOWS}/{file}")


def triggers(workflow: Workflow) -> dict[str, Any]:
    events = workflow.get(True) or workflow.get("on")  # YAML reads a bare `on` as true.
    return {events: None} if isinstance(events, str) else table(events)


def jobs(workflow: Workflow) -> list[dict[str, Any]]:
    return [table(job) for job in table(workflow.get("jobs")).values()]


def filters_paths(workflow: Workflow) -> bool:
    return bool({"paths", "paths-ignore"} & table(triggers(workflow).get("pull_request")).keys())


def runs_on_push(workflow: Workflow, branch: str) -> bool:
    events = triggers(workflow)
    filters = table(events.get("push"))
    if "branches" in filters:
        return _is_matched(branch, filters["branches"])
    if "branches-ignore" in filters:
        return not _is_matched(branch, filters["branches-ignore"])
    return "push" in events and not {"tags", "tags-ignore"} & filters.keys()


def _is_matched(branch: str, patterns: object) -> bool:
    """The last pattern that matches decides, and one that starts with "!" excludes."""
    listed = map(str, patterns if isinstance(patterns, list) else [patterns])
    matching = [each for each in listed if fnmatchcase(branch, each.removeprefix("!"))]
    return bool(matching) and not matching[-1].startswith("!")


def always_runs(workflow: Workflow) -> bool:
    """A path filter can skip a job, and so can an earlier job's output, such as changed files."""
    is_gated = any(".outputs." in str(job.get("if", "")) for job in jobs(workflow))
    return not (is_gated or filters_paths(workflow))


def action_steps(
    workflow: Workflow, *modes: str
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Yields the job and the step of each use of our action in one of these modes."""
    for job in jobs(workflow):
        steps = job.get("steps")
        for step in map(table, steps if isinstance(steps, list) else []):
            if "uses" in step and table(step.get("with")).get("mode") in modes:
                yield job, step
