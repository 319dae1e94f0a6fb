"""Judges the tests that stop running: left out on both sides, dropped on purpose, or lost."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.core.attempts import signature
from bot.core.compare.matching.absences import source_of
from bot.core.report import Finding, Pair
from bot.core.run import STOCK_SUITES, Case, Run
from bot.core.words import in_full, listed, named

MISSING = re.compile(
    r"ModuleNotFoundError: No module named '(?P<first>\w+)'"
    r"\nNot installed: (?P<packages>.+)\nTests: ?(?P<tests>.*)"
)
DROPPED = ("removed", "disabled")
# Without a record of the test files, fewer tests cannot show whether the PR meant to drop them.
LEAST_TESTS_TO_JUDGE = 10


def with_lost_tests(pairs: Sequence[Pair], base: Run, head: Run) -> tuple[Pair, ...]:
    """Makes a regression of each removed or disabled case that no edit to the tests explains."""
    dropped = [pair for pair in pairs if any(each.kind in DROPPED for each in pair.findings)]
    if not dropped:
        return tuple(pairs)
    unedited = list(_unedited(dropped, pairs, base, head))
    enabled = {(case.flow, case.test) for case in base.cases if case.outcome != "disabled"}
    tests = Counter(flow for flow, _ in enabled)
    lost = Counter(flow for flow, _ in {(_case(p).flow, _case(p).test) for p in unedited})
    is_recorded = base.test_files and head.test_files
    suites = [name for name in base.test_files if name.endswith("/")]
    if is_recorded and all(base.test_files[name] == head.test_files.get(name) for name in suites):
        flows = set(lost)
    else:  # A conftest or a flow's list of skips explains a few, but not most.
        least = 2 if is_recorded else LEAST_TESTS_TO_JUDGE
        flows = {flow for flow, count in lost.items() if count >= least and 2 * count > tests[flow]}
    guilty = {id(pair) for pair in unedited if _case(pair).flow in flows}
    return tuple(pair.revised(_regressed) if id(pair) in guilty else pair for pair in pairs)


def _unedited(dropped: list[Pair], pairs: Sequence[Pair], base: Run, head: Run) -> Iterator[Pair]:
    """The dropped cases that ran on the base, and whose test file is not known to differ."""
    # A test that only got other parameters has as many new cases.
    replacements = Counter(
        _function(pair.head)
        for pair in pairs
        if pair.head and not pair.base and pair.head.outcome != "disabled"
    )
    for pair in dropped:
        case = _case(pair)
        before, after = (run.test_files.get(source_of(case)) for run in (base, head))
        if case.is_file or (pair.base and pair.base.outcome == "disabled"):
            continue
        if base.test_files and head.test_files and before != after:
            continue
        if pair.head is None and replacements[_function(case)] > 0:
            replacements[_function(case)] -= 1
            continue
        yield pair


def _case(pair: Pair) -> Case:
    case = pair.base or pair.head
    assert case
    return case


def _function(case: Case) -> tuple[str, str]:
    return case.flow, f"{case.test_id.file} {case.test_id.function}"


def _regressed(finding: Finding) -> Finding:
    return replace(finding, severity="regressed") if finding.kind in DROPPED else finding


def without_left_out(base: Run, head: Run) -> tuple[Run, Run]:
    """Drops the test files that both sides cannot import for one reason, and notes each."""
    before, after = _lacking(base), _lacking(head)
    files = [f for f in after if f in before and before[f]["packages"] == after[f]["packages"]]
    notes = tuple(_note(file, after[file]) for file in files)
    if unimportable := sorted(_unimportable(base).items() & _unimportable(head).items()):
        files += [file for file, _ in unimportable]
        names = in_full(file.rpartition("/")[2] for file, _ in unimportable)
        errors = listed(
            dict.fromkeys(c.error for c in head.cases if c.test in dict(unimportable)), 2
        )
        notes += (f"Left out, since neither side can import them: {names} ({errors}).",)
    for case in _new_and_lacking(base, head):
        files.append(case.test)
        notes += (f"Left out, since it needs a package: {named(case.test)} ({named(case.error)}).",)
    if not files:
        return base, head
    return _without(base, files), replace(_without(head, files), notes=head.notes + notes)


def _without(run: Run, files: list[str]) -> Run:
    cases = tuple(case for case in run.cases if case.test not in files)
    return replace(run, cases=cases, reused_cases=min(run.reused_cases, len(cases)))


def _unimportable(run: Run) -> dict[str, str]:
    """The folders of tests that a team's rule adds can need more than pip supplies."""
    folders = tuple(f"{path}/" for path in run.selection.tests)
    cases = (case for case in run.cases if case.stage == "collect" and case.outcome == "failed")
    return {case.test: signature(case.error) for case in cases if case.test.startswith(folders)}


def _new_and_lacking(base: Run, head: Run) -> list[Case]:
    """The test files that the PR adds, and that import a package which we do not install."""
    new = _unimportable(head).keys() - base.test_files.keys()
    return [
        case
        for case in head.cases
        if case.test in new
        and re.fullmatch(r"ModuleNotFoundError: No module named '(?!executorch)\w+'", case.error)
        and case.diagnosis
        and case.diagnosis.location.startswith(f"{case.test}:")
    ]


def _lacking(run: Run) -> dict[str, re.Match[str]]:
    folders = tuple(f"{suite}/" for suite in run.selection.suites if suite in STOCK_SUITES)
    return {
        case.test: match
        for case in run.cases
        if case.stage == "collect"
        and case.test.startswith(folders)
        and (match := MISSING.fullmatch(case.error))
        and match["first"] in match["packages"].split(", ")
    }


def _note(file: str, missing: re.Match[str]) -> str:
    tests = in_full((missing["tests"] or file).split(", "))
    return f"Left out, since neither side has {named(missing['packages'])}: {tests}."
