"""The ranges of commits on which cases were broken, or had no result."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from bot.core.attempts import SERIALIZED, signature
from bot.core.words import ranges
from bot.history.entries import CaseKey, Reading
from bot.history.renames import Readings
from bot.history.timeline import Timeline

HowItEnded = Literal["", "fixed", "removed", "changed"]
LOST = "lost"  # stands for the digest of a failure, where there is no result


class Breakage(Struct):
    first: int  # a place
    reason: str  # a sentence
    is_incomplete: bool  # whether results are missing, as when a command or a job failed
    suspects: int  # how many commits, up to the first, can have begun it; 0 if none is recorded
    end: int | None = None  # the first place after it
    ending: HowItEnded = ""
    menders: int = 0  # how many commits, up to the end, can have ended it
    cases: list[CaseKey] = []


def breakages(timeline: Timeline) -> list[Breakage]:
    """Cases that broke and ended together are one item. Those that last come first."""
    found: dict[tuple[int, int | None, str], Breakage] = {}
    for case, readings in timeline.cases.items():
        for each in list(_of_a_case(readings, timeline)):
            key = each.first, each.end, each.ending + signature(each.reason)
            found.setdefault(key, each).cases.append(case)
    recorded, told = timeline.recorded, {b.first for b in found.values() if b.is_incomplete}
    # A run can be incomplete though it lacks no case that the record knows.
    for first, last in ranges(at for at, each in enumerate(recorded) if each.conditions.trouble):
        if first not in told:
            each = _begun(first, first - 1, None, timeline)
            if last + 1 < len(recorded):
                _end(each, last + 1, last, timeline, "fixed")
            found[first, each.end, ""] = each
    return sorted(found.values(), key=lambda each: (each.end is not None, -each.first))


def _of_a_case(readings: Readings, timeline: Timeline) -> Iterator[Breakage]:
    """Each is yielded when it begins, and is given its end later."""
    current, failure, was_tried = None, "", False
    seen = readings[0][0] - 1  # the last place at which it had a result
    for (place, reading), (until, _) in pairwise([*readings, (len(timeline.recorded), None)]):
        if not reading or reading.outcome == "unmeasured":
            # With no result, a case stays as it was until a whole run lacks it too.
            gone = timeline.next_whole(place)
            if gone > place and not current:
                current, failure = _begun(place, seen, None, timeline), LOST
                yield current
            if gone < until and current:
                # What stood for a failed command or import is gone once that works.
                is_mended = current.is_incomplete and failure != LOST
                _end(current, gone, seen, timeline, "fixed" if is_mended else "removed")
                current = None
            continue
        works = reading.outcome in SERIALIZED
        # A model that does not export is skipped. That is a fault unless it was always so.
        is_broken = reading.outcome == "failed" or (reading.outcome == "skipped" and was_tried)
        if current and not (is_broken and reading.failure == failure):
            is_mended = works or (failure == LOST and not is_broken)
            last = place - 1 if failure == LOST else seen
            _end(current, place, last, timeline, "fixed" if is_mended else "changed")
            current = None
        if is_broken and not current:
            current = _begun(place, seen, reading, timeline)
            yield current
        failure, was_tried, seen = reading.failure, was_tried or works or is_broken, until - 1


def _begun(place: int, seen: int, reading: Reading | None, timeline: Timeline) -> Breakage:
    trouble = timeline.recorded[place].conditions.trouble
    reason = reading.reason if reading else trouble
    if reading and not reason:  # An earlier release recorded it.
        is_bare = trouble and not (reading.model or reading.size)
        reason = trouble if is_bare else "The record does not say why."
    suspects = timeline.commits_between(seen, place) if seen >= 0 else 0
    return Breakage(place, reason, reason in trouble, suspects)


def _end(breakage: Breakage, place: int, seen: int, timeline: Timeline, ending: HowItEnded) -> None:
    breakage.end, breakage.ending = place, ending
    breakage.menders = timeline.commits_between(seen, place)
