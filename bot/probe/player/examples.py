"""The calls to make on a program. They stay in the scratch folder, and never reach a Run."""

import os
import re
import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .weight_samples import WeightSample

EXAMPLE = "the example inputs"
POSITION = re.compile(r"(^|_)(pos|position|start|offset|step)")


class Example(NamedTuple):
    method: str
    label: str
    inputs: list[Any]
    expected: list[Any] | None = None  # the outputs of the program as it was exported
    is_random: bool = False  # the model draws random numbers, so no two answers agree
    in_float: list[Any] | None = None  # the float model's outputs, if the program is quantized
    earlier: list[Any] | None = None  # the inputs of a call that comes first, and leaves its state
    may_be_invalid: bool = False  # we made it up, so it counts only if the base answers it
    rounded: list[Any] | None = None  # the float model's outputs under rounding noise


class Examples(NamedTuple):
    calls: list[Example]
    weights: list[WeightSample] | None = None  # of the float model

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


def is_position(name: str, value: Any) -> bool:
    """Whether an input is a place in a decoder's cache, which only its name can tell."""
    is_integer = isinstance(value, torch.Tensor) and not value.is_floating_point()
    return is_integer and value.dim() <= 2 and bool(POSITION.search(name))


def counting_from(start: int, position: Any) -> Any:
    steps = torch.arange(position.shape[-1]) if position.dim() else 0
    return torch.zeros_like(position).add_(start + steps)
