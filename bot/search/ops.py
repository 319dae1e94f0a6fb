"""The ops that a model can hold, and which of them a piece of ExecuTorch's code names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

from bot.core.record import Record
from bot.suites.generated.model import Model, Word, decoded, short_name, words_in

# As in `aten.add.Tensor`, "aten::add", `F.linear`, `nn.Conv2d`, and a config's "add.Tensor".
MENTION = re.compile(
    r"\baten(?:\.|::)(\w+)|\b(?:F|functional|nn)\.(\w+)|\"(\w+)\.(?:default|Tensor|Scalar|dim|int|vec)"
)
SPELLINGS = re.compile(r"^_*(native_)?|_legit.*|_with_indices|(?<=[a-z])_copy$|_$")
SIDE_MODULES = ("torch.masked.", "torch.sparse.", "torch.special.")  # they reuse common names
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+\d?d?|\dd")

Weights = dict[str, float]


class OpSamples(Record, frozen=True):
    samples: tuple[str, ...]  # encoded models of one call
    aten: tuple[str, ...]  # the ops that they run, and those that these decompose into
    form: str = ""  # how it sits in a graph, such as that it takes a list or changes the rank


@cache
def key_of(name: str) -> str:
    """One spelling for an op, its layer and its ATen forms."""
    return SPELLINGS.sub("", name).replace("_", "").lower()


@cache
def key_of_op(op: str) -> str:
    return key_of(short_name(op))


def family_of(model: Model) -> frozenset[str]:
    return frozenset(map(key_of_op, model.ops))


def keys_of(*ops: Iterable[str] | None) -> set[str]:
    """Takes the names that a case gives to its ops."""
    return {key_of(op.rpartition("::")[2].partition(".")[0]) for each in ops for op in each or ()}


def mentions(code: str) -> Counter[str]:
    return Counter(key_of("".join(groups)) for groups in MENTION.findall(code))


class Ops:
    def __init__(self, catalogue: Mapping[str, OpSamples], sources: Iterable[str]) -> None:
        """An op is ordinary if many of `sources`, the flows' files and tests, name it."""
        self.catalogue = catalogue
        self._files = files = Counter(key for text in sources for key in mentions(text))
        self._makers: dict[str, Weights] = defaultdict(dict)
        for op, entry in catalogue.items():
            own, keys = key_of_op(op), set(map(key_of, entry.aten))
            fame = 1 + files[own] ** 0.5
            for key in keys:
                self._makers[key][op] = fame / max(2, len(keys)) ** 2
            if not op.startswith(SIDE_MODULES):
                self._makers[own][op] = fame
        self._words = cache(self._words_of)
        self.ordinary = self.making({key: count**1.5 for key, count in files.items()})

    def making(self, keys: Mapping[str, float]) -> Weights:
        """Shares each key's weight among its ops, and favours those that give little else."""
        found: Weights = defaultdict(float)
        for key, weight in sorted(keys.items()):
            makers = self._makers.get(key, {})
            for op, share in makers.items():
                found[op] += weight * share / sum(makers.values())
        return dict(found)

    def words_for(self, model: Model) -> list[Word]:
        """A function and its layer take the same words, though their samples may differ."""
        return sorted(each for key in family_of(model) for each in self._words(key))

    def _words_of(self, key: str) -> set[Word]:
        entries = (entry for op, entry in self.catalogue.items() if key_of_op(op) == key)
        return {word for each in entries for s in each.samples for word in words_in(decoded(s))}

    def can_make(self, key: str) -> bool:
        return key in self._makers

    def in_name(self, name: str) -> set[str]:
        """The keys that a file, class or function is named after, as `FuseBatchNormPass` is."""
        words = [word.lower() for word in WORD.findall(name)]
        spans = (range(i, j) for i in range(len(words)) for j in range(i + 1, len(words) + 1))
        known = [span for span in spans if "".join(words[span.start : span.stop]) in self._makers]
        longest = (s for s in known if not any(s != each and {*s} <= {*each} for each in known))
        keys = ("".join(words[span.start : span.stop]) for span in longest)
        return {key for key in keys if len(key) > 2 and key in self._files}
