"""Traces an exported program back to its float model, and makes the calls to try on it."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_unflatten

from ..observed.graphs import all_nodes
from ..observed.precision import Rounding, coarsest_precision
from ..observed.sizes import largest, least
from ..player.distance import noisiest_db, tensors_of
from ..player.examples import EXAMPLE, Example, counting_from, is_position, resized
from ..player.weight_samples import WeightSample, samples_of, trained
from .direct import CARRIED, Carried

SMALLEST, LARGEST = "the smallest inputs", "the largest inputs"
CALIBRATED_DB = 20  # an input like the calibration data comes through its quantizer above this


def remembering_sources(export: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `torch.export.export`. Quantizers copy a graph's `meta`, and so pass the source on."""

    @functools.wraps(export)
    def remembered(*arguments: Any, **keywords: Any) -> Any:
        program = export(*arguments, **keywords)
        with contextlib.suppress(Exception):  # it then stands for itself
            model = arguments[0] if arguments else keywords["mod"]
            source = _source_of(model) if _is_quantized(program) else None
            program.graph_module.meta[CARRIED] = Carried(
                source or (program, _weights(program, model))
            )
        return program

    return remembered


def _source_of(module: Any) -> Any:
    return Carried.on(module.meta) if isinstance(module, torch.fx.GraphModule) else None


def _is_quantized(program: Any) -> bool:
    return any("quantized_decomposed" in str(node.target) for node in program.graph.nodes)


def _weights(program: Any, model: Any = None) -> list[Any] | None:
    """The trained tensors that the graph reads. None if only a quantized form is at hand."""
    # A model can hold a part that was quantized alone.
    modules = model.named_modules() if model is not None and _is_quantized(program) else ()
    parts = {f"{name}.": source[1] for name, each in modules if (source := _source_of(each))}
    if None in parts.values() or any(
        "_frozen_param" in name and not name.startswith(tuple(parts)) for name in program.state_dict
    ):
        return None
    signature = program.graph_signature
    targets = {**signature.inputs_to_parameters, **signature.inputs_to_buffers}
    nodes = program.graph.find_nodes(op="placeholder")
    names = [targets[node.name] for node in nodes if node.users and node.name in targets]
    stored = {n: program.state_dict[n] for n in names if n in program.state_dict}
    own = trained(
        {n: stored[n] for n in stored if not n.startswith(tuple(parts))}, signature.parameters
    )
    return [*own, *(weight for weights in parts.values() for weight in weights)]


def _source(program: Any) -> Any:
    """A program that is not quantized is its own float model, whatever was done to it since."""
    source = _source_of(program.graph_module) if _is_quantized(program) else None
    return source or (program, _weights(program))


def float_program(program: Any) -> Any:
    return _source(program)[0]


def float_weights(program: Any) -> list[WeightSample] | None:
    weights = _source(program)[1]
    return None if weights is None else samples_of({id(each): each for each in weights}.values())


def input_nodes(program: Any) -> list[Any]:
    specs = program.graph_signature.input_specs
    pairs = zip(specs, program.graph.find_nodes(op="placeholder"), strict=True)
    return [node for spec, node in pairs if spec.kind.name == "USER_INPUT"]


def shape_at(node: Any, end: Callable[[Any], int]) -> list[int] | None:
    value = node.meta.get("val")
    return list(map(end, value.shape)) if isinstance(value, torch.Tensor) else None


