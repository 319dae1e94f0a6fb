"""Calls that no export gave: made from the file's signature, or from the examples."""

from collections.abc import Iterator
from typing import Any

import torch

from ..protocol import Fields
from .examples import Example, counting_from, is_position, resized

MADE_UP = "made-up inputs"
PLAIN_VALUES = {"int": int, "float": float, "bool": "True".__eq__, "none": lambda _: None}


def fits(call: Example, slots: list[Fields]) -> bool:
    """A pass can change a program's inputs after their export, as when it quantizes them."""
    return len(call.inputs) == len(slots) and all(
        str(value.dtype) == f"torch.{slot['dtype']}" and value.dim() == len(slot.get("shape", ()))
        for value, slot in zip(call.inputs, slots, strict=True)
        if isinstance(value, torch.Tensor)
    )


def made_up(method: str, slots: list[Fields]) -> Example:
    generator = torch.Generator().manual_seed(0)
    return Example(
        method, MADE_UP, [_value(slot, generator) for slot in slots], may_be_invalid=True
    )


def _value(slot: Fields, generator: Any) -> Any:
    if "shape" not in slot:
        convert: Any = PLAIN_VALUES[slot["dtype"]]
        return convert(slot.get("value", ""))
    shape, order = slot["shape"], slot.get("dim_order") or range(len(slot["shape"]))
    tensor = torch.empty_permuted(shape, list(order), dtype=getattr(torch, slot["dtype"]))
    # A lone integer is most often a position, and many are tokens or a mask.
    return _varied(tensor.fill_(int(tensor.numel() > 1)), generator)


def _varied(value: Any, generator: Any) -> Any:
    """Wide integers stay, since they may be indices."""
    if isinstance(value, torch.Tensor) and value.is_floating_point():
        return torch.empty_like(value).copy_(torch.rand(value.shape, generator=generator))
    if isinstance(value, torch.Tensor) and value.dtype in (torch.int8, torch.uint8):
        limits = torch.iinfo(value.dtype)
        return torch.empty_like(value).random_(limits.min, limits.max + 1, generator=generator)
    return value


def further_calls(calls: list[Example], slots: list[Fields], has_state: bool) -> Iterator[Example]:
    """The calls that cover what one method's examples leave untried."""
    first, generator = calls[0], torch.Generator().manual_seed(0)

    def variant(label: str, inputs: list[Any], earlier: list[Any] | None = None) -> Example:
        return Example(first.method, label, inputs, None, first.is_random, None, earlier, True)

    inputs = [_varied(each, generator) if _is_flat(each) else each for each in first.inputs]
    if any(new is not old for new, old in zip(inputs, first.inputs, strict=True)):
        yield variant("random inputs", inputs)
    places = [is_position(s.get("name", ""), v) for s, v in zip(slots, inputs, strict=True)]

    def at(start: int, values: list[Any]) -> list[Any]:
        return [counting_from(start, v) if p else v for p, v in zip(places, values, strict=True)]

    shapes = [_above_the_least(values) for values in zip(*(c.inputs for c in calls), strict=True)]
    if len(calls) > 1:
        yield variant("a size within the range", at(0, list(map(resized, inputs, shapes))))
    if has_state:
        step = max((v.numel() for p, v in zip(places, inputs, strict=True) if p), default=1)
        earlier = [_varied(each, generator) for each in inputs]
        yield variant("a second step", at(step, inputs), at(0, earlier))


def _is_flat(value: Any) -> bool:
    """A constant input, such as torch.zeros, shows few of the changes to a model."""
    return isinstance(value, torch.Tensor) and value.numel() > 1 and value.min() == value.max()


def _above_the_least(values: tuple[Any, ...]) -> list[int] | None:
    """One more than the least size, which a range with a stride then refuses."""
    if not isinstance(values[0], torch.Tensor):
        return None
    return [min(min(n) + 1, max(n)) for n in zip(*(each.shape for each in values), strict=True)]
