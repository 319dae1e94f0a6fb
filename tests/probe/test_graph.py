"""The lines of a graph that ExecuTorch really lowered."""

from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.suite


def test_a_graph_has_its_delegates_dtypes_and_edges_in_order():
    import torch
    from executorch.backends.xnnpack.partition.config import SigmoidConfig
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower
    from torch.ao.quantization.fx._decomposed import quantized_decomposed_lib  # noqa: F401

    from bot.probe.facts.delegation import Delegation

    def rounded(x):
        ops, how = torch.ops.quantized_decomposed, (0.1, 0, -128, 127, torch.int8)
        return ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *how), *how)

    class Model(torch.nn.Module):
        def forward(self, x):
            return rounded(rounded(x).cumsum(0).sigmoid().sum(0))

    program = torch.export.export(Model(), (torch.ones(2, 3),))
    lowered = to_edge_transform_and_lower(
        program, partitioner=[XnnpackPartitioner([SigmoidConfig])]
    )
    methods, flow = {"forward": lowered.exported_program()}, SimpleNamespace(kernel_namespace="")
    found = Delegation(SimpleNamespace(methods=methods, flow=flow)).after_lowering()
    assert found["partitions"] == [found["delegated"]] == [{"aten::sigmoid": 1}]
    assert sum(found["undelegated"].values()) == 6
    graph = found["graph"]
    assert [(kind, name.rpartition("::")[2], *rest) for kind, name, *rest in graph] == [
        ("method", "forward"),
        ("edge", "quantize_per_tensor", "float32 → int8", "2, 3"),
        ("portable", "dequantize_per_tensor", "int8 → float32", "2, 3"),
        ("portable", "cumsum", "float32", "2, 3"),
        ("delegate", "XnnpackBackend"),
        ("delegated", "sigmoid", "float32", "2, 3"),
        ("portable", "sum.dim_IntList", "float32", "3"),
        ("portable", "quantize_per_tensor", "float32 → int8", "3"),
        ("edge", "dequantize_per_tensor", "int8 → float32", "3"),
    ]