def calls_of(method: str, program: Any, state: dict[str, list[int]]) -> Iterator[Example]:
    """The example inputs and both ends of the dynamic ranges, each with the outputs to expect.

    It adds the shape of each buffer that a call changes to `state`.
    """
    source = float_program(program)
    if (given := program.example_inputs or source.example_inputs) is None:
        return
    example, nodes = tree_leaves(given), input_nodes(program)
    ends = {
        EXAMPLE: [list(v.shape) if isinstance(v, torch.Tensor) else None for v in example],
        SMALLEST: [shape_at(node, lambda size: least(size, program)) for node in nodes],
        LARGEST: [shape_at(node, largest) for node in nodes],
    }
    model, in_float = _Model(program, state), None if source is program else _Model(source, {})
    precision = coarsest_precision(all_nodes(program.graph_module))
    for label, shapes in ends.items():
        if label != EXAMPLE and shapes == ends[EXAMPLE]:
            continue
        inputs = [resized(*each) for each in zip(example, shapes, strict=True)]
        if label != EXAMPLE:  # the longest input fits in a cache only from its start
            both = zip(example, inputs, strict=True)
            inputs = [counting_from(0, v) if is_position(e, bool(state)) else v for e, v in both]
        outputs, is_random = model.answer(inputs)
        has_nan = any(each.isnan().any() for each in tensors_of(outputs))
        # An end that the model itself refuses, or has no answer for, is no call that an app makes.
        if label == EXAMPLE or not (outputs is None or has_nan):
            floats = in_float.answer(inputs)[0] if in_float and not is_random else None
            rounding = Rounding(precision)
            rounded = (in_float or model).answer(rounding.start(inputs), rounding)[0]
            rounded = rounded if all(map(_is_calibrated_for, nodes, inputs)) else outputs
            expected = None if is_random else outputs
            yield Example(method, label, inputs, expected, is_random, floats, rounded=rounded)


def _is_calibrated_for(node: Any, value: Any) -> bool:
    """An example is often a placeholder, on which a model calibrated for real data is noisy."""
    for user in node.users:
        if str(user.target) == "quantized_decomposed.quantize_per_tensor.default":
            kept = torch.fake_quantize_per_tensor_affine(value.float(), *user.args[1:5])
            return (noisiest_db(value, kept) or 0) > CALIBRATED_DB
    return True


class _Model:
    """Calls an exported program, and leaves the script's own model and generator as they were."""

    def __init__(self, program: Any, state: dict[str, list[int]]) -> None:
        self._program, self._state = program, state
        self._module = functools.cache(program.module)

    def answer(self, inputs: list[Any], mode: Any = None) -> tuple[list[Any] | None, bool]:
        """The outputs, or None if it raises, and whether it drew random numbers."""
        with contextlib.suppress(Exception), torch.no_grad(), torch.random.fork_rng(devices=[]):
            generator, module = torch.get_rng_state(), self._module()
            spec = self._program.call_spec.in_spec
            arguments, keywords = tree_unflatten(list(map(resized, inputs)), spec)
            written = _written_to(self._program)
            before = dict(module.named_buffers())
            before |= {name: each for name, each in module.named_parameters() if name in written}
            copies = {name: each.clone() for name, each in before.items()}
            versions = {name: each._version for name, each in copies.items()}
            with mode or contextlib.nullcontext():
                outputs = torch.func.functional_call(module, copies, arguments, keywords)
            # A custom op can write to a buffer and leave its version as it was.
            changed = (
                name
                for name, each in copies.items()
                if each._version != versions[name] or _differ(each, before[name])
            )
            self._state |= {name: list(before[name].shape) for name in changed}
            is_random = not torch.equal(generator, torch.get_rng_state())
            return list(map(resized, tree_leaves(outputs))), is_random
        return None, False


def _differ(one: Any, other: Any) -> bool:
    return type(one) is torch.Tensor and bool(((one != other) & (one == one)).any())


def _written_to(program: Any) -> set[str]:
    """The parameters that a call may change. Copying them all would double the memory."""
    signature, names = program.graph_signature, set()
    for node in program.graph.nodes:
        if getattr(getattr(node.target, "_schema", None), "is_mutable", False):
            while node.all_input_nodes:
                node = node.all_input_nodes[0]
            names.add(signature.inputs_to_parameters.get(node.name, ""))
    has_subgraphs = bool(program.graph.find_nodes(op="get_attr"))  # as under torch.no_grad
    mutated = getattr(signature, "parameters_to_mutate", {}).values()
    return {*signature.parameters} if has_subgraphs else {*names, *mutated}
