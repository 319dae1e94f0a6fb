"""Prints a model and its inputs as Python that needs only torch."""

import json
import math
import re
import textwrap
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

FEW_VALUES, MOST_PRINTED_VALUES, MOST_SAVED_VALUES = 16, 1000, 2**22
UNWANTED = re.compile(r";  .* = None$|^.*\b_(assert_tensor_metadata|guards_fn)\b.*\n", re.MULTILINE)
# The names that a printed graph can use.
IMPORTS = {
    r"\btorch\b": "import torch",
    r"\bdevice\(": "from torch import device",
    r"\b(inf|nan)\b": "from math import inf, nan",
    r"\bDim\b": "from torch.export import Dim",
    r"\b_operator\.": "import operator as _operator",
}


def save_sources(file: Path, model: Any, inputs: Any, is_random: bool, dynamic_shapes: Any) -> None:
    """Saves two versions. The first draws its values and is short; the second has the test's own.

    The second reads `file` with the suffix .pt, if it has too many values to print.
    """
    module = torch.export.export(model, inputs, dynamic_shapes=dynamic_shapes).module()
    methods, state = _methods(module, "forward")
    names = [node.name for node in module.graph.find_nodes(op="placeholder")]
    given = dict(zip(names, tree_leaves(inputs), strict=True))
    buffers = {id(each) for each in module.buffers()}

    def source(values: Callable[[str, Any], str], start: str) -> str:
        made: dict[str, Any] = {}

        def attribute(name: str, tensor: Any) -> str:
            # Two weights with the same values can be stored once, so they must stay alike.
            twin = next((other for other, each in made.items() if _are_alike(each, tensor)), "")
            text = f"self.{twin}.detach().clone()" if twin else values(f"self.{name}", tensor)
            made[name] = tensor
            if isinstance(tensor, torch.nn.Parameter):
                frozen = "" if tensor.requires_grad else ", requires_grad=False"
                return f"self.{name} = torch.nn.Parameter({text}{frozen})"
            is_buffer = id(tensor) in buffers
            return (
                f'self.register_buffer("{name}", {text})' if is_buffer else f"self.{name} = {text}"
            )

        lines = [
            "def __init__(self):",
            "super().__init__()",
            *map(attribute, state, state.values()),
        ]
        body = "\n\n".join(["\n    ".join(lines)] * bool(state) + methods)
        made_inputs = "".join(
            f"    {values(name, each) if torch.is_tensor(each) else repr(each)},\n"
            for name, each in given.items()
        )
        drawn = "tuple(torch.empty_like(x).copy_(torch.randn(x.shape)) for x in inputs)"
        text = (
            f"class Model(torch.nn.Module):\n{textwrap.indent(body, '    ')}\n\n\n{start}\n"
            + ("" if torch.is_grad_enabled() else "torch.set_grad_enabled(False)\n")
            + f"model = Model().eval()\ninputs = (\n{made_inputs})\n"
            + f"sample = {drawn if is_random else 'inputs'}\n"
            + f"dynamic_shapes = {_shapes(dynamic_shapes)}\n"
        )
        return "".join(f"{line}\n" for use, line in IMPORTS.items() if re.search(use, text)) + text

    tensors = {f"self.{name}": each for name, each in state.items()} | given
    count = sum(each.numel() for each in tensors.values() if torch.is_tensor(each))
    sources = [source(lambda _, each: _laid_out(each, _drawn), "torch.manual_seed(0)")]
    if count <= MOST_PRINTED_VALUES:
        sources.append(source(lambda _, each: _laid_out(each, _printed), "torch.manual_seed(0)"))
    elif count <= MOST_SAVED_VALUES:
        torch.save(tensors, file.with_suffix(".pt"))
        start = 'torch.manual_seed(0)\nvalues = torch.load(__file__.removesuffix(".py") + ".pt")'
        sources.append(source(lambda name, _: f'values["{name}"].detach()', start))
    file.write_text(json.dumps(sources), encoding="utf-8")


