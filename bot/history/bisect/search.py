"""Chooses the next commit to try. The weights only steer it: the answer rests on what was tried."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Literal

Sighting = Literal["absent", "present", "unknown"]


@dataclass
class Search:
    """Commits go by their place in the line. The finding is absent at 0 and present at the end."""

    weights: Sequence[float]  # how likely each is to have brought it; 0 if it cannot have
    absent: int = field(init=False, default=0)  # the last place known to be without it
    present: int = field(init=False)
    unknown: set[int] = field(init=False, default_factory=set)

    def __post_init__(self) -> None:
        self.present = len(self.weights) - 1
        self._sums = list(accumulate(self.weights))

    def note(self, place: int, sighting: Sighting) -> None:
        if sighting == "absent":
            self.absent = place
        elif sighting == "present":
            self.present = place
        else:
            self.unknown.add(place)

    def next_place(self) -> int | None:
        """Halves the heaviest stretch that is left, which also leads away from broken commits."""
        inside = sorted(each for each in self.unknown if self.absent < each < self.present)
        stretches = [
            (start, end)
            for start, end in pairwise([self.absent, *inside, self.present])
            if end - start > 1 and not self._stays_broken(start, end)
        ]
        if not stretches:
            return None
        start, end = max(stretches, key=lambda ends: (self._weight(*ends), ends[1] - ends[0]))

        def cost(place: int) -> tuple[float, float, int]:
            imbalance = abs(self._weight(start, place) - self._weight(place, end))
            # The search ends on a suspect and its parent, so trying one of those can save a step.
            beside = max(self.weights[place], self.weights[place + 1])
            return imbalance, -beside, abs(2 * place - start - end)

        return min(range(start + 1, end), key=cost)

    def favourite(self) -> int | None:
        """Returns the place that is likelier than all the others that are left, together."""
        place = max(range(self.absent + 1, self.present + 1), key=self.weights.__getitem__)
        return place if 2 * self.weights[place] > self._weight(self.absent, self.present) else None

    def path_to(self, culprit: int) -> list[int]:
        """Returns the places that are still to be tried if that one brought the finding."""
        search, path = copy.copy(self), []
        while (place := search.next_place()) is not None:
            search.note(place, "present" if place >= culprit else "absent")
            path.append(place)
        return path

    def _weight(self, start: int, end: int) -> float:
        return self._sums[end] - self._sums[start]

    def _stays_broken(self, start: int, end: int) -> bool:
        return {start, end} <= self.unknown and not self._weight(start, end - 1)
