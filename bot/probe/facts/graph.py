"""Lists the lowered graph in order. Node names are left out, as one new op renumbers them all."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..observed.collector import Collector
from ..observed.graphs import DELEGATE_CALL, calls, delegate_of, is_backend_kernel, op_name
from ..protocol import Fields


class Graph(Collector):
    fact = "graph"

    def after_lowering(self) -> Fields:
        return {"graph": list(self._nodes())}

    def _nodes(self) -> Iterator[list[str]]:
        for method, program in sorted(self.seen.methods.items()):
            yield ["method", method]
            for node in calls(program.graph_module):
                if op_name(node) == DELEGATE_CALL:
                    delegate = delegate_of(node)
                    yield ["delegate", delegate.backend_id]
                    inside = calls(delegate.original_module.graph_module)
                    yield from (_line("delegated", each) for each in inside)
                elif is_backend_kernel(node, self.seen.flow):
                    yield _line("backend_kernel", node)
                else:
                    yield _line("edge" if _is_at_edge(node, program) else "portable", node)


def _is_at_edge(node: Any, program: Any) -> bool:
    if node.graph is not program.graph or not node.all_input_nodes:
        return False
    if "::dequantize_" in op_name(node):
        return all(user.op == "output" for user in node.users)
    is_of_an_input = node.all_input_nodes[0].name in program.graph_signature.user_inputs
    return "::quantize_" in op_name(node) and is_of_an_input


def _line(kind: str, node: Any) -> list[str]:
    source = next((each for each in node.all_input_nodes if _tensor(each) is not None), node)
    dtypes = dict.fromkeys((_dtype(source), _dtype(node)))
    # A delegate is given an op on integers as a float op that follows a dequantize.
    if kind == "delegated" and "::dequantize_" in op_name(source) and "quant" not in op_name(node):
        dtypes = {_dtype(source.all_input_nodes[0]): None}
    sizes = getattr(_tensor(node), "shape", ())
    shape = ", ".join(str(size) if isinstance(size, int) else "?" for size in sizes)
    return [kind, op_name(node), " → ".join(filter(None, dtypes)), shape]


def _tensor(node: Any) -> Any:
    values = tree_leaves(node.meta.get("val"))
    return next((value for value in values if isinstance(value, torch.Tensor)), None)


def _dtype(node: Any) -> str:
    return str(getattr(_tensor(node), "dtype", "")).removeprefix("torch.")
