"""Runs the search in rounds, and shares the time among the flows."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bot.search.aim import BASE, HEAD, Aim, Site
from bot.search.attempts import Attempt, Lower, again, tried
from bot.search.causes import Both, Causes, Kind, symptom_of
from bot.search.explorer import Explorer
from bot.suites.generated.recipes import Recipe
from bot.suites.generated.source import in_brief

logger = logging.getLogger(__name__)

FIRST_ROUND, ROUND = 8, 16  # models, after which the explorer learns
ON_THE_BASE_TOO = 6  # one of this many models is compared, even if it gives no reason to
# A flow is done after this many models with no new branch, or fewer if none ran a changed file.
PATIENCE, PATIENCE_FROM_AFAR = 400, 120


@dataclass
class Hunt:
    lower: Lower
    aim: Aim
    explorers: Sequence[Explorer]
    until: float  # by the monotonic clock
    has_base: bool = True
    on_round: Callable[["Hunt"], bool] = lambda hunt: False  # returns whether to stop
    models: Counter[str] = field(default_factory=Counter)  # by flow
    working: int = 0  # the models that worked on the head
    reaching: int = 0  # those that ran a changed function
    _covered: set[Site] = field(default_factory=set)  # in the changed files, by models that work
    # Of the models made from a fixed one, those that fail on both sides as it did on the base.
    unfixed: list[Both] = field(default_factory=list)
    neighbours: int = 0

    def __post_init__(self) -> None:
        self.causes = Causes(self.lower, self.aim, self.until, self.has_base)

    @property
    def lines_run(self) -> set[Site]:
        """A model that fails on both sides tests nothing. One that the PR breaks does."""
        broken = (s for each in self.causes.of("broken") for s in each.attempts[HEAD].ran)
        return self._covered | {each for each in broken if each[1] in self.aim.paths}

    def run(self) -> None:
        while time.monotonic() < self.until and not self.on_round(self):
            if not (explorer := self._next_flow()):
                return
            start = time.monotonic()
            suspects = self._round(explorer)
            explorer.seconds += time.monotonic() - start
            for attempts in sorted(suspects, key=lambda both: len(both[-1].model.calls)):
                self.causes.follow(attempts)

    def replay(self, recipes: Sequence[Recipe]) -> None:
        """A model that was found at an earlier push is judged again, whatever the time."""
        # One at a time, since a batch starts no model once its own time is up.
        for attempts in filter(None, (self.causes.on_both([each])[0] for each in recipes)):
            self._count(attempts, is_neighbour=False)
            self.causes.follow(attempts, is_small=True)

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
            kind = self.causes.kind_of(attempts)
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
        self.reaching += any(s[1:3] in self.aim.blocks for each in attempts for s in each.ran)
        for attempt in attempts:
            if not attempt.has_failed:
                self._covered |= {each for each in attempt.ran if each[1] in self.aim.paths}
        self.neighbours += is_neighbour
        cured = (symptom_of(each.attempts[BASE]) for each in self.causes.of("fixed"))
        if is_neighbour and all(each.has_failed for each in attempts) and symptom_of(head) in cured:
            self.unfixed += [attempts] if attempts[1:] else []


def _log(recipe: Recipe, attempts: Both, kind: Kind | None) -> None:
    if logger.isEnabledFor(logging.DEBUG):
        case, outcomes = attempts[-1].case, [each.case.outcome for each in attempts]
        about = case.flow, case.seconds, kind or outcomes, recipe.variations, case.error[:100]
        logger.debug("%s in %.1f s: %s by %s %r: %r", *about, in_brief(attempts[-1].model))
