"""Which ops lead to the change, going by the cases of the suites that ran it."""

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
    nearness: dict[frozenset[str], float] = defaultdict(float)
    for path in sorted(aim.paths):
        for block, places in run.usage.ran.get(path, {}).items():
            for number in range(len(places)):
                users = run.usage.users_of_statement(path, block, number).intersection(keys)
                nearness[users] = max(nearness[users], aim.weight((side, path, block, number)))
    found: Weights = defaultdict(float)
    for users, weight in nearness.items():
        if len(users) <= COMMON_SHARE * len(keys):
            for key, count in Counter(key for test in users for key in keys[test]).items():
                fit = count / holders[key] * (count / len(users)) ** 0.5
                found[key] = max(found[key], weight * fit)
    return dict(found)
