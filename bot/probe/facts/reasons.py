"""Catches a partitioner's own words for why it rejects a node."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

XNNPACK_LOGGER = "executorch.backends.xnnpack.partition"


def op_name(node: Any) -> str:
    name = getattr(node.target, "name", None)
    return str(name() if callable(name) else getattr(node.target, "__name__", node.target))


class Reasons(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._by_key: dict[tuple[str, ...], str] = {}

    def emit(self, record: logging.LogRecord) -> None:
        # XNNPACK and Vulkan both log from a helper that takes `node` and `reason`.
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename != record.pathname:
            frame = frame.f_back
        if not frame or not {"node", "reason"} <= set(frame.f_code.co_varnames):
            return
        node, reason = frame.f_locals.get("node"), frame.f_locals.get("reason")
        if isinstance(node, torch.fx.Node) and reason:
            exact, same_op, same_call = _keys(node)
            # An ATen op that is rejected gets decomposed, and its pieces inherit its reason.
            is_aten = isinstance(node.target, torch._ops.OpOverload) and "torch_fn" in node.meta
            for key in (exact, same_op, same_call) if is_aten else (exact, same_op):
                self._by_key.setdefault(key, str(reason))

    def of(self, node: Any) -> str:
        return next((self._by_key[key] for key in _keys(node) if key in self._by_key), "")


def _keys(node: Any) -> tuple[tuple[str, ...], ...]:
    """Lowering copies and renames nodes, but they keep the call in the model that made them."""
    call = (str(node.meta.get("stack_trace")), str(node.meta.get("torch_fn")))
    return (*call, op_name(node), node.name), (*call, op_name(node)), call


@contextlib.contextmanager
def recorded_reasons() -> Iterator[Reasons]:
    reasons = Reasons()
    xnnpack, root = logging.getLogger(XNNPACK_LOGGER), logging.getLogger()
    level = xnnpack.level
    xnnpack.setLevel(logging.DEBUG)
    root.addHandler(reasons)
    try:
        yield reasons
    finally:
        root.removeHandler(reasons)
        xnnpack.setLevel(level)
