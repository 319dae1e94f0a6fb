"""Totals of a program's weights, and how they differ from another program's."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from bot.core.pte import Weight

NOT_KNOWN = "not known"
NUMBERED_BLOCK = re.compile(r".*?\.\d+(?=\.)")


class WeightPair(NamedTuple):
    old: Weight | None
    new: Weight | None

    @property
    def growth(self) -> int:
        return (self.new.size if self.new else 0) - (self.old.size if self.old else 0)

    @property
    def latest(self) -> Weight:
        return self.new or self.old or Weight(0)


def name_of_weight(weight: Weight) -> str:
    return weight.name or (f"({weight.user})" if weight.user else f"({NOT_KNOWN})")


def type_of_weight(weight: Weight) -> str:
    if weight.shape is None:
        return NOT_KNOWN
    return f"{weight.dtype or NOT_KNOWN}{list(weight.shape)}"


def by_dtype(weights: Iterable[Weight]) -> dict[str, int]:
    return _totals(weights, lambda weight: weight.dtype or NOT_KNOWN)


def by_layer(weights: Iterable[Weight]) -> dict[str, int]:
    return _totals(weights, layer_of)


def layer_of(weight: Weight) -> str:
    """A numbered block, such as "encoder.layer.3", or else the module, or else the op."""
    if not weight.name:
        return name_of_weight(weight)
    path = weight.name.partition(" ")[0]
    block = NUMBERED_BLOCK.match(path)
    return block[0] if block else path.rpartition(".")[0] or path


def _totals(weights: Iterable[Weight], group: Callable[[Weight], str]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for weight in weights:
        totals[group(weight)] += weight.size
    return dict(totals.most_common())


def duplicates(weights: Iterable[Weight]) -> list[list[Weight]]:
    """The copies of each weight that is stored more than once, the most wasteful first."""
    copies = defaultdict(list)
    for weight in weights:
        copies[weight.size, weight.digest].append(weight)
    repeated = (group for group in copies.values() if len(group) > 1)
    return sorted(repeated, key=lambda group: -group[0].size * (len(group) - 1))


def paired(old: Sequence[Weight], new: Sequence[Weight]) -> list[WeightPair]:
    """Every weight with its counterpart: the largest changes first, then the largest weights."""
    signs: list[Callable[[Weight], Hashable]] = [
        lambda each: (each.name, each.digest, each.user),
        lambda each: each.name,
        lambda each: each.digest,
    ]
    if not (any(each.name for each in old) and any(each.name for each in new)):
        # A backend can permute a weight, so only its sizes are compared, in any order.
        signs += [
            lambda each: each.shape and (each.user, *sorted(each.shape)),
            lambda each: each.shape and tuple(sorted(each.shape)),
        ]
    pairs: list[WeightPair] = []
    for sign in signs:
        waiting: dict[Hashable, deque[Weight]] = defaultdict(deque)
        for weight in old:
            waiting[sign(weight)].append(weight)
        unpaired = []
        for weight in new:
            if (key := sign(weight)) and waiting.get(key):
                pairs.append(WeightPair(waiting[key].popleft(), weight))
            else:
                unpaired.append(weight)
        old, new = [weight for left in waiting.values() for weight in left], unpaired
    pairs += [*(WeightPair(each, None) for each in old), *(WeightPair(None, each) for each in new)]
    return sorted(pairs, key=lambda pair: (-abs(pair.growth), -pair.latest.size))
