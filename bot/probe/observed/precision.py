"""Finds the coarsest precision that a graph computes in, and imitates its rounding."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from ..protocol import LEAST_MASK
from .graphs import op_name

FINEST_FIRST = ("float32", "int16", "float16", "bfloat16", "int8", "int4")
FLOATS = {torch.float16: "float16", torch.bfloat16: "bfloat16"}
# Wider integers hold biases and sums, which lose nothing.
MOST_STEPS = {"int4": 2**4, "int8": 2**8, "int16": 2**16}
# Floats round each value by a share of itself, and integers by a share of their range.
# Real kernels round many times in one op, so the floats' shares are generous.
FLOAT_ROUNDING = {"float32": 1e-5, "float16": 2e-3, "bfloat16": 1e-2}
INTEGER_ROUNDING = {"int16": 2**-17, "int8": 2**-9, "int4": 2**-9}  # only weights are ever int4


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


class Rounding(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Adds a precision's rounding noise to each result, to show how steady a model's outputs are.

    A step, a cancellation, a random number or a value beyond the calibrated range makes an output
    unsteady, so that even a sound program is far from the float model there.
    """

    def __init__(self, precision: str) -> None:
        super().__init__()
        self._precision, self._generator = precision, torch.Generator().manual_seed(0)
        self._ranges: dict[int, tuple[float, float]] = {}  # by a tensor's position in a call

    def start(self, inputs: Any, *, are_exact: bool = False) -> Any:
        """Begins a call, and rounds its inputs. The first call calibrates the integers' ranges."""
        self._positions = itertools.count()
        is_kept = are_exact and self._precision in FLOAT_ROUNDING
        return inputs if is_kept else tree_map(self._rounded, inputs)

    def _rounded(self, value: Any) -> Any:
        if not (type(value) is torch.Tensor and value.is_floating_point() and value.numel()):
            return value
        noise = torch.empty_like(value).uniform_(-1, 1, generator=self._generator)
        if self._precision in FLOAT_ROUNDING:
            return value * (1 + noise * FLOAT_ROUNDING[self._precision])
        plain = value.where(is_plain := value.abs() < LEAST_MASK, 0)
        own_range = min(0, float(plain.min())), max(0, float(plain.max()))
        low, high = self._ranges.setdefault(next(self._positions), own_range)
        noisy = value.clamp(low, high) + noise * (high - low) * INTEGER_ROUNDING[self._precision]
        return noisy.where(is_plain, value)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        # A view, or a tensor that was written in place, must stay tied to its source.
        is_tied = isinstance(result, torch.Tensor) and any(
            result is each for each in tree_leaves((args, kwargs))
        )
        is_view = any(getattr(each, "_base", None) is not None for each in tree_leaves(result))
        return result if is_tied or is_view else tree_map(self._rounded, result)
