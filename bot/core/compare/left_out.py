"""Sets aside the stock test files that need a package which neither side has."""

import re

from msgspec.structs import replace

from bot.core.run import STOCK_SUITES, Run
from bot.core.words import listed, named

MISSING = re.compile(
    r"ModuleNotFoundError: No module named '(?P<first>\w+)'"
    r"\nNot installed: (?P<packages>.+)\nTests: ?(?P<tests>.*)"
)


def without_left_out(base: Run, head: Run) -> tuple[Run, Run]:
    """The head gains a note for each. A file that lacks more on the head stays a failure."""
    before, after = _lacking(base), _lacking(head)
    files = [f for f in after if f in before and before[f]["packages"] == after[f]["packages"]]
    if not files:
        return base, head
    notes = tuple(_note(file, after[file]) for file in files)
    base, head = (
        replace(run, cases=tuple(case for case in run.cases if case.test not in files))
        for run in (base, head)
    )
    return base, replace(head, notes=head.notes + notes)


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
    tests = listed((missing["tests"] or file).split(", "), 6)
    return f"Left out, since neither side has {named(missing['packages'])}: {tests}."
