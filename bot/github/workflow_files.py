"""Reads workflow files, of any shape that YAML allows."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from bot.github.settings import MEASURER, PUBLISHER, RECORDER, WORKFLOWS

Workflow = dict[Any, Any]
MODES = ("plan", "build", "measure", "publish", "wait", "record")
# One piece of a filter's pattern. "?" and "+" repeat the character or the set before them.
PIECE = re.compile(r"(\*\*?)|(?:\\(.)|(\[[a-zA-Z0-9-]+\])|([^\\?+\[]))([?+]?)")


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


def runs_on(workflow: Workflow, event: str, branch: str) -> bool:
    events = triggers(workflow)
    filters = table(events.get(event))
    if "branches" in filters:
        return is_matched(branch, filters["branches"])
    if "branches-ignore" in filters:
        return not is_matched(branch, filters["branches-ignore"])
    return event in events and not {"tags", "tags-ignore"} & filters.keys()


def as_pattern(name: str) -> str:
    """A trigger's branches and workflows are patterns. This one matches the name alone."""
    return re.sub(r"[\\*?+\[\]]|^!", r"\\\g<0>", name)


def is_matched(name: str, patterns: object) -> bool:
    """The last pattern that matches decides, and one that starts with "!" excludes.

    One that GitHub cannot parse, such as "C++", stops the whole workflow.
    """
    listed = [str(each) for each in (patterns if isinstance(patterns, list) else [patterns])]
    try:
        matching = [p for p in listed if re.fullmatch(_as_regex(p.removeprefix("!")), name)]
    except re.error:
        return False
    return bool(matching) and not matching[-1].startswith("!")


def _as_regex(pattern: str) -> str:
    if PIECE.sub("", pattern):
        raise re.error(pattern)
    return "".join(
        {"*": "[^/]*", "**": ".*"}.get(stars) or (chosen or re.escape(escaped + plain)) + repeat
        for stars, escaped, chosen, plain, repeat in PIECE.findall(pattern)
    )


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


def named_action(workflows: Mapping[str, Workflow]) -> str:
    """Only the bot's own files count, since another action can have an input named `mode`."""
    ours = (workflows.get(name, {}) for name in (PUBLISHER, MEASURER, RECORDER))
    return next((str(step["uses"]) for w in ours for _, step in action_steps(w, *MODES)), "")
