"""Which ops and tests lead to the change, going by the cases of the suites that ran it."""

from collections import Counter, defaultdict

from bot.core.ids import TestId
from bot.core.run import Run
from bot.search.aim import Aim
from bot.search.ops import Ops, Weights, keys_of

COMMON_SHARE = 0.6  # a statement that more of the tests run points to none of them


def keys_that_reach(run: Run, side: int, aim: Aim, ops: Ops) -> Weights:
    """An op counts if most tests that hold it ran a statement, and it explains many of those."""
    keys: dict[str, set[str]] = defaultdict(set)
    for case in run.cases:
        keys[case.test] |= keys_of(case.delegated, case.undelegated)
        # Only a test's name tells a `Conv1d` from a `Conv2d`.
        keys[case.test] |= ops.in_name(TestId.parse(case.test).function)
    holders = Counter(key for each in keys.values() for key in each)
    found: Weights = defaultdict(float)
    for users, weight in _nearness(run, side, aim).items():
        for key, count in Counter(key for test in users for key in keys[test]).items():
            fit = count / holders[key] * (count / len(users)) ** 0.5
            found[key] = max(found[key], weight * fit)
    return dict(found)


def tests_that_reach(run: Run, side: int, aim: Aim, any_flow: str) -> Weights:
    """A test counts for more if few others ran its statement. `any_flow` replaces its flow."""
    names = {each.test: each.test.replace(f"[{each.flow}", f"[{any_flow}") for each in run.cases}
    found: Weights = defaultdict(float)
    for users, weight in _nearness(run, side, aim).items():
        for test in map(names.__getitem__, users):
            found[test] = max(found[test], weight / len(users) ** 0.2)
    return dict(found)


def _nearness(run: Run, side: int, aim: Aim) -> dict[frozenset[str], float]:
    """For each set of tests that alone ran a statement, how near that is to the change."""
    tests, nearness = {case.test for case in run.cases}, defaultdict[frozenset[str], float](float)
    for path in sorted(aim.paths):
        for block, places in run.usage.ran.get(path, {}).items():
            for number in range(len(places)):
                users = run.usage.users_of_statement(path, block, number) & tests
                if len(users) <= COMMON_SHARE * len(tests):
                    nearness[users] = max(nearness[users], aim.weight((side, path, block, number)))
    return nearness
