"""Reads delegation from a lowered graph."""

import operator
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch

from .config import Event
from .precision import coarsest_precision
from .reasons import Reasons, op_name

DELEGATE_CALL = "executorch_call_delegate"
FRAME = re.compile(r'File "(?P<file>[^"]+)", line (?P<line>\d+), in .*\n(?:\s{4,}(?P<code>.*))?')


def _calls(graph_module: Any) -> Iterator[Any]:
    """With the branches and bodies of control flow."""
    for node in graph_module.graph.nodes:
        if node.op == "call_function" and node.target is not operator.getitem:
            yield node
        elif node.op == "get_attr":
            child = operator.attrgetter(node.target)(graph_module)
            if isinstance(child, torch.fx.GraphModule):
                yield from _calls(child)


def _portable(graph_module: Any) -> list[Any]:
    return [node for node in _calls(graph_module) if op_name(node) != DELEGATE_CALL]


def _partitions(graph_module: Any) -> Iterator[list[Any]]:
    """What each delegate was given. Subtraction would count ops that a pass removed."""
    for node in _calls(graph_module):
        if op_name(node) == DELEGATE_CALL:
            lowered = getattr(node.graph.owning_module, node.args[0].target)
            yield list(_calls(lowered.original_module.graph_module))


def _count(nodes: list[Any]) -> dict[str, int]:
    return dict(sorted(Counter(map(op_name, nodes)).items()))


def delegation(graph_module: Any) -> Event:
    partitions, portable = list(_partitions(graph_module)), _portable(graph_module)
    delegated = [node for partition in partitions for node in partition]
    return {
        "delegated": _count(delegated),
        "undelegated": _count(portable),
        "partitions": [_count(partition) for partition in partitions],
        "precision": coarsest_precision([*delegated, *portable]),
        "source_ops": {
            node.meta["debug_handle"]: op_name(node)
            for node in [*delegated, *portable]
            if node.meta.get("debug_handle") is not None
        },
    }


def fallbacks(graph_module: Any, reasons: Reasons) -> list[Event]:
    counts = Counter(
        (op_name(node), reasons.of(node), _source_line(node)) for node in _portable(graph_module)
    )
    return [
        {"op": op, "reason": reason, "source": source, "count": count}
        for (op, reason, source), count in counts.items()
    ]


def _source_line(node: Any) -> str:
    """The innermost line of the model's own code, or of torch's if the model is one of torch's."""
    stack = FRAME.finditer(node.meta.get("stack_trace") or "")
    frames = [frame for frame in stack if "/torch/_dynamo/" not in frame["file"]]
    own = [frame for frame in frames if not frame["file"].startswith(torch.__path__[0] + "/")]
    if not frames:
        return ""
    frame = (own or frames)[-1]
    return f"{frame['file']}:{frame['line']}: {(frame['code'] or '').strip()}"
