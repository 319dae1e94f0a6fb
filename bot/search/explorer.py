"""Chooses one flow's next models, from what its earlier ones reached."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations
from random import Random
from typing import TypeVar

from bot.search.aim import BASE, FILE, FUNCTION, HEAD, LINES, Aim, Site
from bot.search.attempts import Attempt
from bot.search.ops import Ops, Weights, key_of
from bot.search.precedents import keys_in
from bot.suites.generated.model import Model, Tensor, decoded, encoded, short_name
from bot.suites.generated.recipes import VARIATIONS, Recipe
from bot.suites.generated.vary_graph import WITH_A_PARTNER

T = TypeVar("T")

MOST_PARTNER_SAMPLES = 6
# The shares of the ops that the diff names, of the ordinary ones, and of all.
SEED_MIX, PARTNER_MIX = (0.6, 0.35, 0.05), (0.3, 0.65, 0.05)
SCAN = 80  # seeds, after which a change is taken to need more than a new op
COLD = 0.1  # the heat of a model that has nothing to do with the change


@dataclass(eq=False)
class Parent:
    """A model that works, and is worth varying."""

    model: Model
    near: frozenset[Site]  # those that it ran in the changed files
    keys: frozenset[str] = frozenset()  # of the ops in its lowered graph
    is_fixed: bool = False
    is_moved: bool = False  # whether the sides give it different programs
    children: int = 0
    # Its descendants that came no nearer. They share its turns, lest their number drown it out.
    relatives: list["Parent"] = field(default_factory=list)


class Tally:
    """How often each choice was made, and how often it led somewhere."""

    def __init__(self) -> None:
        self.tries: Counter[object] = Counter()
        self._results: Counter[tuple[object, bool]] = Counter()

    def note(self, choice: object, is_good: bool) -> None:
        self._results[choice, is_good] += 1

    def is_untested(self, choice: object) -> bool:
        """A few failures can be those of the models that it was tried on."""
        return not self._results[choice, True] and self._results[choice, False] < 4

    def promise(self, choice: object) -> float:
        good, bad = self._results[choice, True], self._results[choice, False]
        return (good + 1) / (good + bad + 1)


class Explorer:
    def __init__(self, flow: str, aim: Aim, ops: Ops, seed: int, seeds: Sequence[str]) -> None:
        self.flow, self._aim, self._ops = flow, aim, ops
        self._random = Random(f"{seed} {flow}")
        self._waiting = list(seeds)  # encoded models, which come first
        self._parents: list[Parent] = []
        self._origins: dict[tuple[str, int], Parent] = {}
        self._tally = Tally()
        self._seen: set[object] = set()  # statements, and what became of each op
        self._runs: Counter[Site] = Counter()  # how many seeds ran each near statement
        self._seeds = [1, 1]  # the models on each side that had no parent
        self._named = ops.making(aim.keys)
        self._seed_ops = self._mixed(SEED_MIX, self._named)
        self._partner_ops = self._mixed(PARTNER_MIX, self._named)
        self.novel: list[tuple[Model, set[Site]]] = []  # each with the statements it added
        self.idle = 0  # models since the last new branch
        self.seconds = 0.0

    def _mixed(self, shares: Sequence[float], aimed: Weights) -> Weights:
        tables = aimed, self._ops.ordinary, dict.fromkeys(self._ops.catalogue, 1.0)
        # Ops that are only named far from the change do not fill their share.
        totals = [max(sum(table.values()), FUNCTION) for table in tables]
        parts = list(zip(shares, tables, totals, strict=True))
        return {op: sum(s * t.get(op, 0) / n for s, t, n in parts) for op in self._ops.catalogue}

    @property
    def reached(self) -> set[Site]:
        return set(self._runs)

    def recipes(self, count: int) -> list[Recipe]:
        heats = {each: self._heat(each.model, each.near) for each in self._parents}
        self._seed_ops = self._mixed(SEED_MIX, self._ops.making(self._leading_keys()))
        # New ops are tried until one reaches the change, and now and then after that.
        is_warm = any(map(self._aim.is_changed, self._runs)) or self._seeds[HEAD] > SCAN
        fresh = 0.2 if is_warm else 0.5
        found = []
        for _ in range(count):
            if self._waiting:
                found.append(Recipe(self.flow, self._waiting.pop(0)))
            elif not heats or self._random.random() < fresh:
                found.append(self._fresh())
            else:
                parent = self._draw_by_family({p: self._worth(p, heats[p]) for p in heats})
                parent.children += 1
                varied = parent
                if parent.relatives and self._random.random() < min(0.5, parent.children / 100):
                    varied = self._draw({each: _plainness(each.model) for each in parent.relatives})
                found.append(recipe := self._varied(varied.model))
                self._origins[recipe.model, recipe.seed] = parent
        return found

    def _draw(self, weights: Mapping[T, float]) -> T:
        return self._random.choices(list(weights), list(weights.values()))[0]

    def _draw_by_family(self, worths: Mapping[Parent, float]) -> Parent:
        """A family gains nothing by its number, nor do many cold families together."""
        families: dict[frozenset[str], dict[Parent, float]] = defaultdict(dict)
        for parent, worth in worths.items():
            families[_family(parent.model)][parent] = worth
        best = Counter({ops: max(each.values()) for ops, each in families.items()})
        ranked = enumerate(best.most_common(), 1)
        return self._draw(families[self._draw({ops: worth / n for n, (ops, worth) in ranked})])

    def _leading_keys(self) -> Weights:
        """What the diff names, and the kin of ops that came near it, such as all convolutions."""
        keys = dict(self._aim.keys)
        for parent in (each for each in self._parents if len(each.model.calls) == 1):
            for key in parent.keys:
                keys[key] = max(keys.get(key, 0), self._nearness(parent.near) / len(parent.keys))
        # A faint clue is worth one try.
        return {key: weight**0.7 for key, weight in keys.items()}

    def _heat(self, model: Model, near: Iterable[Site]) -> float:
        named = max((self._named.get(op, 0) for op in model.ops), default=0)
        return COLD + self._nearness(near) + 2 * math.sqrt(named)

    def _nearness(self, near: Iterable[Site]) -> float:
        """A statement counts by how near to the change it is, and by how few models run it."""
        rarities = (
            self._aim.weight(each) * min(2, math.log((self._seeds[each[0]] + 1) / self._runs[each]))
            for each in near
        )
        return max(rarities, default=0)

    def _worth(self, parent: Parent, heat: float) -> float:
        # Parents with the same ops tire together, so that others get their turn.
        plainness = _plainness(parent.model) / (1 + self._tally.tries[_family(parent.model)] / 30)
        return (
            math.pow(heat + LINES * (parent.is_fixed or parent.is_moved), 3)
            * plainness
            / (1 + parent.children / 20)
        )

    def _fresh(self) -> Recipe:
        tally = self._tally
        # The spellings of one op, such as its function and its layer, tire together.
        tiredness = {op: (1 + tally.tries[_key(op)]) ** 1.5 for op in self._seed_ops}
        op = self._draw(
            {op: w * tally.promise(op) / tiredness[op] for op, w in self._seed_ops.items()}
        )
        samples = self._ops.catalogue[op].samples
        sample = self._draw(
            {each: _fullness(each) / (1 + tally.tries[each]) ** 3 for each in samples}
        )
        tally.tries.update([op, _key(op), sample])
        # What the diff names as a property can be tried before any model is known to be near.
        is_varied = tally.tries[sample] > 1 or (tally.tries[op] > 1 and self._random.random() < 0.5)
        return self._varied(decoded(sample)) if is_varied else Recipe(self.flow, sample)

    def _varied(self, model: Model) -> Recipe:
        """Prefers the variations, and then the pairs of them, that its ops have met least."""
        tally, ops, chosen = self._tally, _family(model), list[str]()
        has_met_most = tally.tries[ops] > len(VARIATIONS) / 2

        def weight(name: str) -> float:
            group = VARIATIONS[name].group
            if any(VARIATIONS[each].group == group for each in chosen):
                return 0
            pairs = sum(tally.tries[ops, frozenset([name, each])] for each in chosen)
            singles = tally.tries[ops, name] / VARIATIONS[name].breadth
            cue = 1 + math.pow(self._aim.groups.get(group, 0) / 4, 2)
            promise = tally.promise(name) * (3 if tally.is_untested(name) else 1)
            return _SHARES[name] * cue * promise / (1 + singles) / (1 + pairs) ** 2

        for _ in range(self._random.choice((1, 2, 2, 3) if has_met_most else (1, 1, 1, 2))):
            chosen.append(self._draw({name: weight(name) for name in VARIATIONS}))
        tally.tries.update([ops, *((ops, name) for name in chosen)])
        tally.tries.update((ops, frozenset(pair)) for pair in combinations(chosen, 2))
        partners = self._partners(ops) if {*chosen} & {*WITH_A_PARTNER} else []
        seed = self._random.getrandbits(32)
        return Recipe(self.flow, encoded(model), chosen, partners, seed, self._aim.numbers)

    def _partners(self, ops: frozenset[str]) -> list[str]:
        """Each form of op gets its turn as a neighbour, however few ops have it."""
        tally, forms = self._tally, defaultdict[str, Weights](dict)
        for op, weight in self._partner_ops.items():
            weight *= tally.promise(op) / (1 + tally.tries[ops, _key(op)]) ** 2
            forms[self._ops.catalogue[op].form][op] = weight
        shares = {f: sum(forms[f].values()) ** 0.6 / (1 + tally.tries[ops, f] / 2) for f in forms}
        op = self._draw(forms[form := self._draw(shares)])
        tally.tries.update([(ops, form), (ops, _key(op))])
        samples = self._ops.catalogue[op].samples
        return self._random.sample(samples, min(len(samples), MOST_PARTNER_SAMPLES))

    def news_in(self, attempt: Attempt) -> set[object]:
        case = attempt.case
        fates = {(op, True) for op in case.delegated or ()}
        fates |= {(op, False) for op in case.undelegated or ()}
        return {*(attempt.ran - self._seen), *(fates - self._seen)}

    def parent_of(self, recipe: Recipe) -> Parent | None:
        return self._origins.get((recipe.model, recipe.seed))

    def learn(self, recipe: Recipe, attempts: Sequence[Attempt], *, is_fixed: bool = False) -> None:
        """`attempts` are one model's, with the head's last. A recipe can give no model."""
        parent = self.parent_of(recipe)
        if not attempts:
            for name in recipe.variations:
                self._tally.note(name, False)
            return
        last, news = attempts[-1], self.news_in(attempts[-1])
        near = frozenset(s for attempt in attempts for s in attempt.ran if s[1] in self._aim.paths)
        is_nearer = bool(near - self._runs.keys())
        is_new = is_nearer or bool(news)
        # Children would make common whatever their parents were chosen for.
        self._runs.update(near - self._runs.keys() if parent else near)
        for side in () if parent else (HEAD, BASE)[: len(attempts)]:
            self._seeds[side] += 1
        heat = self._heat(last.model, near)
        on_the_head = frozenset(each for each in near if each[0])
        before = parent and self._heat(parent.model, (s for s in parent.near if s[0]))
        is_as_hot = not before or self._heat(last.model, on_the_head) > 0.7 * before
        for name in recipe.variations:
            self._tally.note(name, is_as_hot and not last.has_failed)
        for op in {*last.model.ops} - {*(parent.model.ops if parent else ())}:
            self._tally.note(op, not last.has_failed)
        self.idle = 0 if is_new and (near or not self._aim.paths) else self.idle + 1
        if last.has_failed:
            return
        self._seen |= news
        if statements := {each for each in last.ran if each in news}:
            self.novel.append((last.model, statements))
        has_grown = bool(parent and {*last.model.ops} - {*parent.model.ops})
        is_moved = attempts[0].case.fingerprint != last.case.fingerprint
        is_first = (is_fixed or is_moved) and not (parent and parent.is_moved)
        keys = frozenset(filter(self._ops.can_make, keys_in(last.case)))
        if is_nearer or is_first or (not parent and (is_new or heat > FILE)):
            self._parents.append(Parent(last.model, near, keys, is_fixed, is_moved))
        elif parent and is_as_hot and (is_new or has_grown):
            # With no change to aim at, any new branch is worth a family of its own.
            family = parent.relatives if self._aim.paths or not is_new else self._parents
            family.append(Parent(last.model, near))


@cache
def _key(op: str) -> str:
    return key_of(short_name(op))


def _family(model: Model) -> frozenset[str]:
    return frozenset(map(_key, model.ops))


def _plainness(model: Model) -> float:
    """Each call and each unusual property can keep a variation from mattering."""
    plain = Tensor(())
    fields = ("dtype", "layout", "held", "dynamic")
    tensors = model.tensors.values()
    odd = (any(getattr(each, name) != getattr(plain, name) for each in tensors) for name in fields)
    return math.pow(0.5, len(model.calls) + sum(odd)) * _substance(model)


@cache
def _fullness(sample: str) -> float:
    """torch's tables dwell on corners, such as an image with no batch. Those can come later."""
    shapes = [each.shape for each in decoded(sample).tensors.values()]
    return max((2.0 ** (min(len(s), 5) + sum(n > 1 for n in s[-3:])) for s in shapes), default=1)


def _substance(model: Model) -> float:
    """A model of lone numbers has no sizes or layout to vary."""
    return (0.04, 0.3, 1)[
        min(2, max((len(each.shape) for each in model.tensors.values()), default=0))
    ]


# A group with many members gets more draws, but not in proportion.
_SIZES = Counter(each.group for each in VARIATIONS.values())
_SHARES: Weights = {
    name: _SIZES[each.group] ** -0.6 * each.breadth**0.4 for name, each in VARIATIONS.items()
}
