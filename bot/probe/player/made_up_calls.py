"""Makes a call from the file's signature, where no export gave one."""

from typing import Any

import torch

from ..protocol import Fields
from .distance import is_integer
from .examples import Example, counting_from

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
    if is_integer(tensor) and tensor.dim() == 1:  # With no batch, these are most often positions.
        return counting_from(0, tensor)
    # A lone integer is most often a position too, and many are tokens or a mask.
    return varied(tensor.fill_(int(tensor.numel() > 1)), generator)


def varied(value: Any, generator: Any) -> Any:
    """Wide integers stay, since they may be indices."""
    if isinstance(value, torch.Tensor) and value.is_floating_point():
        return torch.empty_like(value).copy_(torch.rand(value.shape, generator=generator))
    if isinstance(value, torch.Tensor) and value.dtype in (torch.int8, torch.uint8):
        limits = torch.iinfo(value.dtype)
        return torch.empty_like(value).random_(limits.min, limits.max + 1, generator=generator)
    return value
