"""Reduces a failing model to the fewest ops and the plainest properties that keep its failure."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from random import Random

from bot.suites.generated.model import (
    FLOATS,
    Layer,
    Model,
    OpCall,
    Tensor,
    encoded,
    rewired,
    tidied,
    uses,
)
from bot.suites.generated.resizing import recast, reshaped, with_dtype

BATCH = 4  # candidates that are tried at once


def shrunk(
    model: Model,
    first_kept: Callable[[Sequence[Model]], Model | None],
    has_time: Callable[[], bool],
) -> Model:
    """`first_kept` returns the first of the candidates that still shows the failure."""
    tried = {encoded(model)}
    while has_time():
        fresh = (each for each in map(tidied, _simpler(model)) if encoded(each) not in tried)
        if not (batch := list({encoded(each): each for each in islice(fresh, BATCH)}.values())):
            break
        kept = first_kept(batch)
        tried.update(map(encoded, batch))
        model = kept or model
    return model


def _simpler(model: Model) -> Iterator[Model]:
    """The largest steps come first. Each makes the model plainer, so that shrinking ends."""
    if model.is_in_branch:
        yield model._replace(is_in_branch=False)
    yield from _with_fewer_calls(model)
    if model.sizing != "bounded":
        yield model._replace(sizing="bounded")
    if any(each.dynamic for each in model.tensors.values()):
        yield model.with_values({n: each._replace(dynamic=()) for n, each in model.tensors.items()})
    for dtype in sorted({each.dtype for each in model.tensors.values()} - {"float32"}):
        yield recast(model, dtype, "float32")
    for name, tensor in model.tensors.items():
        yield from (model.with_values({name: each}) for each in _plainer(tensor) if each != tensor)
    steps: dict[str, Layer | OpCall] = {**model.layers, **model.calls}
    for name, step in steps.items():
        for key in step.kwargs:
            kept = {each: value for each, value in step.kwargs.items() if each != key}
            yield model.with_values({name: step._replace(kwargs=kept)})
    for name, tensor in list(model.tensors.items())[:1]:
        for shape in (tensor.shape[1:], tuple(min(size, 2) for size in tensor.shape)):
            smaller = reshaped(model, name, shape, Random(0))
            if shape and _bulk(smaller) < _bulk(model):
                yield smaller


def _bulk(model: Model) -> int:
    return sum(size for tensor in model.tensors.values() for size in tensor.shape)


def _with_fewer_calls(model: Model) -> Iterator[Model]:
    if len(model.outputs) > 1:
        yield from (model._replace(outputs=(name,)) for name in model.outputs)
    for name, call in model.calls.items():
        if name not in model.outputs:
            yield model._replace(outputs=(name,))
        if call.writes and not any(name in uses(each) for each in model.values.values()):
            kept = {each: value for each, value in model.values.items() if each != name}
            yield from [model._replace(values=kept)] if name not in model.outputs else []
    for name, call in reversed(model.calls.items()):
        if call.result and name not in model.outputs:
            yield model.with_values(
                {name: with_dtype(Tensor(call.result.shape), call.result.dtype)}
            )
        for operand in [each for each in uses(call) if each not in model.layers][:1]:
            names = {name: operand}
            values = {n: rewired(each, names) for n, each in model.values.items() if n != name}
            outputs = tuple(names.get(each, each) for each in model.outputs)
            yield from (
                [model._replace(values=values, outputs=outputs)] if len(model.calls) > 1 else []
            )


def _plainer(tensor: Tensor) -> Iterator[Tensor]:
    yield tensor._replace(layout="contiguous")
    yield tensor._replace(held="input")
    for dim in tensor.dynamic:
        yield tensor._replace(dynamic=tuple(each for each in tensor.dynamic if each != dim))
    if tensor.dtype in FLOATS:
        yield tensor._replace(span=None, step=0)
