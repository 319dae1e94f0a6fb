"""Judges the unit tests that drpte picked, which were not written for this machine.

Any of them can need an SDK, a simulator, the network, or newer binaries than the wheel's. So such
a test is evidence against a PR only as far as it is known to work here.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from bot.backends import PACKAGE_ROOTS
from bot.core.attempts import BROKEN, recovers, signature
from bot.core.compare.matching.cases import by_test, follow_moves
from bot.core.compare.outcomes.failures import error_line
from bot.core.report import Pair
from bot.core.run import Case, Run
from bot.core.words import counted, in_full, listed

NOT_PASSED = (*BROKEN, "disabled")
LACKS_A_TOOL = re.compile(
    r"No module named '(?!executorch)|No such file or directory: '[^/']+'"
    r"|cannot open shared object|Could not load this library|needs the network"
    r"|not compiled with CUDA|NVIDIA driver|No CUDA|\b(SDK|FVP|[Ss]imulator)\b"
)
LACKS_BINARIES = re.compile(
    r"'_OpNamespace' '\w+' object has no attribute|Missing out variants|Missing operator"
    r"|Backend \w+ is not registered|Unhandled node type"
)
NEEDS_MORE = "skipped, or needing what this machine lacks"
FAILS_ANYWAY = "failing here on the base too"
NOT_BUILT = "failing without the PR's native code, which was not built"


def is_unit_test(case: Case, run: Run) -> bool:
    """drpte picks single files. A team's own rule names a folder, and vouches for its tests."""
    file = case.test_id.file
    return any(root + file in run.selection.tests for root in PACKAGE_ROOTS)


class UnitTestJudge:
    """`is_unbuilt` says whether a test may use changed native code that nothing compiled."""

    def __init__(self, base: Run, head: Run, is_unbuilt: Callable[[Case], bool]) -> None:
        self._base, self._head, self._is_unbuilt = base, head, is_unbuilt
        self._after = by_test(case for case in head.cases if is_unit_test(case, head))
        before = by_test(case for case in base.cases if is_unit_test(case, head))
        self._before = follow_moves(before, self._after)
        cases = [case for test in before.values() for case in test]
        working = [case for case in cases if case.outcome not in NOT_PASSED]
        # A file stands for its tests where the head cannot import it.
        self._working_files = {case.test_id.file for case in working}

    def without_left_out(self) -> tuple[Run, Run]:
        """Drops what cannot tell anything here, and names it in the head's notes."""
        dropped: set[int] = set()
        reasons: dict[str, list[Case]] = defaultdict(list)
        for test, after in self._after.items():
            before, bad = self._before.get(test, []), _not_passed(after)
            if not (bad and (why := self._why_left_out(bad, before))):
                continue
            reasons[why].append(bad[0])
            dropped |= set(map(id, self._dropped_with(after, before)))
        notes = (_note(why, cases) for why, cases in reasons.items())
        head = replace(self._head, notes=(*self._head.notes, *notes))
        return _without(self._base, dropped), _without(head, dropped)

    def _dropped_with(self, after: list[Case], before: list[Case]) -> list[Case]:
        """What both sides lowered before a test gave up is still worth comparing."""
        if after[0].stage == "collect":
            return [*after, *(c for c in self._base.cases if c.test_id.file == after[0].test)]
        ends_alike = len(before) == len(after) and _not_passed(before)
        return _not_passed(after + before) if ends_alike or not before else after + before

    def _why_left_out(self, bad: list[Case], before: list[Case]) -> str:
        case, bad_before = bad[0], _not_passed(before)
        if any(map(recovers, [*bad, *bad_before])):
            return ""  # It can pass here, so it is a flake.
        if bad_before and all(map(_lacks_something, bad)):
            return NEEDS_MORE
        if bad_before:
            return FAILS_ANYWAY if _errors(bad) == _errors(bad_before) else ""
        if self._has_worked(case):
            return NEEDS_MORE if all(map(self._has_a_new_need, bad)) else ""
        if all(map(_lacks_something, bad)):
            return NEEDS_MORE
        return NOT_BUILT if self._is_unbuilt(case) and self._is_edited(case) else ""

    def _has_a_new_need(self, case: Case) -> bool:
        """With no change to native code, an op that is gone was lost by the PR's Python."""
        if case.outcome == "disabled":
            return False  # A new skip is a change to report.
        if self._is_unbuilt(case):
            return _lacks_something(case)
        is_the_tests = self._is_edited(case) and not self._is_raised_by_the_change(case)
        return is_the_tests and _lacks(case, LACKS_A_TOOL)

    def is_excused(self, pair: Pair) -> bool:
        """Whether the findings of this pair are changes to show, and no regressions."""
        case = pair.head or pair.base
        if not (case and is_unit_test(case, self._head)):
            return False
        if case.outcome in BROKEN:
            return self._is_unbuilt(case) or not self._has_worked(case)
        return self._is_edited(case)  # The test passes, and may now lower its model another way.

    def _has_worked(self, case: Case) -> bool:
        before = self._before.get(case.test, [])
        return case.test in self._working_files or len(before) > len(_not_passed(before))

    def _is_raised_by_the_change(self, case: Case) -> bool:
        """A new need of the product's own code is no need of the test's."""
        location = case.diagnosis.location if case.diagnosis else ""
        return location.rpartition(":")[0] in (self._head.changes or ())

    def _is_edited(self, case: Case) -> bool:
        file = case.test_id.file
        return self._base.test_files.get(file) != self._head.test_files.get(file, "")


