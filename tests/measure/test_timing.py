"""The statistics of timing, on a made-up clock."""

import itertools
import random

from bot.measure.timing import timed


def noisy(milliseconds, generator):
    return lambda is_first: (
        milliseconds * generator.lognormvariate(0, 0.1) * generator.choice([1] * 5 + [3])
    )


def is_slower(timing):
    return 100 * (timing.head_ms / timing.base_ms - 1) > max(20, 10 + timing.noise_percent)


def test_noise_raises_no_alarm_and_hides_no_slowdown():
    generator = random.Random(0)
    assert not any(
        is_slower(timed(noisy(9, generator), noisy(9, generator), 20)) for _ in range(200)
    )
    assert all(
        is_slower(timed(noisy(9, generator), noisy(13.5, generator), 20)) for _ in range(200)
    )


def test_a_machine_that_slows_down_blames_neither_side():
    ticks = itertools.count(100, 3)
    timing = timed(lambda _: next(ticks), lambda _: next(ticks), 20)
    assert abs(timing.head_ms / timing.base_ms - 1) < 0.03


def test_a_very_slow_model_gets_few_turns():
    turns = []
    timing = timed(lambda _: 20, lambda _: turns.append(1) or 9000, 20)
    assert (len(turns), timing.base_ms, timing.head_ms) == (3, 20, 9000)
