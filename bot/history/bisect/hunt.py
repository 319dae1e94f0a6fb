"""Narrows a line of commits to the one behind a finding, and checks that it deserves the blame."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.report import Comparison, Finding
from bot.diff.git import GitRepository
from bot.history.bisect.answer import Ending
from bot.history.bisect.bench import Bench
from bot.history.bisect.relapse import likely_menders
from bot.history.bisect.search import Search
from bot.history.bisect.suspects import weights_of
from bot.history.bisect.symptom import HALF
from bot.history.commits import Logged, line_between

QUARTERS = (0.75, 0.25)  # the middle of each half of a change, the later first


@dataclass(frozen=True)
class Catch:
    result: Ending
    line: Sequence[Logged]
    weights: Sequence[float]
    places: range  # of the commits that are left
    step: Comparison | None = None  # the last of them against its parent
    found: Finding | None = None  # in that step


def hunt(repository: GitRepository, bench: Bench, line: Sequence[Logged]) -> Catch:
    weights = weights_of(repository, line, bench.symptom)
    catch = _at_level(repository, bench, line, weights, HALF)
    is_regression = bench.symptom.finding.severity == "regressed"
    if catch.result == "gradual" and is_regression and bench.symptom.is_additive:
        # A small step can lie between two large ones.
        for level in QUARTERS:
            other = _at_level(repository, bench, line, weights, level)
            if other.result in ("found", "range"):
                return other
    return catch


def _at_level(
    repository: GitRepository,
    bench: Bench,
    line: Sequence[Logged],
    weights: Sequence[float],
    level: float,
) -> Catch:
    places = _latest_break(repository, bench, line, weights, level)
    if len(places) > 1:
        return Catch("range", line, weights, places)
    parent, last = line[places.start - 1], line[places.start]
    # From a side branch, the step to its merge holds all that the trunk did meanwhile.
    trunk = last.parents[0]
    if trunk != parent.sha and (on_trunk := bench.sighting(trunk, level)) != "absent":
        fork = repository.ask("merge-base", parent.sha, trunk)
        at_fork = bench.sighting(fork, level) if fork and on_trunk == "present" else "unknown"
        if fork and at_fork == "absent":
            return hunt(repository, bench, line_between(repository, fork, trunk))
        if at_fork == "unknown":
            return Catch("unconfirmed", line, weights, places)
    symptom, step = bench.symptom, bench.compared(parent.sha, last.sha)
    found = symptom.found_in(step)
    result: Ending = "found"
    if not found:
        result = "gradual" if symptom.found_in(step, however_mild=True) else "unconfirmed"
    elif found.severity != "regressed" and symptom.share_of(found) <= HALF:
        result = "gradual"
    return Catch(result, line, weights, places, step, found)


def _latest_break(
    repository: GitRepository,
    bench: Bench,
    line: Sequence[Logged],
    weights: Sequence[float],
    level: float,
) -> range:
    start = 0
    while True:
        search = Search(weights)
        search.note(start, "absent")
        tried = [at for at in range(start + 1, len(line) - 1) if line[at].sha in bench.trials]
        for at in reversed(tried):
            if at > search.absent:
                search.note(at, bench.sighting(line[at].sha, level))
        while (place := search.next_place()) is not None:
            if favourite := search.favourite():
                checks = likely_menders(repository, line, weights, range(favourite, favourite + 1))
                bench.measure_together([line[at].sha for at in search.path_to(favourite) + checks])
            search.note(place, bench.sighting(line[place].sha, level))
        places = range(search.absent + 1, search.present + 1)
        menders = likely_menders(repository, line, weights, places)
        sound = (at for at in menders if bench.sighting(line[at].sha, level) == "absent")
        if not (start := next(sound, 0)):
            return places
