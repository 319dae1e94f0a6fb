"""Runs a generated model in plain torch, which tells whether it is a valid one."""

import inspect
import linecache
import sys
import types
import warnings
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .draw import Signature
from .model import ALL, DTYPES, LAYOUTS, Argument, Layer, Model, OpCall, Tensor, short_name, tidied
from .source import source_of

MOST_ELEMENTS = 20_000
OPTIONAL_NUMBERS = {"Optional[int]": 1, "Optional[float]": 0.5, "Optional[number]": 0.5}
MODULE = "generated_model"


def built(model: Model) -> Any:
    """The module that the model's source defines."""
    source, file = source_of(model), f"<{MODULE}>"
    # torch.export looks the module and its lines up.
    module = sys.modules[MODULE] = types.ModuleType(MODULE)
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), vars(module))
    return module


def settled(model: Model) -> Model:
    """Tidies the model and gives each call its result. Raises an exception if it is not valid."""
    model = tidied(model)
    for tensor in model.tensors.values():
        if tensor.held == "input" and tensor.layout not in LAYOUTS[:2]:
            raise ValueError("The runtime takes no such input.")
        if torch.Size(tensor.shape).numel() > MOST_ELEMENTS:
            raise ValueError("A tensor is too large.")
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = built(model._replace(outputs=(*model.calls, *model.outputs), is_in_branch=False))
        members = vars(module.model).values()
        held = [*module.model.parameters(), *module.model.buffers(), *members]
        # ExecuTorch does not initialize a buffer that the model writes to.
        versions = [(t, t._version) for t in held if torch.is_tensor(t) and t.any()]
        results = module.model(*module.inputs)
        if model.sizing == "resized":
            module.model(*module.sample)
    if any(tensor._version != version for tensor, version in versions):
        raise ValueError("It writes to state that does not start at zero.")
    if any(isinstance(each, int | float) for each in results[len(model.calls) :]):
        raise ValueError("An output is a number.")
    calls = zip(model.calls.items(), results, strict=False)
    return model.with_values({n: _answered(call, each) for (n, call), each in calls})


def _answered(call: OpCall, value: Any) -> OpCall:
    """ExecuTorch cannot return a named tuple, such as the one of `max`, but can a plain one."""
    is_named = isinstance(value, tuple) and type(value) is not tuple
    return call._replace(result=_result(value), pick=ALL if is_named else call.pick)


def _result(value: Any) -> Tensor | None:
    if type(value) in (int, float):  # a size, or what follows from one
        return None
    tensors = tree_leaves(value)
    if not 0 < len(tensors) <= 8 or not all(map(is_plain, tensors)):
        raise ValueError("A result is no plain tensor.")
    return Tensor(tuple(value.shape), dtype_of(value)) if torch.is_tensor(value) else None


def is_plain(value: Any) -> bool:
    is_dense = torch.is_tensor(value) and value.layout == torch.strided
    return is_dense and dtype_of(value) in DTYPES and value.numel() <= MOST_ELEMENTS


def dtype_of(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _default(argument: Any) -> Argument:
    """A number that may be left out has no default to vary."""
    return OPTIONAL_NUMBERS.get(str(argument.type), argument.default_value)


def signatures_of(value: Layer | OpCall) -> list[Signature]:
    """From torch's signatures and schemas."""
    if isinstance(value, Layer):
        parameters = inspect.signature(getattr(torch.nn, short_name(value.op))).parameters
        return [[(name, each.default) for name, each in parameters.items()]]
    packet: Any = getattr(torch.ops.aten, short_name(value.op), ())
    schemas = (getattr(packet, overload)._schema for overload in packet)
    return [[(each.name, _default(each)) for each in schema.arguments] for schema in schemas]
