"""Runs a team's own measure of what it exported, and reads the numbers that it prints."""

import contextlib
import json
import math
import re
from collections.abc import Mapping

from msgspec.structs import replace

from bot.core.run import Gap, Run
from bot.core.words import plain, quote
from bot.measure.side.workspace import Workspace
from bot.system.processes import end_of, run_to_end

MOST_METRICS, LONGEST_NAME = 100, 100


def with_metrics(run: Run, workspace: Workspace, environ: Mapping[str, str]) -> Run:
    setup, printed = workspace.setup, workspace.folder / "evaluate.out"
    task = f"{workspace.role}: evaluate"
    workspace.host.progress(task, 0, None)
    # Its warnings and progress bars go to the log, where they cannot break into the numbers.
    command = ["sh", "-c", 'exec sh -ec "$0" >"$1"', setup.evaluate, str(printed)]
    log = workspace.log("evaluate")
    failure, output = run_to_end(command, workspace.tree, environ, log, setup.timeout)
    workspace.host.progress(task, 1, 1)
    if not failure and (numbers := numbers_in(end_of(printed))):
        names = (workspace.redact(name)[:LONGEST_NAME] for name in numbers)
        return replace(run, metrics=dict(zip(names, numbers.values(), strict=True)))
    why = "it printed no JSON object of numbers"
    if failure:
        last_line = workspace.shareable(output).rpartition("\n")[2]
        why = quote(f"{failure}: {last_line}".removesuffix(": "), 300)
    gap = Gap("metric_missing", f"`evaluate` failed on the {workspace.role}: {why}.")
    return replace(run, gaps=(*run.gaps, gap))


def numbers_in(text: str) -> dict[str, float]:
    """The finite numbers in the last JSON object that starts a line."""
    decoder = json.JSONDecoder(parse_int=float)
    for start in reversed([found.start() for found in re.finditer(r"^\{", text, re.MULTILINE)]):
        with contextlib.suppress(ValueError, RecursionError):
            items = decoder.raw_decode(text, start)[0].items()
            numbers = [(k, v) for k, v in items if isinstance(v, float) and math.isfinite(v)]
            return {plain(name): value for name, value in numbers[:MOST_METRICS]}
    return {}
