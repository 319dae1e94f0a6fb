"""Counts the ops inside and outside the delegates."""

from collections import Counter
from typing import Any

from ..observed.collector import Collector
from ..observed.graphs import is_backend_kernel, op_name, partitions_of, portable_nodes
from ..protocol import Fields


class Delegation(Collector):
    fact = "delegation"

    def after_lowering(self) -> Fields:
        partitions = list(partitions_of(self.seen.methods))
        portable = portable_nodes(self.seen.methods)
        own = [node for node in portable if is_backend_kernel(node, self.seen.flow)]
        return {
            "delegated": _count([*own, *(node for partition in partitions for node in partition)]),
            "undelegated": _count([node for node in portable if node not in own]),
            "partitions": [_count(partition) for partition in partitions],
        }


def _count(nodes: list[Any]) -> dict[str, int]:
    return dict(sorted(Counter(map(op_name, nodes)).items()))
