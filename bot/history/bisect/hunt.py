"""Narrows a line of commits to the one behind a finding, and checks that it deserves the blame."""

from dataclasses import dataclass

from bot.core.report import Comparison, Finding
from bot.history.bisect.answer import Ending
from bot.history.bisect.bench import Bench
from bot.history.bisect.search import Search
from bot.history.bisect.suspects import Suspects
from bot.history.bisect.symptom import HALF
from bot.history.commits import line_between

QUARTERS = (0.75, 0.25)  # the middle of each half of a change, the later first


@dataclass(frozen=True)
class Catch:
    result: Ending
    suspects: Suspects  # of the line that was searched in the end
    places: range  # of the commits that are left
    step: Comparison | None = None  # the last of them against its parent
    found: Finding | None = None  # in that step


def hunt(bench: Bench, suspects: Suspects) -> Catch:
    catch = _at_level(bench, suspects, HALF)
    is_regression = bench.symptom.finding.severity == "regressed"
    if catch.result == "gradual" and is_regression and bench.symptom.is_additive:
        # The halfway step can be a small one between two large ones, so those are sought too.
        others = (_at_level(bench, suspects, level) for level in QUARTERS)
        return next((other for other in others if other.result in ("found", "range")), catch)
    return catch


def _at_level(bench: Bench, suspects: Suspects, level: float) -> Catch:
    repository, symptom = suspects.repository, bench.symptom
    if len(places := _latest_break(bench, suspects, level)) > 1:
        return Catch("range", suspects, places)
    parent, last = suspects.line[places.start - 1 : places.stop]
    # From a side branch, the step to its merge holds all that the trunk did meanwhile.
    trunk = last.parents[0]
    if trunk != parent.sha and (on_trunk := bench.sighting(trunk, level)) != "absent":
        fork = repository.ask("merge-base", parent.sha, trunk)
        at_fork = bench.sighting(fork, level) if fork and on_trunk == "present" else "unknown"
        if fork and at_fork == "absent":
            return hunt(bench, Suspects(repository, line_between(repository, fork, trunk), symptom))
        if at_fork == "unknown":
            return Catch("unconfirmed", suspects, places)
    step = bench.compared(parent.sha, last.sha)
    result: Ending = "found"
    if not (found := symptom.found_in(step)):
        result = "gradual" if symptom.found_in(step, however_mild=True) else "unconfirmed"
    elif found.severity != "regressed" and symptom.share_of(found) <= HALF:
        result = "gradual"
    return Catch(result, suspects, places, step, found)


def _latest_break(bench: Bench, suspects: Suspects, level: float, start: int = 0) -> range:
    """The finding is absent at `start`. If a later commit mended it, the search goes on there."""
    shas, search = [each.sha for each in suspects.line], Search(suspects.weights)
    search.note(start, "absent")
    for place in reversed(range(start + 1, len(shas) - 1)):
        if place > search.absent and shas[place] in bench.trials:
            search.note(place, bench.sighting(shas[place], level))
    while (next_place := search.next_place()) is not None:
        if favourite := search.favourite():
            ahead = search.path_to(favourite) + suspects.menders(range(favourite, favourite + 1))
            bench.measure_together([shas[place] for place in ahead])
        search.note(next_place, bench.sighting(shas[next_place], level))
    places = range(search.absent + 1, search.present + 1)
    for mender in suspects.menders(places):
        if bench.sighting(shas[mender], level) == "absent":
            return _latest_break(bench, suspects, level, mender)
    return places
