"""Lists the lowered graph in order, and counts the ops inside and outside its delegates.

Node names are left out, since one new op renumbers them all.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..observed.collector import Collector
from ..observed.graphs import DELEGATE_CALL, calls, delegate_of, is_backend_kernel, op_name
from ..protocol import Fields


class Delegation(Collector):
    fact = "delegation"

    def after_lowering(self) -> Fields:
        graph = list(self._nodes())
        starts = [at for at, line in enumerate(graph) if line[0] == "delegate"]
        partitions = (graph[start:end] for start, end in pairwise([*starts, None]))
        return {
            "graph": graph,
            "delegated": _count(graph, "delegated", "backend_kernel"),
            "undelegated": _count(graph, "portable", "edge"),
            "partitions": [_count(lines, "delegated") for lines in partitions],
        }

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


def _count(lines: list[list[str]], *kinds: str) -> dict[str, int]:
    return dict(sorted(Counter(line[1] for line in lines if line[0] in kinds).items()))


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
