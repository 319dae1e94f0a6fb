"""The script that shows a cause, and the command that reproduces failures."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from bot.core.compare.matching.absences import source_of
from bot.core.digests import digest
from bot.core.ids import DIRECT_FLOW, EXPORT_COMMAND, EXPORT_FLOW, SCRIPTS, WORKING_TREE, TestId
from bot.core.report import Comparison, Finding, Pair
from bot.core.run import SEARCH_SUITE, Case, Run, Selection
from bot.core.words import plain
from bot.report.summary.causes import Cause

MAX_COMMAND_LENGTH = 1000
MOST_TESTS = 6
MOST_SELECTED = 200  # flows and suites; each command looks through them all
COMMIT = re.compile(r"[0-9a-f]{7,64}")
RELEASE = re.compile(r"executorch==[\w.+!-]+")
KEYWORD = re.compile(r"\w[\w.+\[\]-]*")  # what pytest's -k takes as one name
SWITCHES = ("--exact", "--no-shortcuts")
PATH_FLAGS = ("--repo", "--python")


def script_name(cause: Cause, finding: Finding) -> str:
    """The name is made here, from a few safe letters, so that a Run cannot choose it."""
    test = TestId.parse(finding.case.partition("#")[0]).function.rpartition("/")[2]
    words = re.findall("[a-z0-9]+", test.lower().removeprefix("test_"))
    mark = digest([finding.kind, finding.case, cause.subject])[:4]
    return f"{finding.kind}_{'_'.join(words)[:30]}_{mark}.py"


def model_script_name(case: Case) -> str:
    """Of a model that fails on a lone commit."""
    ops = case.test_id.function.removeprefix("test_")[:30]
    return f"{case.stage}_{ops}_{digest([case.id])[:4]}.py"


def script_of(comparison: Comparison, cause: Cause) -> str:
    """The path of the cause's script, or "" if none was written."""
    written = set(comparison.head.scripts)
    names = (script_name(cause, each) for each in cause.findings if written and cause.is_regression)
    return next((f"{SCRIPTS}/{name}" for name in names if name in written), "")


def commands(comparison: Comparison, pairs: Sequence[Pair]) -> Iterator[tuple[str, list[Pair]]]:
    """Yields short commands with the pairs that each runs, if both sides have a revision."""
    revisions = [_revision(comparison.base), _revision(comparison.head)]
    selection = comparison.head.selection
    if not all(revisions) or len(selection.flows) + len(selection.suites) > MOST_SELECTED:
        return
    flags = _known_flags(comparison.head)
    if flags.get("--python") != _known_flags(comparison.base).get("--python"):
        return  # One command cannot give each side its own Python.
    if comparison.head.label == WORKING_TREE:
        revisions.pop()
    if WORKING_TREE in revisions:
        return  # `drpte run` takes the working tree only as the head
    start_of_command = ["drpte", "run", *revisions, *chain.from_iterable(flags.values())]
    by_function: dict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        by_function[_function(pair.head) if pair.head else pair.id].append(pair)
    groups = list(by_function.values())
    for start in range(0, len(groups), MOST_TESTS):
        chosen = [pair for group in groups[start : start + MOST_TESTS] for pair in group]
        cases = [pair.head for pair in chosen if pair.head]
        flows = [pair.head.flow if pair.head else pair.id.removeprefix("flow:") for pair in chosen]
        command = shlex.join([*start_of_command, *_options(comparison, flows, cases)])
        # A command that had to be cut or cleaned is no longer the same command.
        if len(command) <= MAX_COMMAND_LENGTH and plain(command) == command and "``" not in command:
            yield command, chosen


def first_command(comparison: Comparison, pairs: Sequence[Pair]) -> tuple[str, str]:
    """A command, or "", and a label that says how many of the pairs it runs."""
    command, covered = next(commands(comparison, pairs), ("", []))
    is_whole = len(covered) == len(pairs)
    return command, "reproduce" if is_whole else f"reproduce {len(covered):,} of them"


def _known_flags(run: Run) -> dict[str, tuple[str, ...]]:
    """Maps each allowed flag to its arguments. A Run is untrusted, so others are ignored."""
    known: dict[str, tuple[str, ...]] = {}
    words = iter(run.flags)
    for word in words:
        if word in SWITCHES:
            known[word] = (word,)
        elif word in PATH_FLAGS and (path := next(words, "")):
            known[word] = (word, path)
    return known


def _revision(run: Run) -> str:
    if run.origin != "suite":
        return ""
    if RELEASE.fullmatch(run.label) or run.label == WORKING_TREE:
        return run.label
    return run.commit[:7] if COMMIT.fullmatch(run.commit) else ""


def _function(case: Case) -> str:
    """The test's name without parameters; for a file that was not collected, the file's."""
    return case.test_id.function.rpartition("/")[2]


def narrowed(selection: Selection, flows: Sequence[str], cases: Sequence[Case]) -> Selection:
    """A small part of the selection that still runs the tests of these cases."""
    files = set(map(source_of, cases))
    # A direct test uses no flow, but naming one keeps the diff from adding others.
    fallback = ["portable"] if DIRECT_FLOW in flows else selection.flows
    suites = {
        suite
        for suite in selection.suites + selection.tests
        if any(_holds(suite, file) for file in files)
    }
    if not all(any(_holds(suite, file) for suite in suites) for file in files):
        suites = set()
    return Selection(
        flows=tuple(sorted(set(flows) - {"", EXPORT_FLOW, DIRECT_FLOW}) or fallback),
        suites=tuple(sorted(suites or selection.suites)),
        keyword=_keyword(cases) if cases else selection.keyword,
    )


def _options(comparison: Comparison, flows: Sequence[str], cases: Sequence[Case]) -> list[str]:
    if set(map(source_of, cases)) == {EXPORT_COMMAND}:
        return []  # The settings hold the export command.
    few = narrowed(comparison.head.selection, flows, cases)
    if cases and all(case.model for case in cases):  # -k would leave the search out
        few = Selection(few.flows, (SEARCH_SUITE,))
    options = [word for flow in few.flows for word in ("--flow", flow)]
    options += [word for suite in few.suites for word in ("--suite", suite)]
    return [*options, "-k", few.keyword] if few.keyword else options


def _holds(suite: str, file: str) -> bool:
    return f"{file}/".startswith(f"{suite.rstrip('/')}/")


def _keyword(cases: Sequence[Case]) -> str:
    name = cases[0].test_id.short
    has_parameters = "[" in name and not name.endswith(f"[{cases[0].flow}]")
    if has_parameters and len({case.test for case in cases}) == 1 and KEYWORD.fullmatch(name):
        return name
    functions = list(dict.fromkeys(map(_function, cases)))
    return " or ".join(functions) if all(map(KEYWORD.fullmatch, functions)) else ""
