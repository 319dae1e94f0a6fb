"""The calls to make on a program. They stay in the scratch folder, and never reach a Run."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch

EXAMPLE = "the example inputs"
# A weight's shape, then a digest of it in each half precision. It has none if it is quantized.
WeightMark = tuple[str, ...]


class Example(NamedTuple):
    method: str
    label: str
    inputs: list[Any]
    expected: list[Any] | None = None
    is_random: bool = False  # the model draws random numbers, so no two answers agree


class Examples(NamedTuple):
    calls: list[Example]
    weights: list[WeightMark] | None = None  # of the float model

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


def marks_of(parameters: Iterable[Any]) -> list[WeightMark]:
    """Rounds each weight first, so that a model cast to half precision keeps its marks."""
    marks = []
    for weight in parameters:
        is_plain = type(weight) in (torch.Tensor, torch.nn.Parameter) and weight.is_floating_point()
        halves = (torch.float16, torch.bfloat16) if is_plain else ()
        rounded = (weight.detach().to(half).contiguous().view(torch.int16) for half in halves)
        digests = (hashlib.sha256(each.numpy()).hexdigest() for each in rounded)
        marks.append((str(list(weight.shape)), *digests))
    return marks


def same_weights(before: list[WeightMark], after: list[WeightMark]) -> bool:
    """Names and ties play no part. A quantized weight stands for any of its shape."""

    def has_all(marks: list[WeightMark], others: list[WeightMark]) -> bool:
        digests = {digest for _, *each in others for digest in each}
        shapes = {shape for shape, *_ in others}
        quantized = {shape for shape, *each in others if not each}
        return all(
            shape in quantized or not digests.isdisjoint(each) if each else shape in shapes
            for shape, *each in marks
        )

    return has_all(before, after) and has_all(after, before)
