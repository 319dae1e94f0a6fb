"""Prints a model as the Python that a person would write. That text is also what is run."""

import math
import re
from collections.abc import Iterable, Iterator

from .model import ALL, FLOATS, Argument, Layer, Model, OpCall, Tensor, is_reference, uses

IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
CONSTANT = re.compile(r"torch\.\w+")


def source_of(model: Model) -> str:
    """Defines `model`, the `inputs` to export with, `dynamic_shapes`, and the `sample` to run."""
    inputs = model.inputs
    cuts = (_cut(tensor) if model.sizing == "resized" else "" for tensor in inputs.values())
    sample = _tuple(f"inputs[{number}]{cut}" for number, cut in enumerate(cuts))
    lines = [
        f"{IMPORTS}\n\n{_class(model)}\n\n",
        "torch.manual_seed(0)",
        "model = Model().eval()",
        f"inputs = {_tuple(map(_tensor, inputs.values()))}",
        f"dynamic_shapes = {_dynamic_shapes(model)}",
        f"sample = {sample if model.sizing == 'resized' else 'inputs'}",
    ]
    return "\n".join(lines) + "\n"


def in_brief(model: Model) -> str:
    """What a reader needs to see what is unusual about it."""
    lines = [f"{name} = {_tensor(tensor)}" for name, tensor in model.inputs.items()]
    if any(tensor.dynamic for tensor in model.inputs.values()):
        resized = "  # and run at a smaller size" * (model.sizing == "resized")
        lines.append(f"dynamic_shapes = {_dynamic_shapes(model)}{resized}")
    twice = ["# The second call's outputs are judged."] * model.has_state
    return "\n".join([*lines, *_layers(model), *_held(model), *_forward(model), *twice])


def _class(model: Model) -> str:
    members = [*_layers(model), *_trained(model), *_held(model)]
    lines = ["class Model(nn.Module):"]
    if members:
        lines += ["    def __init__(self):", *_indented(["super().__init__()", *members]), ""]
    lines += [f"    def forward({', '.join(['self', *model.inputs])}):"]
    return "\n".join([*lines, *_indented(_forward(model))])


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (" " * 8 + line for line in lines)


def _layers(model: Model) -> Iterator[str]:
    for name, layer in model.layers.items():
        cast = f".to(torch.{layer.dtype})" * (layer.dtype != "float32")
        yield f"self.{name} = {_path(layer.op)}({_arguments(layer, model)}){cast}"


def _trained(model: Model) -> Iterator[str]:
    """Default weights are small and default statistics are the identity, which hides faults."""
    if model.layers:
        yield from ("for weight in self.parameters():", "    nn.init.normal_(weight)")
    if any("Norm" in layer.op for layer in model.layers.values()):
        yield "for statistic in self.buffers():"
        yield "    statistic.copy_(0.5 + 2 * torch.rand(statistic.shape))"


def _held(model: Model) -> Iterator[str]:
    for name, tensor in model.tensors.items():
        value = _tensor(tensor)
        if tensor.held == "parameter":
            frozen = ", requires_grad=False" * (tensor.dtype not in FLOATS)
            yield f"self.{name} = nn.Parameter({value}{frozen})"
        elif tensor.held == "constant":
            yield f"self.{name} = {value}"
        elif tensor.held != "input":
            transient = ", persistent=False" * (tensor.held == "transient")
            yield f'self.register_buffer("{name}", {value}{transient})'


def _forward(model: Model) -> Iterator[str]:
    if not model.is_in_branch:
        yield from _calls(model)
        return
    yield f"def branch({', '.join(model.inputs)}):"
    yield from (f"    {line}" for line in _calls(model))
    condition = f"{next(iter(model.inputs), '')}.sum() > 0"
    yield f"return torch.cond({condition}, branch, branch, {_tuple(model.inputs)})"


def _calls(model: Model) -> Iterator[str]:
    needed = {*model.outputs, *(name for each in model.values.values() for name in uses(each))}
    for name, call in model.calls.items():
        picked = {None: "", ALL: "[:]"}.get(call.pick, f"[{call.pick}]")
        yield f"{name} = " * (name in needed) + _call(call, model) + picked
    yield f"return {', '.join(_argument(f'${name}', model) for name in model.outputs)}"


