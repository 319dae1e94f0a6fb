"""Reads torch's own tables of ops, layers and schemas into one-call models."""

import contextlib
import inspect
import itertools
import json
import random
import sys
import unittest
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import torch
from torch._decomp import core_aten_decompositions
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from .eager import built, dtype_of, is_plain
from .lifting import CallLog, arguments_of
from .model import (
    Layer,
    Model,
    OpCall,
    Tensor,
    Value,
    decoded,
    encoded,
    is_reference,
    short_name,
    tidied,
)

MOST_READ, MOST_KEPT, MOST_TRACED = 100, 20, 3  # of one table's samples for an op
DECOMPOSITIONS = dict(core_aten_decompositions().items())
# Backends take many ops only if the model holds their weights.
HELD = {
    "weight": "parameter",
    "bias": "parameter",
    "running_mean": "buffer",
    "running_var": "buffer",
}
SCHEMA_GUESSES = {"Tensor": "$x", "int": 1, "List[int]": [1], "bool": False, "number": 2}


def write_catalogue(file: Path) -> None:
    """By op, its samples and the ATen ops that they become. It changes torch's settings."""
    warnings.simplefilter("ignore")
    # The tables import this package only for its TestCase, and torch does not install it.
    sys.modules["expecttest"] = unittest
    # The tables seed every device before each sample, which takes longer than the sample.
    vars(torch)["manual_seed"] = torch.default_generator.manual_seed
    samples: dict[str, dict[str, Model]] = defaultdict(dict)
    for make in itertools.chain(_functions(), _layers()):
        with contextlib.suppress(Exception):  # most of what is left out is no plain tensor
            model = decoded(encoded(tidied(make())))
            samples[model.ops[0]][encoded(model)] = model
    entries = dict(filter(None, map(_entry, samples.items())))
    known = {name for entry in entries.values() for name in entry["aten"]}
    for op in _core_ops():
        with contextlib.suppress(Exception):
            if op._opname not in known and (model := tidied(_from_schema(op))):
                entries.update(filter(None, [_entry((model.ops[0], {encoded(model): model}))]))
    file.write_text(json.dumps(entries))


def _entry(item: tuple[str, dict[str, Model]]) -> tuple[str, dict[str, Any]] | None:
    op, models = item
    trace, forms = _Trace(), []
    for model in list(models.values())[:MOST_TRACED]:
        with contextlib.suppress(Exception), torch.no_grad():
            module = built(model)
            with trace:
                results = tree_leaves(module.model(*module.inputs))
            forms += [_form(model, module, results)] if all(map(is_plain, results)) else []
    is_random = any(torch.Tag.nondeterministic_seeded in each.tags for each in trace.ops[:1])
    aten = sorted({each._opname for each in trace.ops})
    entry = {"samples": list(models), "aten": aten, "form": min(forms, default=(0, ""))[1]}
    return (op, entry) if forms and not is_random else None


def _form(model: Model, module: Any, results: list[Any]) -> tuple[int, str]:
    """Passes make assumptions about their neighbours. Returns the rarest that this op breaks."""
    [call], operands = model.calls.values(), list(model.tensors.values())
    first = operands[0] if operands else Tensor(())
    forms = {
        "takes no tensor": not operands,
        "takes a list": any(type(a) is list and any(map(is_reference, a)) for a in call.args[:1]),
        "has several results": len(results) > 1,
        "has weights": bool(module.model.state_dict()),
        "changes the dtype": dtype_of(results[0]) != first.dtype,
        "takes several tensors": len(operands) > 1,
        "changes the rank": results[0].dim() != len(first.shape),
        "changes the sizes": tuple(results[0].shape) != first.shape,
        "keeps the shape": True,
    }
    return next((number, form) for number, form in enumerate(forms) if forms[form])