def _methods(module: Any, name: str) -> tuple[list[str], dict[str, Any]]:
    """A graph and its branches as methods of one class, and the tensors that they read."""
    branches: list[str] = []
    state: dict[str, Any] = {}
    for node in module.graph.find_nodes(op="get_attr"):
        value, flat = attrgetter(node.target)(module), re.sub(r"\W|^(?=\d)", "_", node.target)
        if not node.users:
            module.graph.erase_node(node)
        elif isinstance(value, torch.fx.GraphModule):
            node.target = f"{name}_{flat}"
            branches += _methods(value, node.target)[0]
        else:
            node.target = next((n for n, each in state.items() if each is value), flat)
            state[node.target] = value
    for node in module.graph.nodes:
        node.type = None
    module.graph.set_codegen(torch.fx.graph.CodeGen())
    text = UNWANTED.sub("", module.graph.python_code("self").src).strip()
    # A line that only gives a tensor a local name makes the model harder to read.
    for local, attribute in re.findall(r"^    (\w+) = (self\.\w+)$", text, re.MULTILINE):
        text = text.replace(f"    {local} = {attribute}\n", "")
        text = re.sub(rf"(?<![.\w]){local}\b(?! = )", attribute, text)
    return [text.replace("def forward(", f"def {name}(", 1), *branches], state


def _are_alike(one: Any, other: Any) -> bool:
    is_same_kind = (one.dtype, one.stride()) == (other.dtype, other.stride())
    return is_same_kind and one.numel() > FEW_VALUES and torch.equal(one, other)


def _laid_out(tensor: Any, values: Callable[[Any], str]) -> str:
    tensor = tensor.detach()
    if tensor.stride() == torch.empty(tensor.shape).stride() and not tensor.storage_offset():
        return values(tensor)
    if tensor.is_contiguous(memory_format=torch.channels_last):
        return f"{values(tensor)}.to(memory_format=torch.channels_last)"
    whole = tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)
    layout = list(tensor.shape), tensor.stride(), tensor.storage_offset()
    return f"{values(whole)}.as_strided{layout}"


def _printed(tensor: Any) -> str:
    text = f"torch.tensor({tensor.tolist()}{_dtype(tensor)})"
    return text if tensor.numel() else f"torch.empty({list(tensor.shape)}{_dtype(tensor)})"


def _drawn(tensor: Any) -> str:
    """Random values that are spread like the tensor's own, and keep their sign if it has one."""
    if not tensor.numel() or tensor.is_complex():
        return _printed(tensor)
    low, high = tensor.min().item(), tensor.max().item()
    made = f"{list(tensor.shape)}{_dtype(tensor)}"
    if tensor.numel() <= (1 if tensor.is_floating_point() else FEW_VALUES):
        return _printed(tensor)
    if not math.isfinite(high - low):
        return _printed(tensor)
    if low == high:
        return f"torch.full({list(tensor.shape)}, {low}{_dtype(tensor)})"
    if not tensor.is_floating_point():
        return f"torch.randint({int(low)}, {high + 1}, {made})"
    if low < 0 < high:
        return f"torch.randn({made}).mul({tensor.float().std():.1g})".removesuffix(".mul(1)")
    return f"torch.empty({made}).uniform_({low:.2g}, {high:.2g})"


def _dtype(tensor: Any) -> str:
    return "" if tensor.dtype == torch.float32 else f", dtype={tensor.dtype}"


def _shapes(shapes: Any) -> str:
    if isinstance(shapes, dict):
        return f"{{{', '.join(f'{key!r}: {_shapes(each)}' for key, each in shapes.items())}}}"
    if isinstance(shapes, tuple | list):
        return f"({''.join(f'{_shapes(each)}, ' for each in shapes).strip()})"
    if hasattr(shapes, "root"):  # a size such as 2 * n + 1
        return re.sub(rf"\b{shapes.root.__name__}\b", _shapes(shapes.root), shapes.__name__)
    if hasattr(shapes, "type"):
        return f"Dim.{shapes.type.name}"
    if hasattr(shapes, "max"):
        most = shapes.max if isinstance(shapes.max, int) else None
        return f"Dim({shapes.__name__!r}, min={shapes.min}, max={most})"
    return repr(shapes)
