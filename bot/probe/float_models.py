"""Traces an exported program back to its float model, and makes the calls to try on it."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_unflatten

from .direct import CARRIED, Carried
from .examples import EXAMPLE, Example, WeightMark, marks_of, resized
from .sizes import largest, least

SMALLEST, LARGEST = "the smallest inputs", "the largest inputs"


def remembering_sources(export: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `torch.export.export`. Quantizers copy a graph's `meta`, and so pass the source on."""

    @functools.wraps(export)
    def remembered(*arguments: Any, **keywords: Any) -> Any:
        program = export(*arguments, **keywords)
        with contextlib.suppress(Exception):  # it then stands for itself
            model = arguments[0] if arguments else keywords["mod"]
            source = _source_of(model) or (program, list(_float_parameters(model)))
            program.graph_module.meta[CARRIED] = Carried(source)
        return program

    return remembered


def _source_of(module: Any) -> Any:
    return Carried.on(module.meta) if isinstance(module, torch.fx.GraphModule) else None


def _float_parameters(module: Any) -> Iterator[Any]:
    """A model can hold a part that was quantized alone."""
    if source := _source_of(module):
        yield from source[1]
        return
    yield from module.parameters(recurse=False)
    for child in module.children():
        yield from _float_parameters(child)


def float_program(program: Any) -> Any:
    return (_source_of(program.graph_module) or [program])[0]


def float_weights(programs: list[Any]) -> list[WeightMark]:
    sources = [_source_of(each.graph_module) or (each, each.parameters()) for each in programs]
    return marks_of({id(weight): weight for _, weights in sources for weight in weights}.values())


def input_nodes(program: Any) -> list[Any]:
    specs = program.graph_signature.input_specs
    pairs = zip(specs, program.graph.find_nodes(op="placeholder"), strict=True)
    return [node for spec, node in pairs if spec.kind.name == "USER_INPUT"]


def shape_at(node: Any, end: Callable[[Any], int]) -> list[int] | None:
    value = node.meta.get("val")
    return list(map(end, value.shape)) if isinstance(value, torch.Tensor) else None


def calls_of(method: str, program: Any) -> Iterator[Example]:
    """The example inputs, and both ends of the dynamic ranges, with the float model's outputs."""
    source = float_program(program)
    if (given := program.example_inputs or source.example_inputs) is None:
        return
    example, nodes = tree_leaves(given), input_nodes(program)
    ends = {
        EXAMPLE: [list(v.shape) if isinstance(v, torch.Tensor) else None for v in example],
        SMALLEST: [shape_at(node, lambda size: least(size, program)) for node in nodes],
        LARGEST: [shape_at(node, largest) for node in nodes],
    }
    models = [_callable(each) for each in {id(p): p for p in (source, program)}.values()]
    for label, shapes in ends.items():
        if label != EXAMPLE and shapes == ends[EXAMPLE]:
            continue
        inputs = [resized(*each) for each in zip(example, shapes, strict=True)]
        call = Example(method, label, inputs)
        answered = next(filter(None, (_answered(call, model) for model in models)), None)
        # An end that the model itself refuses, or has no answer for, is no call that an app makes.
        if label == EXAMPLE or (answered and not _has_nan(answered)):
            yield answered or call


def _has_nan(call: Example) -> bool:
    return any(isinstance(v, torch.Tensor) and v.isnan().any() for v in call.expected or ())


def _callable(program: Any) -> Callable[[list[Any]], Any]:
    module = functools.cache(program.module)

    def call(inputs: list[Any]) -> Any:
        arguments, keywords = tree_unflatten(list(map(resized, inputs)), program.call_spec.in_spec)
        # The script goes on with these buffers, so a cache or a counter must not move.
        buffers = {name: buffer.clone() for name, buffer in module().named_buffers()}
        return torch.func.functional_call(module(), buffers, arguments, keywords)

    return call


def _answered(call: Example, model: Callable[[list[Any]], Any]) -> Example | None:
    with contextlib.suppress(Exception), torch.no_grad(), torch.random.fork_rng(devices=[]):
        state = torch.get_rng_state()
        outputs = list(map(resized, tree_leaves(model(call.inputs))))
        is_random = not torch.equal(state, torch.get_rng_state())
        return call._replace(expected=None if is_random else outputs, is_random=is_random)
    return None