class _Trace(TorchDispatchMode):  # type: ignore[misc]
    """Lists the ops that run, and those that they decompose into."""

    def __init__(self) -> None:
        super().__init__()
        self.ops: list[Any] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.ops.append(op)
        if op in DECOMPOSITIONS and self.ops.count(op) == 1:
            with contextlib.suppress(Exception), self:
                DECOMPOSITIONS[op](*args, **(kwargs or {}))
        return op(*args, **(kwargs or {}))


def _some(samples: Any) -> list[Any]:
    """A table lists its plainest samples first, and often varies one argument at a time."""
    listed = list(itertools.islice(samples, MOST_READ))
    rest = listed[MOST_TRACED:]
    return listed[:MOST_TRACED] + random.Random(0).sample(rest, min(len(rest), MOST_KEPT))


def _functions() -> Iterator[Callable[[], Model]]:
    from torch.testing._internal.common_methods_invocations import op_db

    for info in op_db:
        dtypes = [d for d in (torch.float32, torch.int64) if d in info.supported_dtypes("cpu")]
        with contextlib.suppress(Exception):
            for sample in _some(info.sample_inputs("cpu", dtypes[0])):
                yield partial(_from_sample, info, sample)


def _from_sample(info: Any, sample: Any) -> Model:
    with contextlib.suppress(AttributeError):
        if attrgetter(info.name)(torch) is info.op:
            return _one_call(f"torch.{info.name}", (sample.input, *sample.args), sample.kwargs, {})
    with CallLog() as seen:  # Many entries of the table wrap their op in a lambda.
        result = info.op(sample.input, *sample.args, **sample.kwargs)
    _, op, args, kwargs = next(call for call in seen.calls if call[0] is result)
    return _one_call(op, args, kwargs, {})


def _layers() -> Iterator[Callable[[], Model]]:
    from torch.testing._internal.common_modules import module_db

    options = {"device": "cpu", "dtype": torch.float32, "requires_grad": False, "training": False}
    for info in module_db:
        with contextlib.suppress(Exception):
            for sample in _some(info.module_inputs_func(info, **options)):
                yield partial(_from_layer, f"torch.nn.{info.module_cls.__name__}", sample)


def _from_layer(op: str, sample: Any) -> Model:
    making, call = sample.constructor_input, sample.forward_input
    layer = Layer(op, *arguments_of(making.args, making.kwargs, {}))
    return _one_call("$layer", call.args, call.kwargs, {"layer": layer})


def _core_ops() -> Iterator[Any]:
    for name in sorted(torch._C._dispatch_get_all_op_names()):
        packet, _, overload = name.removeprefix("aten::").partition(".")
        with contextlib.suppress(AttributeError):
            if (
                torch.Tag.core
                in (op := getattr(getattr(torch.ops.aten, packet), overload or "default")).tags
            ):
                yield op


def _from_schema(op: Any) -> Model:
    needed = (each for each in op._schema.arguments if not each.has_default_value())
    guesses = (SCHEMA_GUESSES[str(each.type)] for each in needed)
    args = [torch.randn(2, 3, 4) if each == "$x" else each for each in guesses]
    return _one_call(f"torch.ops.{op}", args, {}, {})


def _one_call(op: str, args: Any, kwargs: Any, values: dict[str, Value]) -> Model:
    call = OpCall(op, *arguments_of(args, kwargs, values))
    for name, argument in [
        *zip(_argument_names(op), call.args, strict=False),
        *call.kwargs.items(),
    ]:
        if is_reference(argument) and (held := HELD.get(name)):
            values[argument[1:]] = Model(values, ()).tensors[argument[1:]]._replace(held=held)
    if not all(each.numel() for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)):
        raise ValueError("Few models have an empty tensor.")
    return Model({**values, "y": call}, ("y",))


@cache
def _argument_names(op: str) -> list[str]:
    with contextlib.suppress(AttributeError, ValueError):  # Only Python has a signature.
        return list(inspect.signature(attrgetter(op.removeprefix("torch."))(torch)).parameters)
    packet: Any = getattr(torch.ops.aten, short_name(op), ())
    return next(([a.name for a in getattr(packet, each)._schema.arguments] for each in packet), [])
