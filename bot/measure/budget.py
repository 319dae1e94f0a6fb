"""Spends a limited time on the tests that are likeliest to show what a PR does."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass

from bot.core.run import Run
from bot.core.shards import durations
from bot.diff.change import Change
from bot.measure.reuse.likely_tests import by_promise
from bot.measure.reuse.results import Results
from bot.measure.reuse.rules import plan_reuse
from bot.measure.reuse.starting_points import RUNS_OF_A_SELECTED_TEST
from bot.measure.side.side import NO_HURRY, Pace, Work

LEAST_ROUND_SECONDS = 5
# The first round is short, since it cannot know yet which tests reach the change.
FIRST_SHARE = 0.25


def unmeasured_tests(run: Run) -> set[str]:
    """A test that gave a reason for measuring nothing has had its turn."""
    return {case.test for case in run.cases if case.outcome == "unmeasured" and not case.error}


@dataclass(frozen=True)
class Budget:
    until: float = math.inf  # by the monotonic clock
    change: Change | None = None

    @property
    def seconds_left(self) -> float:
        return self.until - time.monotonic()

    def first_round(self, known: Run) -> Pace:
        return self._pace(known, FIRST_SHARE * self.seconds_left)

    def spent_on(self, base: Results) -> Results:
        """Measures more of the base, for as long as that leaves the head time to follow."""
        waiting, side = unmeasured_tests(base.run), base.side
        while waiting and math.isfinite(self.until) and not side.is_stopped:
            seconds = (self.seconds_left - self._work_for_the_head(base.run) / side.jobs) / 2
            if seconds < LEAST_ROUND_SECONDS:
                break
            base = base.with_work(Work(waiting, pace=self._pace(base.run, seconds)))
            before, waiting = waiting, unmeasured_tests(base.run)
            if waiting == before:
                break
        return base

    def of_the_head(self, base: Run) -> Pace:
        """A test that the base did not reach could not be compared."""
        seconds = max(self.seconds_left, LEAST_ROUND_SECONDS)
        return self._pace(base, seconds, unmeasured_tests(base))

    def _pace(self, known: Run, seconds: float, left_out: Collection[str] = ()) -> Pace:
        if math.isinf(self.until):
            return NO_HURRY
        return Pace(
            seconds,
            lambda tests: by_promise([t for t in tests if t not in left_out], known, self.change),
        )

    def _work_for_the_head(self, base: Run) -> float:
        seconds = durations(base)
        reuse = self.change and plan_reuse(base, self.change)
        selected = sum(seconds.get(test, 0) for test in reuse.tests) if reuse else math.inf
        return min(sum(seconds.values()), RUNS_OF_A_SELECTED_TEST * selected)
