"""Tells whether two cases hold the same model. Stored Runs hold these, so none may change."""

import hashlib
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves


def of_graphs(methods: dict[str, Any]) -> str:
    """The fingerprint of exported programs: their ops, and the shapes that pass between them."""
    nodes = [node for name in sorted(methods) for node in methods[name].graph.nodes]
    shapes = [getattr(node.meta.get("val"), "shape", None) for node in nodes]
    targets = [str(node.target) for node in nodes if node.op == "call_function"]
    return _digest(repr([targets, shapes]))


def of_calls(inputs: Any, call_under: Callable[[Any], object]) -> str:
    """The fingerprint of a float model, which a quantized flow never exports: its torch calls."""
    call_under(log := _CallLog())
    return _digest("".join([_line("inputs", inputs), *log.lines]))


class _CallLog(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        # Questions about a tensor, such as its rank, are no part of the graph.
        if any(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(result)):
            self.lines.append(_line(getattr(function, "__name__", ""), (args, kwargs or {})))
        return result


def _line(name: str, values: Any) -> str:
    return f"{name}{[_signature(leaf) for leaf in tree_leaves(values)]}"


def _signature(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{value.dtype}{tuple(value.shape)}"
    is_plain = isinstance(value, (bool, int, float, str, torch.dtype)) or value is None
    return repr(value) if is_plain else type(value).__name__


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
