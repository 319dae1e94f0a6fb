"""The order in which a bisection tries commits."""

import math
import random

import pytest

from bot.history.bisect.search import Search


def searched(weights, culprit, broken=()):
    search, tried = Search(weights), []
    while (place := search.next_place()) is not None:
        tried.append(place)
        seen = "present" if place >= culprit else "absent"
        search.note(place, "unknown" if place in broken else seen)
    assert len(tried) == len(set(tried))
    return range(search.absent + 1, search.present + 1), tried


@pytest.mark.parametrize("seed", range(5))
def test_whatever_the_weights_the_answer_holds_the_culprit(seed):
    chance = random.Random(seed)
    for _ in range(200):
        count = chance.randint(1, 60)
        weights = [0, *chance.choices([0, 0, 0, 1, 9], k=count)]
        culprit, start = chance.randint(1, count), chance.randint(1, count)
        broken = set(range(start, min(count, start + chance.choice([0, 1, 8]))))
        left, _ = searched(weights, culprit, broken)
        assert culprit in left
        assert set(left[:-1]) <= broken  # it is no wider than it has to be


def test_only_suspects_and_their_parents_are_tried():
    weights = [place % 25 == 7 for place in range(400)]
    for culprit in range(7, 400, 25):
        left, tried = searched(weights, culprit)
        assert list(left) == [culprit]
        assert all(weights[place] or weights[place + 1] for place in tried)
        assert len(tried) <= math.log2(16) + 2


def test_a_likely_suspect_takes_two_trials():
    weights = [16 if place == 132 else place % 25 == 7 for place in range(400)]
    assert sorted(searched(weights, 132)[1]) == [131, 132]


def test_with_no_suspect_it_halves_the_commits():
    left, tried = searched([0] * 1025, 700)
    assert (list(left), len(tried)) == ([700], 10)


def test_a_long_broken_stretch_is_not_walked():
    weights = [place in (10, 300, 350) for place in range(400)]
    left, tried = searched(weights, 300, broken=range(10, 300))
    assert left == range(10, 301)
    assert len(tried) <= 6


def test_the_path_to_a_favourite_is_known_ahead_and_changes_nothing():
    search = Search([0, 1, 0, 0, 3, 0, 1, 0])
    assert search.favourite() == 4
    assert sorted(search.path_to(4)) == [3, 4]
    assert (search.absent, search.present) == (0, 7)
    assert Search([0, 1, 0, 1]).favourite() is None
    assert Search([0, 0, 0]).favourite() is None
