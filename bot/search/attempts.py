"""One model's result on one side, and how strictly it is judged."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.attempts import BROKEN
from bot.core.compare.precisions import poor_db
from bot.core.run import Case, Run
from bot.search.aim import Site
from bot.suites.generated.model import Model, decoded, encoded
from bot.suites.generated.recipes import Recipe

LEAST_FALL_DB = 10  # a model that was near the limit on the base can cross it by rounding
WRONG_VALUES = "the outputs are"

# Takes a side, recipes as JSON by the name of their test, and whether each needs a new worker.
Lower = Callable[[int, dict[str, str], bool], Run]


class Attempt(NamedTuple):
    model: Model
    case: Case
    ran: frozenset[Site]

    @property
    def has_failed(self) -> bool:
        """A kernel that the runtime lacks is a failure only where the other side runs."""
        return self.case.outcome in (*BROKEN, "no_kernel")


def tried(lower: Lower, side: int, recipes: Sequence[Recipe]) -> list[Attempt | None]:
    """None stands for a recipe that gave no valid model, or was not reached."""
    if not recipes:
        return []
    tests = {
        f"model {number}::{each.flow}": json.dumps(each) for number, each in enumerate(recipes)
    }
    run = lower(side, tests, any(each.in_full for each in recipes))
    ran = dict(_statements(run, side))
    cases = {case.test: judged(case) for case in run.cases if case.model}
    return [
        Attempt(decoded(cases[test].model), cases[test], ran.get(test, frozenset()))
        if test in cases
        else None
        for test in tests
    ]


def again(attempt: Attempt, *, in_full: bool = False) -> Recipe:
    return Recipe(attempt.case.flow, encoded(attempt.model), in_full=in_full)


def _statements(run: Run, side: int) -> Iterator[tuple[str, frozenset[Site]]]:
    by_group: list[list[Site]] = [[] for _ in run.usage.groups]
    for path, blocks in run.usage.ran.items():
        for block, places in blocks.items():
            for number, place in enumerate(places):
                by_group[place].append(_statement(side, path, block, number))
    bits = [int(each, 16) for each in run.usage.groups]
    for number, test in enumerate(run.usage.tests):
        groups = (each for each, users in zip(by_group, bits, strict=True) if users >> number & 1)
        yield test, frozenset().union(*groups)


@cache
def _statement(side: int, path: str, block: str, number: int) -> Site:
    """Every model runs thousands of the same statements, which this lets them share."""
    return side, path, block, number


def judged(case: Case) -> Case:
    decibels = case.snr_db if case.steady_snr_db is None else case.steady_snr_db
    if case.outcome != "passed" or decibels is None or decibels >= poor_db(case):
        return case
    limit = f"where {case.precision} should give over {poor_db(case)} dB"
    words = f"{WRONG_VALUES} {decibels:.1f} dB from the float model's, {limit}"
    return replace(case, outcome="failed", stage="compare", error=words)


def breaks(before: Attempt, after: Attempt) -> bool:
    """Whether the model works on one side and clearly fails on the other."""
    old, new = before.case, after.case
    if before.has_failed or not after.has_failed:
        return False
    if new.error.startswith(WRONG_VALUES) and new.snr_db is not None:
        return old.snr_db is not None and old.snr_db >= max(
            poor_db(old), new.snr_db + LEAST_FALL_DB
        )
    # A program that was never run may have been as broken as the one that now runs.
    return old.outcome == "passed" or new.stage not in (None, "run", "compare")
