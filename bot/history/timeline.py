"""The record in the trunk's order. An entry whose commit was force-pushed away is not in it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from bot.history.commits import Logged
from bot.history.entries import CaseKey, Conditions, Reading, Snapshot
from bot.history.ledger import Ledger, supersedes
from bot.history.renames import Readings, follow_renames

NEAR_ENTRIES = 50  # Between entries further apart than this, it is quicker to read every case.


class Recorded(NamedTuple):
    commit: Logged
    number: int  # of the commit in the line, counting those that have no entry
    conditions: Conditions


@dataclass(frozen=True)
class Timeline:
    recorded: list[Recorded]  # oldest first; a place is an index of this
    cases: dict[CaseKey, Readings]
    line: Sequence[Logged]  # with the commits that have no entry
    unreadable: int = 0  # entries

    @cached_property
    def whole(self) -> list[int]:
        """Lists the places at which every case has a result."""
        return [at for at, each in enumerate(self.recorded) if not each.conditions.trouble]

    @property
    def unrecorded(self) -> int:
        """Counts the commits after the last entry."""
        return len(self.line) - 1 - self.recorded[-1].number

    def next_whole(self, place: int) -> int:
        found = bisect_left(self.whole, place)
        return self.whole[found] if found < len(self.whole) else len(self.recorded)

    def latest(self) -> Snapshot:
        last = self.recorded[-1]
        readings = {name: r for name, each in self.cases.items() if (r := each[-1][1])}
        return Snapshot(last.commit.sha, last.conditions, readings)

    def commits_between(self, earlier: int, later: int) -> int:
        """Counts the commits that can have made a change between two places."""
        return self.recorded[later].number - self.recorded[earlier].number

    def stretches(self, case: CaseKey) -> Iterator[tuple[range, Reading | None]]:
        """Yields each reading with the places at which it holds, the latest first."""
        end = len(self.recorded)
        for place, reading in reversed(self.cases.get(case, ())):
            yield range(place, end), reading
            end = place


def timeline_of(ledger: Ledger, line: Sequence[Logged]) -> Timeline:
    as_written: dict[CaseKey, Readings] = defaultdict(list)
    touched: list[list[CaseKey]] = []
    chosen: dict[str, tuple[int, Conditions]] = {}
    for order, entry in enumerate(ledger.written({commit.sha for commit in line})):
        touched.append(list(entry.changes))
        for name, reading in entry.changes.items():
            as_written[name].append((order, reading))
        if entry.commit not in chosen or supersedes(entry.conditions, chosen[entry.commit][1]):
            chosen[entry.commit] = order, entry.conditions

    recorded: list[Recorded] = []
    cases: dict[CaseKey, Readings] = {}
    previous = -1
    for number, commit in enumerate(line):
        if commit.sha not in chosen:
            continue
        order, conditions = chosen[commit.sha]
        start, end = sorted((previous, order))
        is_near = end - start <= NEAR_ENTRIES
        for name in set().union(*touched[start + 1 : end + 1]) if is_near else as_written:
            reading = _as_of(as_written[name], order)
            if reading != (cases[name][-1][1] if name in cases else None):
                cases.setdefault(name, []).append((len(recorded), reading))
        recorded.append(Recorded(commit, number, conditions))
        previous = order
    follow_renames(cases, {at for at, each in enumerate(recorded) if each.conditions.trouble})
    return Timeline(recorded, dict(sorted(cases.items())), line, len(ledger.unreadable))


def _as_of(readings: Readings, order: int) -> Reading | None:
    count = bisect_right(readings, order, key=itemgetter(0))
    return readings[count - 1][1] if count else None
