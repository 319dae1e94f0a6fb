"""The shortcuts inside torchao."""

import copy
import functools
import inspect
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numpy
import torch

from . import trials
from .registry import stands_in_for, swap


@stands_in_for(
    "torchao.quantization.pt2e.utils:_get_aten_graph_module_for_pattern",
    "torchao.quantization.pt2e.export_utils:WrapperModule",
    trial=trials.patterns,
)
def export_each_pattern_once(export: Any, wrapper: Any) -> None:
    """A quantizer exports the same patterns for every model. Core ML's has hundreds."""
    exported: dict[Any, Any] = {}

    def remembered(pattern: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        function = pattern.fn if type(pattern) is wrapper else _forward_of_core_mls(pattern)
        if keywords or not inspect.isfunction(function) or function.__defaults__:
            return export(pattern, inputs, *arguments, **keywords)
        captured = tuple(cell.cell_contents for cell in function.__closure__ or ())
        if not all(map(_is_constant, captured)) or not all(map(torch.is_tensor, inputs)):
            return export(pattern, inputs, *arguments)
        key = function.__code__, captured, arguments, tuple((t.shape, t.dtype) for t in inputs)
        if key not in exported:
            exported[key] = export(pattern, inputs, *arguments)
        return copy.deepcopy(exported[key])

    swap(export, remembered)


def _forward_of_core_mls(pattern: Any) -> Any:
    """Core ML's patterns are modules with no state, whose class is made anew each time."""
    is_bare = ".coreml.quantizer." in type(pattern).__module__ and not pattern.state_dict()
    return type(pattern).forward if is_bare and not any(pattern.children()) else None


def _is_constant(value: Any) -> bool:
    is_torchs = inspect.isfunction(value) and value.__module__ == "torch.nn.functional"
    return value is None or type(value) is bool or inspect.isbuiltin(value) or is_torchs


@stands_in_for("torchao.quantization.pt2e.qat_utils:_fold_conv_bn_qat_helper", trial=trials.folding)
def export_no_pattern_that_cannot_match(fold: Any) -> None:
    """One batch norm has 96 patterns exported, which look for the square root of a trained one."""
    exporter, replacer = "_get_aten_graph_module_for_pattern", "replace_pattern_with_filters"
    plain = fold.__globals__

    def export_later(*arguments: Any, **keywords: Any) -> Any:
        return functools.partial(plain[exporter], *arguments, **keywords)

    def replace(module: Any, pattern: Any, replacement: Any, **keywords: Any) -> Any:
        has_root = any("sqrt" in str(node.target) for node in module.graph.nodes)
        if not has_root and "sqrt" in pattern.args[0].fn.__code__.co_names:
            return []
        return plain[replacer](module, pattern(), replacement(), **keywords)

    def folded(*arguments: Any, **keywords: Any) -> Any:
        lazy = _with_globals(fold, {exporter: export_later, replacer: replace})
        return lazy(*arguments, **keywords)

    swap(fold, folded)


@stands_in_for("torchao.quantization.pt2e.observer:HistogramObserver", trial=trials.observing)
def search_histograms_in_numpy(observer: Any) -> None:
    """The search compares up to 200,000 single numbers, and each as a tensor."""
    search = observer._non_linear_param_search
    if type(numpy.float32(1) + 1.0) is not numpy.float32:
        raise TypeError("this numpy rounds otherwise than torch")

    def cumsum(*arguments: Any, **keywords: Any) -> Any:
        sums = torch.cumsum(*arguments, **keywords)
        is_plain = type(sums) is torch.Tensor and sums.is_cpu and sums.dtype == torch.float32
        return sums.detach().numpy() if is_plain else sums

    stand_in = SimpleNamespace(**vars(torch) | {"cumsum": cumsum})
    observer._non_linear_param_search = _with_globals(search, {"torch": stand_in})


def _with_globals(function: Any, changed: dict[str, Any]) -> Any:
    """The function's own code, which finds other values under some names."""
    code: CodeType = function.__code__
    namespace = function.__globals__ | changed
    return FunctionType(code, namespace, None, function.__defaults__, function.__closure__)
