"""Counts the multiply-accumulates of convolutions, matrix products and attention."""

import math
import re
from typing import Any

from ..observed.collector import Collector
from ..observed.graphs import all_nodes, op_name
from ..observed.sizes import largest
from ..protocol import Fields

# By op: which argument is the left matrix.
PRODUCTS = dict.fromkeys(("mm", "bmm", "matmul", "linear", "mv", "dot"), 0)
PRODUCTS |= dict.fromkeys(("addmm", "baddbmm"), 1)
CONVOLUTION = re.compile(r"convolution|conv(_transpose)?\dd")
# Ops that surely multiply, though their cost is not known here.
COSTLY = re.compile(r"conv(\d|ol|_|$)|mm$|matmul|linear|attention|sdpa|lstm|gru|einsum")


class Compute(Collector):
    fact = "compute"

    def after_lowering(self) -> Fields:
        macs = {}
        for name, program in self.seen.methods.items():
            counts = [_macs(node) for node in all_nodes(program.graph_module)]
            if None in counts:
                return {}  # a count that leaves an op out would pass for a saving
            macs[name] = min(2**53, sum(filter(None, counts)))
        return {"macs": macs}


def _macs(node: Any) -> int | None:
    namespace, _, name = op_name(node).partition(".")[0].rpartition("::")
    if namespace == "aten" and name in PRODUCTS:
        return math.prod(_shape(node)) * _shape(node.args[PRODUCTS[name]])[-1]
    if namespace == "aten" and CONVOLUTION.fullmatch(name):
        is_transposed = node.args[6] if name == "convolution" else "transpose" in name
        positions = math.prod(_shape(node.args[0] if is_transposed else node))
        return positions * math.prod(_shape(node.args[1])[1:])
    if namespace == "aten" and name == "scaled_dot_product_attention":
        query, key = map(_shape, node.args[:2])
        return (math.prod(query) + math.prod(_shape(node))) * key[-2]
    return None if COSTLY.search(name) and "upsample" not in name else 0


def _shape(node: Any) -> list[int]:
    return [largest(size) for size in node.meta["val"].shape]
