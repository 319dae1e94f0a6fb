"""Catches a partitioner's own words for why it rejects a node."""

import contextlib
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

import torch
from executorch.exir.backend.canonical_partitioners import config_partitioner

from ..observed.collector import Collector, Observed
from ..observed.graphs import is_backend_kernel, op_name, portable_nodes
from ..observed.hooks import listening
from ..protocol import Fields

ANY_PARTITIONER = "executorch.exir.backend.partitioner:Partitioner.__call__"
PARTITIONER_BY_CONFIGS = f"{config_partitioner.__name__}:ConfigerationBasedPartitioner.partition"
FRAME = re.compile(r'File "(?P<file>[^"]+)", line (?P<line>\d+), in .*\n(?:\s{4,}(?P<code>.*))?')
# torch numbers the code that it generates, by how much it has generated before.
NOT_A_SOURCE = re.compile(r"/torch/_dynamo/|^<eval_with_key>")


class Reasons(Collector):
    fact = "reasons"

    def __init__(self, seen: Observed) -> None:
        super().__init__(seen)
        self._by_key: dict[tuple[str, ...], str] = {}
        self._configs: dict[str, Collection[str]] = {}  # the ops that each partitioner knows
        self._partitioners: dict[str, None] = {}  # those that ran

    def while_lowering(self) -> contextlib.AbstractContextManager[None]:
        self._node: Any = None  # the last that a partitioner was asked about
        return listening(
            ([ANY_PARTITIONER], self._on_partitioner),
            ([PARTITIONER_BY_CONFIGS], self._on_configs),
            (self.seen.config.reason_hooks, self._on_reason),
        )

    def _on_partitioner(self, partitioner: Any, /, *arguments: Any, **keywords: Any) -> None:
        self._partitioners[type(partitioner).__name__] = None

    def _on_configs(self, partitioner: Any, /, *arguments: Any, **keywords: Any) -> None:
        self._configs[type(partitioner).__name__] = partitioner.target_partitioner_configs

    def _on_reason(self, owner: Any, /, *arguments: Any, **keywords: Any) -> None:
        for value in (*arguments, *keywords.values()):
            if isinstance(value, torch.fx.Node):
                self._node = value
            elif isinstance(value, str) and value and self._node is not None:
                self._note(self._node, value)

    def _note(self, node: Any, reason: str) -> None:
        exact, same_op, same_call = _keys(node)
        # An ATen op that is rejected gets decomposed, and its pieces inherit its reason.
        is_aten = isinstance(node.target, torch._ops.OpOverload) and "torch_fn" in node.meta
        for key in (exact, same_op, same_call) if is_aten else (exact, same_op):
            self._by_key.setdefault(key, reason)

    def after_lowering(self) -> Fields:
        nodes = portable_nodes(self.seen.methods)
        nodes = [node for node in nodes if not is_backend_kernel(node, self.seen.flow)]
        counts = Counter((op_name(node), self._reason(node), _source_line(node)) for node in nodes)
        fields = ("op", "reason", "source", "count")
        rows = [dict(zip(fields, (*key, n), strict=True)) for key, n in counts.items()]
        return {"fallbacks": rows}

    def _reason(self, node: Any) -> str:
        if not (self._partitioners or self._configs or self._by_key):
            return "no partitioner was used"
        said = next((self._by_key[key] for key in _keys(node) if key in self._by_key), "")
        op = config_partitioner.format_target_name(getattr(node.target, "__name__", ""))
        if said or not self._configs or any(op in ops for ops in self._configs.values()):
            return said
        # Such a partitioner skips an unknown op without a word.
        return f"{' and '.join(self._configs)} has no config for this op"


def _keys(node: Any) -> tuple[tuple[str, ...], ...]:
    """Lowering copies and renames nodes, but they keep the call in the model that made them."""
    call = (str(node.meta.get("stack_trace")), str(node.meta.get("torch_fn")))
    return (*call, op_name(node), node.name), (*call, op_name(node)), call


def _source_line(node: Any) -> str:
    """The innermost line of the model's own code, or of torch's if the model is one of torch's."""
    stack = FRAME.finditer(node.meta.get("stack_trace") or "")
    frames = [frame for frame in stack if not NOT_A_SOURCE.search(frame["file"])]
    own = [frame for frame in frames if not frame["file"].startswith(torch.__path__[0] + "/")]
    if not frames:
        return ""
    frame = (own or frames)[-1]
    return f"{frame['file']}:{frame['line']}: {(frame['code'] or '').strip()}"
