"""The command that reproduces failures."""

import re
import shlex
from collections.abc import Sequence

from bot.core.report import Comparison, Pair
from bot.core.run import Case, Run
from bot.core.scope import EXPORT_FLOW
from bot.report.text import plain

LONGEST = 400
MOST_TESTS = 6
COMMIT = re.compile(r"[0-9a-f]{7,64}")
RELEASE = re.compile(r"executorch==[\w.+!-]+")
KEYWORD = re.compile(r"\w[\w.+\[\]-]*")  # what pytest's -k takes as one name


def reproduce(comparison: Comparison, pairs: Sequence[Pair]) -> tuple[str, bool]:
    """A command, and whether it covers all the pairs. Empty if there are no revisions to run."""
    revisions = [_revision(comparison.base), _revision(comparison.head)]
    if not all(revisions):
        return "", False
    cases = [pair.head for pair in pairs if pair.head]
    functions = list(dict.fromkeys(map(_function, cases)))
    for most in (MOST_TESTS, 1):
        chosen = [case for case in cases if _function(case) in functions[:most]]
        flows = [case.flow for case in chosen] or [pairs[0].id.removeprefix("flow:")]
        command = shlex.join(["drpte", "run", *revisions, *_options(comparison, flows, chosen)])
        # A command that had to be cut or cleaned is no longer the same command.
        if len(command) <= LONGEST and plain(command) == command and "``" not in command:
            return command, len(chosen) == len(cases)
    return "", False


def _revision(run: Run) -> str:
    if run.origin != "suite":
        return ""
    if RELEASE.fullmatch(run.label):
        return run.label
    return run.commit[:7] if COMMIT.fullmatch(run.commit) else ""


def _function(case: Case) -> str:
    """The test's name without parameters; for a file that was not collected, the file's."""
    return case.test.partition("[")[0].rpartition("::")[2].rpartition("/")[2]


def _options(comparison: Comparison, flows: Sequence[str], cases: Sequence[Case]) -> list[str]:
    selection = comparison.head.selection
    if set(flows) == {EXPORT_FLOW}:
        return []  # the settings hold the command
    options = []
    for flow in sorted(set(flows) - {"", EXPORT_FLOW}) or selection.flows:
        options += ["--flow", flow]
    files = {case.test.partition("::")[0] for case in cases}
    suites = {suite for suite in selection.suites if any(_holds(suite, file) for file in files)}
    if not all(any(_holds(suite, file) for suite in suites) for file in files):
        suites = set()
    for suite in sorted(suites or selection.suites):
        options += ["--suite", suite]
    keyword = _keyword(cases) if cases else selection.keyword
    return [*options, "-k", keyword] if keyword else options


def _holds(suite: str, file: str) -> bool:
    return f"{file}/".startswith(f"{suite.rstrip('/')}/")


def _keyword(cases: Sequence[Case]) -> str:
    name = cases[0].test.rpartition("::")[2]
    has_parameters = "[" in name and not name.endswith(f"[{cases[0].flow}]")
    if has_parameters and len({case.test for case in cases}) == 1 and KEYWORD.fullmatch(name):
        return name
    functions = list(dict.fromkeys(map(_function, cases)))
    return " or ".join(functions) if all(map(KEYWORD.fullmatch, functions)) else ""
