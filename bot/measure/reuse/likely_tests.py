"""Guesses which tests a diff is most likely to affect. A wrong guess only delays the news."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from bot.core.ids import TestId
from bot.core.run import Run
from bot.core.shards import durations
from bot.diff.change import Change, FileChange

MOST_LIKELY_TESTS, LONGEST_SECONDS = 12, 10
COMMON_SHARE = 0.2  # what more of the tests use points to none of them
WORD = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def likely_tests(run: Run, change: Change) -> list[str]:
    """`run` is the base's."""
    seconds, scores = durations(run), _scores(run, change)
    quick = [test for test in scores if test in seconds and seconds[test] <= LONGEST_SECONDS]
    return sorted(quick, key=lambda test: (-scores[test], seconds[test], test))[:MOST_LIKELY_TESTS]


def by_promise(tests: Sequence[str], run: Run, change: Change | None) -> list[str]:
    """New tests come first, and then those that reach the most changed blocks on the base.

    A test that has not run there is judged by the others in its file, and by its name.
    """
    files = change.files if change else ()
    blocks = ((file.path, name) for file in files for name in file.blocks[0])
    reach = Counter(test for block in blocks for test in run.usage.users(block))
    known, of_file = {case.test for case in run.cases}, Counter[str]()
    for test, count in reach.items():
        of_file[TestId.parse(test).file] = max(of_file[TestId.parse(test).file], count)
    scores = _scores(run, change) if change else {}
    words = {word for file in files for word in _words(file) | _words_in(file.path.encode())}
    names = {test: _words_in(TestId.parse(test).function.encode()) & words for test in tests}
    spread = Counter(word for each in names.values() for word in each)
    recorded, turns = set(run.usage.tests), Counter[str]()

    def promise(test: str) -> tuple[float, ...]:
        file = TestId.parse(test).file
        turns[file] -= 1  # files take turns, so that even a short run meets many ops
        rare = (spread[word] for word in names[test] if spread[word] <= COMMON_SHARE * len(tests))
        reached = reach[test] if test in recorded else of_file[file]
        clues = scores.get(test, 0) + sum(1 / count for count in rare)
        return test not in known, reached, clues, turns[file]

    return sorted(tests, key=promise, reverse=True)


def _scores(run: Run, change: Change) -> dict[str, float]:
    """Rare clues weigh most."""
    count = len({case.test for case in run.cases})
    scores: dict[str, float] = defaultdict(float)
    for tests in _clues(run, change):
        for test in tests if len(tests) <= COMMON_SHARE * count else ():
            scores[test] += 1 / len(tests)
    return scores


def _clues(run: Run, change: Change) -> Iterator[frozenset[str]]:
    """The tests that ran each changed function, and those with each op that the diff names."""
    words: set[str] = set()
    for file in (each for each in change.files if each.path in run.usage.ran):
        yield from (run.usage.users((file.path, name)) for name in file.blocks[0])
        words |= _words(file)
    by_op = defaultdict(set)
    for case in run.cases:
        for op in (*(case.delegated or ()), *(case.undelegated or ())):
            by_op[op.partition(".")[0].rpartition("::")[2]].add(case.test)
    for op, tests in by_op.items():
        if {*re.findall("[a-z]+", op)} - {"copy", "d"} <= words:
            yield frozenset(tests)


def _words(file: FileChange) -> set[str]:
    """The words that the edit adds or removes."""
    old, new = (Counter(WORD.findall(b" ".join(lines.values()))) for lines in file.lines)
    return _words_in(b" ".join((old - new) + (new - old)))


def _words_in(text: bytes) -> set[str]:
    return {word.decode().lower() for word in WORD.findall(text)}
