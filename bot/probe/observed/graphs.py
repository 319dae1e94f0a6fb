"""Walks a lowered graph."""

import operator
from collections.abc import Iterator
from typing import Any

import torch

from ..protocol import FlowConfig

DELEGATE_CALL = "executorch_call_delegate"


def op_name(node: Any) -> str:
    name = getattr(node.target, "name", None)
    return str(name() if callable(name) else getattr(node.target, "__name__", node.target))


def calls(graph_module: Any) -> Iterator[Any]:
    """Every op call, including those in the branches and bodies of control flow."""
    if isinstance(graph_module, dict):  # the exported program of each method
        yield from (node for each in graph_module.values() for node in calls(each.graph_module))
        return
    for node in graph_module.graph.nodes:
        if node.op == "call_function" and node.target is not operator.getitem:
            yield node
        elif node.op == "get_attr":
            child = operator.attrgetter(node.target)(graph_module)
            if isinstance(child, torch.fx.GraphModule):
                yield from calls(child)


def portable_nodes(graph_module: Any) -> list[Any]:
    return [node for node in calls(graph_module) if op_name(node) != DELEGATE_CALL]


def delegate_of(call: Any) -> Any:
    """It holds the ops that it was given. Diffing the graphs would count those a pass removed."""
    return getattr(call.graph.owning_module, call.args[0].target)


def all_nodes(graph_module: Any) -> list[Any]:
    delegates = (delegate_of(n) for n in calls(graph_module) if op_name(n) == DELEGATE_CALL)
    delegated = (node for each in delegates for node in calls(each.original_module.graph_module))
    return [*delegated, *portable_nodes(graph_module)]


def is_backend_kernel(node: Any, flow: FlowConfig) -> bool:
    return bool(flow.kernel_namespace) and op_name(node).startswith(f"{flow.kernel_namespace}::")
