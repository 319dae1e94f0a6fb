"""Chooses the tests whose models the search borrows, and the order in which it tries them."""

import math
from collections import Counter
from collections.abc import Mapping
from pathlib import PurePosixPath
from random import Random
from typing import NamedTuple

from bot.core.ids import TestId
from bot.diff.paths import kind_of
from bot.search.aim import Aim
from bot.search.ops import Ops, Weights, family_of, key_of_op
from bot.suites.generated.model import decoded

MOST_FILES = 4


class Borrowed(NamedTuple):
    test: str  # its name
    model: str  # encoded
    file: str  # its name


def files_near(aim: Aim, sources: Mapping[str, str], ops: Ops) -> list[str]:
    """The files of the nearest tests, and those that are named after the ops of the change."""
    found = {
        path: max(aim.keys.get(key, 0) for key in {"", *ops.in_name(PurePosixPath(path).stem)}) / 3
        for path in sources
        if kind_of(path) == "test" and PurePosixPath(path).name.startswith("test_")
    }
    for test, weight in aim.tests.items():
        if not (file := TestId.parse(test).file).startswith("composites/"):  # All are borrowed.
            found[file] = max(found.get(file, 0), weight)
    best = sorted(found, key=lambda path: (-found[path], path))[:MOST_FILES]
    return [path for path in best if found[path] >= 1]


def ranked(examples: list[Borrowed], aim: Aim, ops: Ops, seed: int) -> list[str]:
    """Those of the nearest tests and the named ops come first. A family that has come must wait."""
    named: Weights = {}
    for op, weight in ops.making(aim.keys).items():
        named[key_of_op(op)] = named.get(key_of_op(op), 0) + weight
    known = {TestId.parse(test): weight for test, weight in aim.tests.items()}
    nearness = {(PurePosixPath(t.file).name, t.name and t.short): known[t] for t in known}
    random, worths = Random(seed), dict[str, float]()
    for test, model, file in sorted(examples):
        near = max(nearness.get((file, name), 0) for name in (test, ""))
        family = family_of(decoded(model))
        fit = sum(named.get(key, 0) for key in family) / math.sqrt(len(family))
        worth = (0.1 + 2 * near + fit) * random.uniform(0.7, 1)
        worths[model] = max(worths.get(model, 0), worth)
    seen = Counter[frozenset[str]]()
    for model in sorted(worths, key=worths.__getitem__, reverse=True):
        seen[family := family_of(decoded(model))] += 1
        worths[model] /= seen[family]
    return sorted(worths, key=worths.__getitem__, reverse=True)
