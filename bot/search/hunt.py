"""Runs the search: shares the time among the flows, and confirms and shrinks what differs."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bot.core.compare.matching.shifts import delegation_shift
from bot.core.compare.outcomes.failures import cause_of
from bot.search.aim import BASE, HEAD, Aim, Site
from bot.search.attempts import WRONG_VALUES, Attempt, Lower, again, breaks, tried
from bot.search.explorer import Explorer
from bot.search.shrinking import shrunk
from bot.suites.generated.model import Model, encoded, short_name
from bot.suites.generated.recipes import Recipe
from bot.suites.generated.source import in_brief

logger = logging.getLogger(__name__)

FIRST_ROUND, ROUND = 8, 16  # models, after which the explorer learns
ON_THE_BASE_TOO = 6  # one of this many models is compared, even if it gives no reason to
# A flow is done after this many models with no new branch, or fewer if none ran a changed file.
PATIENCE, PATIENCE_FROM_AFAR = 400, 120
MOST_SHRINKING_SECONDS = 45
MOST_OF_A_KIND = {"broken": 5, "fixed": 2, "undelegated": 2, "live": 100}

Kind = Literal["broken", "fixed", "undelegated", "live"]
Both = Sequence[Attempt]  # the base's, if there is a base, and the head's


class Found(NamedTuple):
    kind: Kind
    attempts: Both
    cause: object


@dataclass
class Hunt:
    lower: Lower
    aim: Aim
    explorers: Sequence[Explorer]
    until: float  # by the monotonic clock
    has_base: bool = True
    on_round: Callable[["Hunt"], bool] = lambda hunt: False  # returns whether to stop
    found: list[Found] = field(default_factory=list)
    models: Counter[str] = field(default_factory=Counter)  # by flow
    working: int = 0  # the models that worked on the head
    reaching: int = 0  # those that ran a changed function
    covered: set[Site] = field(default_factory=set)  # in the changed files
    # Of the models made from a fixed one, those that fail on both sides as it did on the base.
    unfixed: list[Both] = field(default_factory=list)
    neighbours: int = 0
    _doubts: Counter[object] = field(default_factory=Counter)

    def run(self) -> None:
        while time.monotonic() < self.until and not self.on_round(self):
            if not (explorer := self._next_flow()):
                return
            start = time.monotonic()
            suspects = self._round(explorer)
            explorer.seconds += time.monotonic() - start
            for attempts in sorted(suspects, key=lambda both: len(both[-1].model.calls)):
                self._follow(attempts)

    def replay(self, recipes: Sequence[Recipe]) -> None:
        """A model that was found at an earlier push is judged again, whatever the time."""
        for attempts in filter(None, self._on_both(recipes)):
            self._count(attempts, is_neighbour=False)
            self._follow(attempts, is_small=True)

    def _next_flow(self) -> Explorer | None:
        """A flow gets time for each changed statement that it reaches, and more if few flows do."""
        reached = {e.flow: [*filter(self.aim.is_changed, e.reached)] for e in self.explorers}
        flows_at = Counter(each for statements in reached.values() for each in statements)

        def lead(explorer: Explorer) -> float:
            share = sum(1 / flows_at[each] for each in reached[explorer.flow]) / (
                len(flows_at) or 1
            )
            return explorer.seconds / (0.1 + share)

        def is_done(explorer: Explorer) -> bool:
            is_afar = self.aim.paths and not explorer.reached
            return explorer.idle >= (PATIENCE_FROM_AFAR if is_afar else PATIENCE)

        return min((e for e in self.explorers if not is_done(e)), key=lead, default=None)

    def _round(self, explorer: Explorer) -> list[Both]:
        recipes = explorer.recipes(ROUND if self.models[explorer.flow] > ROUND else FIRST_ROUND)
        heads = tried(self.lower, HEAD, recipes)
        wanted = {
            n: t for n, t in enumerate(heads) if t and self._needs_base(n, t, explorer, recipes[n])
        }
        bases = dict(
            zip(wanted, tried(self.lower, BASE, [*map(again, wanted.values())]), strict=True)
        )
        suspects: list[Both] = []
        explorer.idle += not any(heads) and len(heads)
        for number, (recipe, head) in enumerate(zip(recipes, heads, strict=True)):
            attempts = [each for each in (bases.get(number), head) if each]
            kind = self._kind(attempts)
            explorer.learn(recipe, attempts, is_fixed=kind == "fixed")
            suspects += [attempts] if kind else []
            if head:
                _log(recipe, attempts, kind)
                parent = explorer.parent_of(recipe)
                self._count(attempts, is_neighbour=bool(parent and parent.is_fixed))
        return suspects

    def _needs_base(self, number: int, head: Attempt, explorer: Explorer, recipe: Recipe) -> bool:
        if not self.has_base:
            return False
        parent, news = explorer.parent_of(recipe), explorer.news_in(head)
        # A new branch in a changed file, or an op that is left to a kernel for the first time.
        is_telling = any(s[1] in self.aim.paths for s in head.ran & news) or any(
            (op, False) in news for op in head.case.undelegated or ()
        )
        is_due = number % ON_THE_BASE_TOO == 0 or bool(parent and parent.is_fixed and number % 2)
        return head.has_failed or ((is_telling or is_due) and self.aim.may_differ(head.ran))

    def _count(self, attempts: Both, *, is_neighbour: bool) -> None:
        head = attempts[-1]
        self.models[head.case.flow] += 1
        self.working += not head.has_failed
        self.reaching += any(each[1:3] in self.aim.blocks for each in head.ran)
        for attempt in attempts:
            if not attempt.has_failed:
                self.covered |= {each for each in attempt.ran if each[1] in self.aim.paths}
        self.neighbours += is_neighbour
        cured = (_symptom(each.attempts[BASE]) for each in self.found if each.kind == "fixed")
        if is_neighbour and all(each.has_failed for each in attempts) and _symptom(head) in cured:
            self.unfixed += [attempts] if attempts[1:] else []

    def _kind(self, attempts: Both) -> Kind | None:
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
            return kind, _symptom(failing)
        if kind == "live":
            return kind, _symptom(failing), frozenset(map(short_name, failing.model.ops))
        changed = (
            each[1:3]
            for attempt in attempts
            for each in attempt.ran
            if each[1:3] in self.aim.blocks
        )
        return kind, _symptom(failing), frozenset(changed)

    def _is_known(self, kind: Kind, attempts: Both) -> bool:
        cause, ops = self._cause(kind, attempts), {*attempts[-1].model.ops}
        alike = [each for each in self.found if each.kind == kind]
        return (
            len(alike) >= MOST_OF_A_KIND[kind]
            or self._doubts[cause] > 2
            or any(each.cause == cause for each in alike)
            or any(
                _symptom(each.attempts[-1]) == _symptom(attempts[-1])
                and {*each.attempts[-1].model.ops} <= ops
                for each in alike
            )
        )

    def _follow(self, attempts: Both, *, is_small: bool = False) -> None:
        if not (kind := self._kind(attempts)) or self._is_known(kind, attempts):
            return
        is_late = time.monotonic() > self.until
        is_first = kind in ("broken", "live") and all(each.kind != kind for each in self.found)
        if is_late and not (is_small or is_first):
            return
        model = attempts[-1].model if is_small else self._shrunk(kind, attempts)
        # New workers show that no earlier model had a part in it.
        for each in dict.fromkeys([encoded(model), encoded(attempts[-1].model)]):
            [last] = self._on_both([Recipe(attempts[-1].case.flow, each, in_full=True)])
            if self._kind(last) == kind:
                self._doubts[self._cause(kind, attempts)] += 1
                if not self._is_known(kind, last):
                    self.found.append(Found(kind, last, self._cause(kind, last)))
                return
        self._doubts[self._cause(kind, attempts)] += 1

    @property
    def has_broken(self) -> bool:
        return any(each.kind == "broken" for each in self.found)

    def _shrunk(self, kind: Kind, attempts: Both) -> Model:
        failing, flow = BASE if kind == "fixed" else -1, attempts[-1].case.flow
        # A new failure is worth going past the time for.
        latest = math.inf if kind == "broken" else self.until
        until = min(time.monotonic() + MOST_SHRINKING_SECONDS, latest)

        def is_alike(other: Attempt | None) -> bool:
            return other is not None and _symptom(other) == _symptom(attempts[failing])

        def first_kept(models: Sequence[Model]) -> Model | None:
            recipes = [Recipe(flow, encoded(each)) for each in models]
            side = BASE if kind == "fixed" else HEAD
            firsts = [t for t in tried(self.lower, side, recipes) if t and is_alike(t)]
            if not self.has_base:
                return firsts[0].model if firsts else None
            for first, other in zip(
                firsts, tried(self.lower, 1 - side, [*map(again, firsts)]), strict=True
            ):
                if other and self._kind([other, first] if side == HEAD else [first, other]) == kind:
                    return first.model
            return None

        return shrunk(attempts[-1].model, first_kept, lambda: time.monotonic() < until)

    def _on_both(self, recipes: Sequence[Recipe]) -> list[Both]:
        sides = [tried(self.lower, side, recipes) for side in (BASE, HEAD)[not self.has_base :]]
        return [[each for each in both if each] for both in zip(*sides, strict=True)]


def _log(recipe: Recipe, attempts: Both, kind: Kind | None) -> None:
    if logger.isEnabledFor(logging.DEBUG):
        case, outcomes = attempts[-1].case, [each.case.outcome for each in attempts]
        about = case.flow, case.seconds, kind or outcomes, recipe.variations, case.error[:100]
        logger.debug("%s in %.1f s: %s by %s %r: %r", *about, in_brief(attempts[-1].model))


def _symptom(attempt: Attempt) -> str:
    case = attempt.case
    if not attempt.has_failed:
        return ""
    return WRONG_VALUES if case.error.startswith(WRONG_VALUES) else cause_of(case)