def _call(call: OpCall, model: Model) -> str:
    if not call.op.startswith("torch.Tensor."):
        callee = _argument(call.op, model) if is_reference(call.op) else _path(call.op)
        return f"{callee}({_arguments(call, model)})"
    owner, method = _argument(call.args[0], model), call.op.removeprefix("torch.Tensor.")
    if method == "__getitem__" and len(call.args) == 2:
        index = call.args[1] if isinstance(call.args[1], list) else call.args[1:]
        return f"{owner}[{', '.join(_index(each, model) for each in index) or '()'}]"
    return f"{owner}.{method}({_arguments(call._replace(args=call.args[1:]), model)})"


def _index(index: Argument, model: Model) -> str:
    if not isinstance(index, dict):
        return _argument(index, model)
    start, end, step = ("" if each is None else str(each) for each in index["slice"])
    return f"{start}:{end}" + (step and f":{step}")


def _path(op: str) -> str:
    return op.replace("torch.nn.functional.", "F.").replace("torch.nn.", "nn.")


def _arguments(value: Layer | OpCall, model: Model) -> str:
    named = (f"{key}={_argument(each, model)}" for key, each in value.kwargs.items())
    return ", ".join([*(_argument(each, model) for each in value.args), *named])


def _argument(argument: Argument, model: Model) -> str:
    if isinstance(argument, list):
        return f"[{', '.join(_argument(each, model) for each in argument)}]"
    if is_reference(argument):
        is_local = argument[1:] in model.inputs or argument[1:] in model.calls
        return str(argument[1:] if is_local else f"self.{argument[1:]}")
    if isinstance(argument, str):
        return argument if argument == "..." or CONSTANT.fullmatch(argument) else f'"{argument}"'
    if isinstance(argument, float) and not math.isfinite(argument):
        return f'float("{argument}")'
    return repr(argument)


def _tensor(tensor: Tensor) -> str:
    shape, ending = list(tensor.shape), ""
    if tensor.layout == "channels_last":
        ending = ".to(memory_format=torch.channels_last)"
    elif tensor.layout == "transposed":
        shape[-2:], ending = shape[-2:][::-1], ".transpose(-1, -2)"
    elif tensor.layout == "offset" and shape:
        shape[0], ending = shape[0] + 1, "[1:]"
    elif tensor.layout == "strided" and shape:
        shape[-1], ending = 2 * shape[-1], "[..., ::2]"
    elif tensor.layout == "expanded" and shape:
        shape[0], ending = 1, f".expand({shape})"
    return _values(tensor, shape) + ending


def _values(tensor: Tensor, shape: list[int]) -> str:
    dtype = f", dtype=torch.{tensor.dtype}" * (tensor.dtype != "float32")
    if tensor.dtype == "bool":
        return f"(torch.rand({shape}) < 0.5)"
    if tensor.span is None:
        return f"torch.randn({shape}{dtype})"
    low, high = tensor.span
    if low == high:
        return f"torch.full({shape}, {float(low) if tensor.dtype in FLOATS else int(low)}{dtype})"
    if tensor.dtype not in FLOATS:
        return f"torch.randint({int(low)}, {int(high) + 1}, {shape}{dtype})"
    if step := tensor.step:
        multiples = f"torch.randint({int(low / step)}, {int(high / step) + 1}, {shape}{dtype})"
        return f"{multiples}.mul({float(step)})"
    return f"torch.empty({shape}{dtype}).uniform_({low}, {high})"


def _dynamic_shapes(model: Model) -> str:
    def dims(tensor: Tensor) -> str:
        limits = {dim: f"(max={2 * tensor.shape[dim]})" for dim in tensor.dynamic}
        limits = dict.fromkeys(limits, "") if model.sizing == "unbounded" else limits
        return f"{{{', '.join(f'{d}: torch.export.Dim.AUTO{m}' for d, m in limits.items())}}}"

    tensors = model.inputs.values()
    return _tuple(map(dims, tensors)) if any(each.dynamic for each in tensors) else "None"


def _cut(tensor: Tensor) -> str:
    if not tensor.dynamic:
        return ""
    cuts = (":-1" if dim in tensor.dynamic else ":" for dim in range(max(tensor.dynamic) + 1))
    layout = "channels_last" if tensor.layout == "channels_last" else "contiguous_format"
    return f"[{', '.join(cuts)}].clone(memory_format=torch.{layout})"


def _tuple(members: Iterable[str]) -> str:
    listed = list(members)
    return f"({', '.join(listed)}{',' * (len(listed) == 1)})"
