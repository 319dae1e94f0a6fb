"""The calls to make on a program. They stay in the scratch folder, and never reach a Run."""

import os
import tempfile
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch

from .distance import is_integer
from .weight_samples import WeightSample

EXAMPLE = "the example inputs"


class Example(NamedTuple):
    method: str
    label: str
    inputs: list[Any]
    expected: list[Any] | None = None  # the outputs of the program as it was exported
    is_random: bool = False  # the model draws random numbers, so no two answers agree
    in_float: list[Any] | None = None  # the float model's outputs, if the program is quantized
    continues: bool = False  # it needs the state that the call before it left
    may_be_invalid: bool = False  # we made it up, so it counts only if the base answers it
    rounded: list[Any] | None = None  # the float model's outputs under rounding noise
    scores: int | None = None  # the output that scores the next token
    end: int = 0  # the position after its last token
    phase: str | None = None  # if it is timed: "prefill", "decode", or "" for any other call

    @property
    def is_heard(self) -> bool:
        return any(each is not None for each in self.expected or ())


class Examples(NamedTuple):
    calls: list[Example]
    weights: dict[str, list[WeightSample] | None] | None = None  # of each method's float model

    def save(self, folder: str) -> str:
        descriptor, path = tempfile.mkstemp(".pt", dir=folder)
        with os.fdopen(descriptor, "wb") as file:
            torch.save((list(map(tuple, self.calls)), self.weights), file)
        return path

    @classmethod
    def load(cls, path: str) -> "Examples":
        calls, weights = torch.load(path, weights_only=True, mmap=True)
        return cls([Example(*call) for call in calls], weights)


def resized(value: Any, shape: Sequence[int] | None = None) -> Any:
    """A plain copy in the same dim order. It is cut or repeated, so its values stay valid."""
    if not isinstance(value, torch.Tensor):
        return value
    order, values = value.dim_order(), value.detach()
    for axis, size in enumerate(shape or ()):
        if size != values.shape[axis]:
            values = values.index_select(axis, torch.arange(size) % values.shape[axis])
    return torch.empty_permuted(values.shape, order, dtype=values.dtype).copy_(values)


def in_sequences(calls: list[Example]) -> list[list[Example]]:
    """Groups the calls that one loaded program gets."""
    starts = [index for index, call in enumerate(calls) if not call.continues]
    return [calls[start:end] for start, end in pairwise([*starts, len(calls)])]


def is_position(example: Any, has_state: bool) -> bool:
    """Positions count up from 0, or from anywhere if there is state and they have no batch."""
    if not (is_integer(example) and example.numel()):
        return False
    start = int(example.min()) if has_state and example.dim() <= 1 else 0
    return bool(torch.equal(example, counting_from(start, example)))


def counting_from(start: int, position: Any) -> Any:
    steps = torch.arange(position.shape[-1]) if position.dim() else 0
    return torch.zeros_like(position).add_(start + steps)
