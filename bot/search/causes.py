"""Confirms and shrinks the models on which the sides differ, and keeps one for each cause."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec.structs import replace

from bot.core.compare.matching.shifts import delegation_shift
from bot.core.compare.outcomes.failures import cause_of
from bot.search.aim import BASE, HEAD, Aim
from bot.search.attempts import WRONG_VALUES, Attempt, Lower, again, breaks, tried
from bot.search.shrinking import shrunk
from bot.suites.generated.model import Model, encoded, short_name
from bot.suites.generated.recipes import Recipe

# A mere change must not take the time in which a failure could be found.
SHRINKING_SECONDS = {"broken": 45, "fixed": 12, "undelegated": 12, "live": 20}
MOST_DOUBTS = 3  # after which a cause is no longer followed
MOST_OF_A_KIND = {"broken": 5, "fixed": 2, "undelegated": 2, "live": 100}

Kind = Literal["broken", "fixed", "undelegated", "live"]
Both = Sequence[Attempt]  # the base's, if there is a base, and the head's


class Found(NamedTuple):
    kind: Kind
    attempts: Both
    cause: object


@dataclass
class Causes:
    lower: Lower
    aim: Aim
    until: float  # by the monotonic clock
    has_base: bool
    found: list[Found] = field(default_factory=list)
    unconfirmed: list[Both] = field(default_factory=list)  # they broke, but not in a new worker
    _doubts: Counter[object] = field(default_factory=Counter)

    def of(self, kind: Kind) -> list[Found]:
        return [each for each in self.found if each.kind == kind]

    def kind_of(self, attempts: Both) -> Kind | None:
        if not self.has_base:
            return "live" if attempts and attempts[0].case.outcome == "failed" else None
        if len(attempts) < 2:
            return None
        base, head = attempts
        if breaks(base, head):
            return "broken"
        if breaks(head, base):
            return "fixed"
        works = not (base.has_failed or head.has_failed)
        return "undelegated" if works and delegation_shift(base.case, head.case).lost else None

    def _cause(self, kind: Kind, attempts: Both) -> object:
        """Wrong values all read alike, so the changed code that they ran tells them apart."""
        if kind == "undelegated":
            return kind, *sorted(delegation_shift(attempts[BASE].case, attempts[HEAD].case).lost)
        failing = attempts[BASE if kind == "fixed" else -1]
        if failing.case.stage != "compare" and failing.case.stage != "crash":
            return kind, symptom_of(failing)
        if kind == "live":
            return kind, symptom_of(failing), frozenset(map(short_name, failing.model.ops))
        changed = (
            each[1:3]
            for attempt in attempts
            for each in attempt.ran
            if each[1:3] in self.aim.blocks
        )
        return kind, symptom_of(failing), frozenset(changed)

    def _is_known(self, kind: Kind, attempts: Both) -> bool:
        cause, ops = self._cause(kind, attempts), {*attempts[-1].model.ops}
        alike = self.of(kind)
        return (
            len(alike) >= MOST_OF_A_KIND[kind]
            or self._doubts[cause] >= MOST_DOUBTS
            or any(each.cause == cause for each in alike)
            or any(
                symptom_of(each.attempts[-1]) == symptom_of(attempts[-1])
                and {*each.attempts[-1].model.ops} <= ops
                for each in alike
            )
        )

    def follow(self, attempts: Both, *, is_small: bool = False) -> None:
        if not (kind := self.kind_of(attempts)) or self._is_known(kind, attempts):
            return
        is_late = time.monotonic() > self.until
        is_first = kind in ("broken", "live") and not self.of(kind)
        if is_late and not (is_small or is_first or kind == "broken"):
            return
        # Each smaller model that hangs too would take its whole time.
        is_costly = (is_late and not is_first) or any(a.case.stage == "timeout" for a in attempts)
        model = attempts[-1].model if is_small or is_costly else self._shrunk(kind, attempts)
        # New workers show that no earlier model had a part in it.
        for each in dict.fromkeys([encoded(model), encoded(attempts[-1].model)]):
            [last] = self.on_both([Recipe(attempts[-1].case.flow, each, in_full=True)])
            if self.kind_of(last) == kind:
                self._doubts[self._cause(kind, attempts)] += 1
                if not self._is_known(kind, last):
                    self.found.append(Found(kind, last, self._cause(kind, last)))
                return
        self._doubts[self._cause(kind, attempts)] += 1
        # A slow model can pass in the longer time of its last try.
        if kind == "broken" and attempts[-1].case.stage != "timeout":
            self.unconfirmed.append(attempts)

    def _shrunk(self, kind: Kind, attempts: Both) -> Model:
        failing, flow = BASE if kind == "fixed" else -1, attempts[-1].case.flow
        # A new failure is worth going past the time for.
        latest = math.inf if kind == "broken" else self.until
        until = min(time.monotonic() + SHRINKING_SECONDS[kind], latest)

        def is_alike(other: Attempt | None) -> bool:
            return other is not None and symptom_of(other) == symptom_of(attempts[failing])

        def first_kept(models: Sequence[Model]) -> Model | None:
            recipes = [Recipe(flow, encoded(each)) for each in models]
            side = BASE if kind == "fixed" else HEAD
            firsts = [t for t in tried(self.lower, side, recipes) if t and is_alike(t)]
            if not self.has_base:
                return firsts[0].model if firsts else None
            for first, other in zip(
                firsts, tried(self.lower, 1 - side, [*map(again, firsts)]), strict=True
            ):
                if (
                    other
                    and self.kind_of([other, first] if side == HEAD else [first, other]) == kind
                ):
                    return first.model
            return None

        return shrunk(attempts[-1].model, first_kept, lambda: time.monotonic() < until)

    def on_both(self, recipes: Sequence[Recipe]) -> list[Both]:
        sides = [tried(self.lower, side, recipes) for side in (BASE, HEAD)[not self.has_base :]]
        return [[each for each in both if each] for both in zip(*sides, strict=True)]


def symptom_of(attempt: Attempt) -> str:
    case = attempt.case
    if not attempt.has_failed:
        return ""
    if case.stage == "run":  # The runtime's first complaint is the cause. Its callers follow.
        case = replace(case, error=case.error.partition("; ")[0], diagnosis=None)
    return WRONG_VALUES if case.error.startswith(WRONG_VALUES) else cause_of(case)
