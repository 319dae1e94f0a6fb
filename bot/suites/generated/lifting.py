"""Turns live calls of torch, and whole modules, into models that are data."""

import contextlib
from collections.abc import Mapping
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .eager import MOST_ELEMENTS, dtype_of, is_plain, settled
from .model import MOST_CALLS, Argument, Model, OpCall, Tensor, Value, decoded, encoded, uses


class CallLog(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Lists the outermost calls of torch, each as its result, path, args and kwargs."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Any, str, Any, Any]] = []

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        name = str(torch.overrides.resolve_name(op)).replace("torch.functional.", "torch.")
        if name.endswith("__getitem__") and isinstance(args[1], list):
            args = args[0], (args[1],)
        path = name if name.startswith("torch.") else f"torch.ops.{name}"
        self.calls.append((result, path, args, kwargs or {}))
        return result


def lifted(module: Any, inputs: Any, dynamic_shapes: Any = None) -> Model:
    """Raises an exception if it cannot be written so. Its tensors keep only their domains."""
    chance = torch.get_rng_state()
    with torch.no_grad(), CallLog() as log:
        outputs = tree_leaves(module(*inputs))
    calls = [each for each in log.calls if any(map(torch.is_tensor, tree_leaves(each[0])))]
    if len(calls) > MOST_CALLS or not chance.equal(torch.get_rng_state()):
        raise ValueError("It is too long, or draws random numbers.")
    buffers, names = set(map(id, module.buffers())), dict[int, str]()
    values: dict[str, Value] = {}

    def add(thing: Any, value: Value) -> None:
        values[name := f"v{len(values)}"] = value
        names[id(thing)] = name

    dynamic = _dynamic_dims(inputs, dynamic_shapes)
    for tensor in filter(torch.is_tensor, tree_leaves(inputs)):
        add(tensor, _like(tensor)._replace(dynamic=dynamic.get(id(tensor), ())))
    for result, op, args, kwargs in calls:
        for tensor in filter(torch.is_tensor, tree_leaves((args, kwargs))):
            if id(tensor) not in names:
                held = "buffer" if id(tensor) in buffers else "constant"
                is_learned = isinstance(tensor, torch.nn.Parameter)
                add(tensor, _like(tensor)._replace(held="parameter" if is_learned else held))
        add(result, call := OpCall(op, *arguments_of(args, kwargs, values, names)))
        target = values[name := (*uses(call), names[id(result)])[0]]
        if call.writes and isinstance(target, Tensor) and target.held != "input":
            values[name] = target._replace(span=(0, 0))  # The runtime starts state at zero.
        for place, member in enumerate(() if torch.is_tensor(result) else result):
            add(member, OpCall("torch.Tensor.__getitem__", [f"${names[id(result)]}", place], {}))
    model = settled(Model(values, tuple(names[id(each)] for each in outputs)))
    if not model.calls:
        raise ValueError("It has no op to vary.")
    return decoded(encoded(model))


def _dynamic_dims(inputs: Any, shapes: Any) -> dict[int, tuple[int, ...]]:
    """By the id of an input. Any form of `dynamic_shapes` but a flat one gives none."""
    with contextlib.suppress(TypeError, ValueError):
        specs = shapes.values() if isinstance(shapes, dict) else shapes
        dims = (s if isinstance(s, dict) else dict(enumerate(s or ())) for s in specs)
        return {
            id(tensor): tuple(dim for dim in each if dim >= 0 and each[dim] is not None)
            for tensor, each in zip(inputs, dims, strict=True)
        }
    return {}


def arguments_of(
    args: Any, kwargs: Any, values: dict[str, Value], names: Mapping[int, str] = {}
) -> tuple[Any, Any]:
    """Adds each tensor to `values`, unless `names` has its id."""

    def data(argument: Any) -> Argument:
        if torch.is_tensor(argument) and id(argument) in names:
            return f"${names[id(argument)]}"
        if torch.is_tensor(argument) and argument.numel() > MOST_ELEMENTS:
            argument = argument[tuple(slice(6 + dim) for dim in range(argument.dim()))]
        if is_plain(argument):
            values[name := f"x{len(values)}"] = _like(argument)._replace(layout="contiguous")
            return f"${name}"
        if isinstance(argument, list | tuple):
            return list(map(data, argument))
        if isinstance(argument, slice):
            return {"slice": [argument.start, argument.stop, argument.step]}
        if isinstance(argument, torch.dtype | torch.memory_format):
            return str(argument)
        return "..." if argument is ... else argument

    plain = ("device", "requires_grad", "_stacklevel")
    named = {key: each for key, each in kwargs.items() if each is not None and key not in plain}
    return data(args), {key: data(each) for key, each in named.items()}


def _like(tensor: Any) -> Tensor:
    """Keeps the tensor's domain, as that of a logarithm or an index."""
    is_nhwc = tensor.is_contiguous(memory_format=torch.channels_last) and not tensor.is_contiguous()
    layout = "channels_last" if is_nhwc else "contiguous"
    plain = Tensor(tuple(tensor.shape), dtype_of(tensor), layout=layout)
    if plain.dtype == "bool":
        return plain
    low, high = tensor.min().item(), tensor.max().item()
    if not tensor.is_floating_point():
        return plain._replace(span=(low, high))
    if low < -1 or (low < 0 and high > 1):
        return plain
    return plain._replace(span=(1.1, 3) if high > 1 else (-0.9 if low < 0 else 0.1, 0.9))
