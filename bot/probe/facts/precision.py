"""Finds the coarsest precision that a lowered graph computes in."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..observed.collector import Collector
from ..observed.graphs import all_nodes, op_name
from ..protocol import Fields

FINEST_FIRST = ("float32", "int16", "float16", "bfloat16", "int8", "int4")
FLOATS = {torch.float16: "float16", torch.bfloat16: "bfloat16"}
# Wider integers hold biases and sums, which lose nothing.
MOST_STEPS = {"int4": 2**4, "int8": 2**8, "int16": 2**16}


class CoarsestPrecision(Collector):
    fact = "accuracy"

    def after_lowering(self) -> Fields:
        return {"precision": coarsest_precision(all_nodes(self.seen.methods))}


def coarsest_precision(nodes: Iterable[Any]) -> str:
    found = {precision for node in nodes for precision in _precisions(node)}
    return max(found, key=FINEST_FIRST.index, default="float32")


def _precisions(node: Any) -> Iterator[str]:
    values = tree_leaves([each.meta.get("val") for each in (node, *node.all_input_nodes)])
    dtypes = {value.dtype for value in values if isinstance(value, torch.Tensor)}
    yield from (FLOATS[dtype] for dtype in dtypes & FLOATS.keys())
    # An integer tensor alone proves nothing: it can be an index, a mask or an image.
    if "quantize" in op_name(node) and (steps := _steps(node)):
        yield from (name for name, most in MOST_STEPS.items() if steps <= most)


def _steps(node: Any) -> int:
    """How many values the op's integers can take. 0 if it does not say."""
    schema = getattr(node.target, "_schema", None)
    names = [argument.name for argument in schema.arguments] if schema else []
    given = {**dict(zip(names, node.args, strict=False)), **node.kwargs}
    for prefix in ("", "weight_"):
        low, high = given.get(f"{prefix}quant_min"), given.get(f"{prefix}quant_max")
        if isinstance(low, int) and isinstance(high, int) and high > low:
            return high - low + 1
    integers = (v for v in given.values() if isinstance(v, torch.dtype) and not v.is_floating_point)
    return min((2 ** (8 * dtype.itemsize) for dtype in integers), default=0)
