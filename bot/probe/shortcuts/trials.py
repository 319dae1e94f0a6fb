"""Small jobs that take the shortcuts' paths. Each returns all that can be seen of its results."""

import copy
import enum
import importlib
import re
from types import FunctionType, SimpleNamespace
from typing import Any

import torch
from torch.fx import Graph, Node

from ..sharing.packing import COUNTERS

F = torch.nn.functional
# These count what the process did before, or hold what is computed on demand.
BY_CHANCE = {*COUNTERS, "graph_id", "_dict", "_action_string", "fake_mode"}
BY_CHANCE |= {"_find_nodes_lookup_table", "_obj_to_name"}  # indexes, which torch fills as it goes


class Sample(torch.nn.Module):  # type: ignore[misc]
    """Has a weight, a buffer that changes, a view, a composite op, chance and two outputs."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)
        self.register_buffer("calls", torch.zeros(2))

    def forward(self, x: Any) -> Any:
        self.calls.add_(1)
        return F.silu(self.linear(x)).split(2, dim=1)[1], torch.rand_like(x, dtype=torch.float64)


def lowering() -> object:
    torch.manual_seed(0)
    inputs = (torch.randn(2, 4),)
    exported = torch.export.export(Sample(), inputs, strict=True)
    # As ExecuTorch does, it keeps one composite op whole at first, and then retraces the graph.
    table = torch.export.default_decompositions()
    del table[torch.ops.aten.linear.default]
    decomposed = exported.run_decompositions(table).run_decompositions()
    retraced = torch.fx.Transformer(copy.deepcopy(decomposed.graph_module)).transform()
    kernels = sorted(f"{op} {sorted(map(str, op.py_kernels))}" for op in table)
    outputs = decomposed.module()(*inputs)
    return _seen(
        [exported, decomposed, retraced, retraced.forward.__code__.co_code, outputs]
    ), kernels


def patterns() -> object:
    utils = _torchao("utils")

    def exported(function: Any) -> Any:
        pattern = _torchao("export_utils").WrapperModule(lambda x: function(x))
        return utils._get_aten_graph_module_for_pattern(pattern, (torch.ones(2),), False)

    modules = exported(F.relu), exported(F.silu)
    return [(each.code, [_seen(n.meta.get("val")) for n in each.graph.nodes]) for each in modules]


def folding() -> object:
    """Folds a batch norm that was not trained. One choice of pattern stands for the twelve."""
    qat, norm = _torchao("qat_utils"), torch.nn.BatchNorm1d(1).eval()
    qat.itertools = SimpleNamespace(product=lambda *choices: [[each[-1] for each in choices]])
    torch.manual_seed(0)
    inputs = torch.ones(1, 1, 3), torch.ones(1, 1, 1), *(torch.ones(1) for _ in range(4))
    module = torch.fx.symbolic_trace(torch.nn.Sequential(torch.nn.Conv1d(1, 1, 1), norm))
    module = qat._fold_conv_bn_qat_helper(module, F.conv1d, inputs, is_cuda=False)
    return module.code, torch.rand(1).item()


def observing() -> object:
    torch.manual_seed(0)
    found = []
    for values in (torch.randn(20_000), torch.randn(5_000).exp()):
        observer = _torchao("observer").HistogramObserver()
        observer(values)
        found.append(_seen(observer.calculate_qparams()))
    return found


def _torchao(module: str) -> Any:
    return importlib.import_module(f"torchao.quantization.pt2e.{module}")


def _seen(value: Any) -> object:
    """Takes every attribute, so that one which a later torch adds is compared too."""
    if isinstance(value, torch.Tensor):
        layout = value.shape, value.stride(), value.storage_offset(), value.dtype, value.device
        is_fake = isinstance(value, torch._subclasses.FakeTensor)
        return type(value), layout, value.requires_grad, is_fake or value.tolist()
    if isinstance(value, Graph):
        nodes = [(n.format_node(), list(map(str, n.users)), _seen(n.meta)) for n in value.nodes]
        return nodes, _seen({k: v for k, v in vars(value).items() if k != "_owning_module"})
    if isinstance(value, dict):
        return sorted((_named(k), repr(_seen(v))) for k, v in value.items() if k not in BY_CHANCE)
    if isinstance(value, list | tuple):
        return list(map(_seen, value))
    if isinstance(value, set):
        return sorted(map(repr, value))
    is_named = isinstance(value, Node | type | FunctionType | enum.Enum | torch._ops.OperatorBase)
    if hasattr(value, "__dict__") and not (is_named or hasattr(value, "__self__")):
        return type(value).__name__, _seen(vars(value))
    return _named(value)


def _named(value: object) -> str:
    return re.sub(r"0x\w+|\d{9,}|<eval_with_key>\.\d+", "", repr(value))  # no address or count
