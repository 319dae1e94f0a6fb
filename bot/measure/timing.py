"""Times two programs in turns, until their ratio is clear or the time is up."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

# Takes whether to load the program anew, and returns the milliseconds of one call.
Turn = Callable[[bool], float]

ROUNDS_A_BATCH, MOST_BATCHES = 7, 9
LEAST_BATCHES_APART = 3  # an alarm takes more proof than an all-clear
LEAST_ROUNDS, MOST_MILLISECONDS = 3, 15_000
CONFIDENCE = 0.98


class Timing(NamedTuple):
    base_ms: float
    head_ms: float
    noise_percent: float


def timed(base: Turn, head: Turn, threshold_percent: float) -> Timing:
    """Each batch loads both anew, since where a program lands in memory can change its speed."""
    rounds: list[tuple[float, float]] = []
    for number in range(ROUNDS_A_BATCH * MOST_BATCHES):
        # Who goes first alternates, so that a drift in the machine's speed falls on both.
        order, is_new_batch = -1 if number % 2 else 1, number % ROUNDS_A_BATCH == 0
        before, after = [max(1e-6, turn(is_new_batch)) for turn in (base, head)[::order]][::order]
        rounds.append((before, after))
        timing, (batches, rest) = _summary(rounds), divmod(len(rounds), ROUNDS_A_BATCH)
        change = 100 * (max(timing[:2]) / min(timing[:2]) - 1)
        is_same = change + timing.noise_percent < threshold_percent
        is_apart = (
            batches >= LEAST_BATCHES_APART and change - timing.noise_percent > threshold_percent
        )
        is_late = len(rounds) >= LEAST_ROUNDS and sum(map(sum, rounds)) > MOST_MILLISECONDS
        if is_late or (not rest and (is_same or is_apart)):
            break
    return timing


def in_turns(
    base: Callable[[], Sequence[float]], head: Callable[[], Sequence[float]]
) -> list[Timing]:
    """One batch of a costly measurement that gives several figures, with a Timing for each."""
    rounds: list[list[list[float]]] = []
    deadline = time.monotonic() + 2 * MOST_MILLISECONDS / 1000
    while len(rounds) < (ROUNDS_A_BATCH if time.monotonic() < deadline else LEAST_ROUNDS):
        order = -1 if len(rounds) % 2 else 1
        rounds.append([[max(1e-6, n) for n in turn()] for turn in (base, head)[::order]][::order])
    return [_summary([(a[n], b[n]) for a, b in rounds]) for n in range(len(rounds[0][0]))]


def _summary(rounds: list[tuple[float, float]]) -> Timing:
    """The noise is the reach of the median ratio's confidence interval, from the sign test."""
    ratios, count = sorted(after / before for before, after in rounds), len(rounds)
    tails = (sum(math.comb(count, n) for n in range(k + 1)) / 2**count for k in range(count))
    outliers = max(0, sum(2 * tail <= 1 - CONFIDENCE for tail in tails) - 1)
    ratio, before = statistics.median(ratios), statistics.median(each for each, _ in rounds)
    noise = max(ratio / ratios[outliers], ratios[-1 - outliers] / ratio) - 1
    return Timing(float(f"{before:.4g}"), float(f"{before * ratio:.4g}"), round(100 * noise, 1))
