"""Guesses which tests a diff is most likely to affect. A wrong guess only delays the news."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from bot.core.run import Run
from bot.core.shards import durations
from bot.diff.change import Change

MOST_LIKELY_TESTS, LONGEST_SECONDS = 12, 10
COMMON_SHARE = 0.2  # what more of the tests use points to none of them
WORD = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def likely_tests(run: Run, change: Change) -> list[str]:
    """`run` is the base's. Rare clues weigh most."""
    seconds = durations(run)
    scores: dict[str, float] = defaultdict(float)
    for tests in _clues(run, change):
        for test in tests if len(tests) <= COMMON_SHARE * len(seconds) else ():
            scores[test] += 1 / len(tests)
    quick = [test for test in scores if test in seconds and seconds[test] <= LONGEST_SECONDS]
    return sorted(quick, key=lambda test: (-scores[test], seconds[test], test))[:MOST_LIKELY_TESTS]


def _clues(run: Run, change: Change) -> Iterator[frozenset[str]]:
    """The tests that ran each changed function, and those with each op that the diff names."""
    words: set[str] = set()
    for file in (each for each in change.files if each.path in run.usage.ran):
        yield from (run.usage.users((file.path, name)) for name in file.blocks[0])
        old, new = (Counter(WORD.findall(b" ".join(lines.values()))) for lines in file.lines)
        words |= {word.decode().lower() for word in (old - new) + (new - old)}
    by_op = defaultdict(set)
    for case in run.cases:
        for op in (*(case.delegated or ()), *(case.undelegated or ())):
            by_op[op.partition(".")[0].rpartition("::")[2]].add(case.test)
    for op, tests in by_op.items():
        if {*re.findall("[a-z]+", op)} - {"copy", "d"} <= words:
            yield frozenset(tests)
