"""What a variation is, and what it is given to draw with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from .model import Argument, Layer, Model, OpCall, Word

Signature = list[tuple[str, Argument]]  # each argument's name and default


@dataclass
class Draw:
    random: Random
    numbers: Sequence[int]  # those that the diff names, and their neighbours
    names: Sequence[str]  # the words of the diff, and the places that it reads in a node's `args`
    words: Sequence[Word]  # those that torch's samples give to the model's ops
    partner: Callable[[], Model]  # a sample of the op that a graph is to gain
    settled: Callable[[Model], Model]
    signatures_of: Callable[[Layer | OpCall], list[Signature]]
    operand: int = 0  # the variations of one recipe share it, so that they meet on one tensor

    def tensor(self, model: Model) -> str:
        return list(model.tensors)[self.operand % len(model.tensors)]

    def options_of(self, step: Layer | OpCall) -> dict[str, Argument]:
        """The defaults of the arguments that it leaves out."""
        return {
            name: default
            for signature in self.signatures_of(step)
            for name, default in signature[len(step.args) :]
            if type(default) in (bool, int, float, list) and name not in step.kwargs
        }

    def number(self, usual: Sequence[int], most: int) -> int:
        named = [each for each in self.numbers if 0 < each <= most]
        return self.random.choice(named if named and self.random.random() < 0.6 else usual)


class Variation(NamedTuple):
    """It may raise an exception or give an invalid model, and is then drawn again."""

    group: str  # a model gets at most one of each group at a time
    cue: str  # a pattern for the code that tends to care about this group
    apply: Callable[[Model, Draw], Model]
    breadth: float = 1  # about how many unlike things it can do to one model
    may_fit: Callable[[Model], bool] = lambda model: True  # saves a place in a recipe for another
