"""Picks the ops, samples and variations for one flow's recipes, favouring the least tried."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations
from random import Random
from typing import TypeVar

from bot.search.aim import FUNCTION, Aim
from bot.search.ops import Ops, Weights, family_of, key_of_op
from bot.suites.generated import vary_graph
from bot.suites.generated.model import Layer, Model, OpCall, Tensor, decoded, encoded
from bot.suites.generated.recipes import VARIATIONS, Recipe

T = TypeVar("T")

MOST_VARIATIONS, MOST_PARTNER_SAMPLES = 3, 6
# The shares of the ops that the diff names, of the ordinary ones, and of all.
SEED_MIX, PARTNER_MIX = (0.6, 0.35, 0.05), (0.3, 0.65, 0.05)
# A group with many members gets more draws, but not in proportion.
GROUP_SIZES = Counter(each.group for each in VARIATIONS.values())
SHARES: Weights = {
    name: GROUP_SIZES[each.group] ** -0.6 * each.breadth**0.4 for name, each in VARIATIONS.items()
}


class Chooser:
    def __init__(self, flow: str, aim: Aim, ops: Ops, random: Random) -> None:
        self._flow, self._aim, self._ops, self._random = flow, aim, ops, random
        self.tries: Counter[object] = Counter()  # of an op, a sample, a family, or several at once
        self._results: Counter[tuple[str, bool]] = Counter()
        self._errors: dict[str, Counter[str]] = defaultdict(Counter)  # by group of variations
        self.favour(aim.keys)
        self._partner_ops = self._mixed(PARTNER_MIX, aim.keys)

    def note(self, choice: str, is_good: bool) -> None:
        """Records whether an op or a variation led anywhere."""
        self._results[choice, is_good] += 1
        if choice in VARIATIONS:
            self._results[f"any {VARIATIONS[choice].group}", is_good] += 1

    def note_error(self, variation: str, error: str) -> None:
        self._errors[VARIATIONS[variation].group][error] += 1

    def _is_refused(self, group: str) -> bool:
        """A backend that takes no dynamic shape says so each time, and can be slow about it."""
        has_worked = self._results[f"any {group}", True]
        return not has_worked and max(self._errors[group].values(), default=0) > 1

    def _promise(self, choice: str) -> float:
        good, bad = self._results[choice, True], self._results[choice, False]
        return (good + 1) / (good + bad + 1)

    def _safety(self, variation: str) -> float:
        group = f"any {VARIATIONS[variation].group}"
        return math.sqrt(self._promise(variation) * self._promise(group))

    def favour(self, keys: Weights, *, has_reached: bool = False) -> None:
        self._groups = self._aim.groups | dict.fromkeys(
            () if has_reached else self._aim.guarded, 10
        )
        # A faint clue is worth one try, so the weights are drawn together.
        self._seed_ops = self._mixed(SEED_MIX, {key: keys[key] ** 0.7 for key in keys})

    def _mixed(self, shares: Sequence[float], keys: Weights) -> Weights:
        ops = self._ops
        tables = ops.making(keys), ops.ordinary, dict.fromkeys(ops.catalogue, 1.0)
        # Ops that are only named far from the change do not fill their share.
        totals = [max(sum(table.values()), FUNCTION) for table in tables]
        parts = list(zip(shares, tables, totals, strict=True))
        return {op: sum(s * t.get(op, 0) / n for s, t, n in parts) for op in ops.catalogue}

    def draw(self, weights: Mapping[T, float]) -> T:
        return self._random.choices(list(weights), list(weights.values()))[0]

    def _best(self, weights: Mapping[T, float]) -> T:
        """Mostly one of the heaviest, since a fair draw can pass over the obvious for long."""
        if self._random.random() < 0.25:
            return self.draw(weights)
        return max(weights, key=lambda each: weights[each] * self._random.uniform(0.5, 1))

    def next_op(self) -> str:
        """The spellings of one op, such as its function and its layer, tire together."""
        return self._best(
            {
                op: weight * self._promise(op) / (1 + self.tries[key_of_op(op)]) ** 2
                for op, weight in self._seed_ops.items()
            }
        )

    def has_untried_sample(self, op: str) -> bool:
        entry = self._ops.catalogue.get(op)
        return entry is not None and not all(self.tries[each] for each in entry.samples)

    def fresh(self, op: str) -> Recipe:
        tries, samples = self.tries, self._ops.catalogue[op].samples
        sample = self._best({each: _fullness(each) / (1 + tries[each]) ** 6 for each in samples})
        tries.update([op, key_of_op(op), sample])
        # What the diff names as a property can be tried before any model is known to be near.
        is_varied = tries[sample] > 1 or (tries[op] > 2 and self._random.random() < 0.3)
        return self.varied(decoded(sample)) if is_varied else Recipe(self._flow, sample)

    def varied(self, model: Model, *, to_mend: bool = False) -> Recipe:
        """Prefers the variations, and then the pairs of them, that its ops have met least."""
        tries, family, chosen = self.tries, family_of(model), list[str]()
        words = self._ops.words_for(model)
        fitting = [name for name, each in VARIATIONS.items() if each.may_fit(model)]
        fitting = [name for name in fitting if words or name != "word"]
        # More ops around one that fails seldom mend it.
        fitting = [name for name in fitting if not (to_mend and name in vary_graph.VARIATIONS)]

        def weight(name: str) -> float:
            group = VARIATIONS[name].group
            if any(VARIATIONS[each].group == group for each in chosen):
                return 0
            pairs = sum(tries[family, frozenset([name, each])] for each in chosen)
            singles = tries[family, name] / VARIATIONS[name].breadth
            cue = 1 + math.pow(self._groups.get(group, 0) / 4, 2)
            # A few failures can be those of the models that it was tried on.
            is_untested = not self._results[name, True] and self._results[name, False] < 4
            promise = (
                self._safety(name) ** 2 if chosen else self._promise(name) * (1 + 2 * is_untested)
            )
            promise *= 0.05 if self._is_refused(group) else 1
            return SHARES[name] * cue * promise / math.pow(1 + singles, 1.5) / (1 + pairs) ** 2

        # One model tries several at once, unless they tend to spoil it.
        chance = 1.0
        while len(chosen) < MOST_VARIATIONS and self._random.random() < chance:
            chosen.append(name := self.draw({name: weight(name) for name in fitting}))
            chance *= 0.8 * self._safety(name)
        tries.update([family, *((family, name) for name in chosen)])
        tries.update((family, frozenset(pair)) for pair in combinations(chosen, 2))
        ops = self._seed_ops if "swapped" in chosen else self._partner_ops
        places = [VARIATIONS[each].group for each in chosen if each in vary_graph.WITH_A_PARTNER]
        partners = self._partners((family, places[0]), ops) if places else []
        seed = self._random.getrandbits(32)
        clues = self._aim.numbers, words, self._aim.names
        return Recipe(self._flow, encoded(model), chosen, partners, seed, *clues)

    def _partners(self, place: tuple[frozenset[str], str], ops: Weights) -> list[str]:
        """Each form of op gets its turn on each side of a family, however few ops have it."""
        tries, forms = self.tries, defaultdict[str, Weights](dict)
        for op, weight in ops.items():
            weight *= self._promise(op) / (1 + tries[place, key_of_op(op)]) ** 2
            forms[self._ops.catalogue[op].form][op] = weight
        # Every form comes once before any comes twice.
        due = [each for each in forms if not tries[place, each]] or forms
        shares = {f: sum(forms[f].values()) ** 0.6 / (1 + tries[place, f] / 2) for f in due}
        op = self.draw(forms[form := self.draw(shares)])
        tries.update([(place, form), (place, key_of_op(op))])
        samples = self._ops.catalogue[op].samples
        return self._random.sample(samples, min(len(samples), MOST_PARTNER_SAMPLES))


@cache
def _fullness(sample: str) -> float:
    """torch's tables dwell on corners, such as an image with no batch. Those can come later."""
    model = decoded(sample)
    shape = next(iter(model.tensors.values()), Tensor(())).shape
    steps: list[Layer | OpCall] = [*model.layers.values(), *model.calls.values()]
    options = sum(len(each.args) + len(each.kwargs) for each in steps)
    wide = len([size for size in shape[-3:] if size > 1])
    return math.pow(2, 1.5 * min(len(shape), 5) + wide - options / 2)