def _not_passed(cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.outcome in NOT_PASSED]


def _errors(cases: Sequence[Case]) -> set[str]:
    return {signature(case.error) for case in cases}


def _lacks_something(case: Case) -> bool:
    is_skip = case.outcome != "failed"
    return is_skip or _lacks(case, LACKS_A_TOOL) or _lacks(case, LACKS_BINARIES)


def _lacks(case: Case, need: re.Pattern[str]) -> bool:
    words = f"{case.error} {case.diagnosis.runtime_message if case.diagnosis else ''}"
    return bool(need.search(words))


def _without(run: Run, dropped: set[int]) -> Run:
    """A test that loses all its cases has checked nothing, so what it ran is not covered."""
    cases = tuple(case for case in run.cases if id(case) not in dropped)
    gone = {case.test for case in run.cases} - {case.test for case in cases}
    usage = run.usage.without_tests(gone) if gone else run.usage
    return replace(run, cases=cases, usage=usage, reused_cases=min(run.reused_cases, len(cases)))


def _note(why: str, cases: list[Case]) -> str:
    names = [(posixpath.basename(case.test_id.file), case.stage == "collect") for case in cases]
    tests, files = ([name for name, is_file in names if is_file == each] for each in (False, True))
    parts = [f"{counted(len(tests), 'test')} in {in_full(dict.fromkeys(tests))}"] if tests else []
    parts += [f"all of {in_full(files)}"] if files else []
    errors = Counter(filter(None, (error_line(case.error) for case in cases))).most_common()
    said = f" ({listed((error for error, _ in errors), 2)})" if errors else ""
    return f"Left out as {why}: {', and '.join(parts)}{said}."


def note_on_new_tests(head: Run) -> Iterator[str]:
    """Tells a reviewer whether the PR's new tests test its change."""
    new = {case.test_id: case.on_base for case in head.cases if case.on_base}
    if not new:
        return
    passing = [test.short for test, outcome in new.items() if outcome == "passed"]
    words = f"New tests that fail on the base's code: {len(new) - len(passing):,} of {len(new):,}"
    if unimportable := [*new.values()].count("unimportable"):
        words += f" ({unimportable:,} at import)"
    yield f"{words}. Passing there too: {in_full(passing)}." if passing else f"{words}."
