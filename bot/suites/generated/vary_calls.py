"""Varies the arguments of a call or a layer."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from .draw import Draw, Variation
from .model import (
    FLOATS,
    Argument,
    Layer,
    Model,
    OpCall,
    Tensor,
    atoms,
    is_reference,
    is_word,
    mapped,
)

Operation = Layer | OpCall


def _on_a_step(
    change: Callable[[Operation, Model, Draw], Operation], model: Model, draw: Draw
) -> Model:
    steps: dict[str, Operation] = {**model.layers, **model.calls}
    name = draw.random.choice(list(steps))
    return model.with_values({name: change(steps[name], model, draw)})


def _one_atom(
    step: Operation, fits: Callable[[Argument], bool], new: Callable[..., Argument], draw: Draw
) -> Operation:
    wanted, places = draw.random.randrange(sum(map(fits, atoms(step)[1:]))), count()
    args, kwargs = mapped(
        [step.args, step.kwargs], lambda a: new(a) if fits(a) and next(places) == wanted else a
    )
    return step._replace(args=args, kwargs=kwargs)


def _another(value: Argument, draw: Draw) -> Argument:
    if isinstance(value, bool):
        return not value
    if isinstance(value, list):
        return [_another(each, draw) for each in value]
    if isinstance(value, float):
        others = [0.0, 0.25, 1.0, 2.0, 6.0, -0.5, -value, 3 * value]
    else:
        others = [value + 1, value - 1, 0, 1, 2, -1, draw.number((3,), most=64)]
    return draw.random.choice([each for each in others if each != value])


def number(step: Operation, model: Model, draw: Draw) -> Operation:
    return _one_atom(step, lambda a: isinstance(a, int | float), partial(_another, draw=draw), draw)


def far_number(step: Operation, model: Model, draw: Draw) -> Operation:
    """An index that counts from the end, or lies at or past either end."""
    sizes = [n for tensor in model.tensors.values() for n in (*tensor.shape, len(tensor.shape))]

    def far(value: int) -> int:
        size = draw.random.choice(sizes)
        return draw.random.choice((value - size, -size, -size - 2, size, size + 2))

    return _one_atom(step, lambda argument: type(argument) is int, far, draw)


def option(step: Operation, model: Model, draw: Draw) -> Operation:
    name, default = draw.random.choice(list(draw.options_of(step).items()))
    return step._replace(kwargs={**step.kwargs, name: _another(default, draw)})


def named_argument(model: Model, draw: Draw) -> Model:
    """Changes an argument whose name or place the diff has, be it given or left out."""
    steps: dict[str, Operation] = {**model.layers, **model.calls}
    choices = [
        (owner, name, place, value)
        for owner, step in steps.items()
        for signature in draw.signatures_of(step)
        for place, (name, default) in enumerate(signature)
        if name in draw.names or (str(place) in draw.names and isinstance(step, OpCall))
        for value in step.args[place : place + 1] or [step.kwargs.get(name, default)]
        if type(value) in (bool, int, float, list) and value != []
    ]
    owner, name, place, value = draw.random.choice(choices)
    step, new = steps[owner], _another(value, draw)
    args = [new if at == place else each for at, each in enumerate(step.args)]
    kwargs = step.kwargs if step.args[place:] else {**step.kwargs, name: new}
    return model.with_values({owner: step._replace(args=args, kwargs=kwargs)})


def word(step: Operation, model: Model, draw: Draw) -> Operation:
    """Another mode, as of padding or rounding. No schema lists those, but the samples do."""
    name, text = draw.random.choice(draw.words)
    if name and draw.random.random() < 0.5:
        return step._replace(kwargs={**step.kwargs, name: text})
    return _one_atom(step, is_word, lambda _: text, draw)


def omitted(step: Operation, model: Model, draw: Draw) -> Operation:
    kept = {key: each for key, each in step.kwargs.items() if draw.random.random() < 0.3}
    return step._replace(args=step.args[: draw.random.randint(1, len(step.args))], kwargs=kept)


def spelling(length: int, model: Model, draw: Draw) -> Model:
    """torch takes 2, [2] and [2, 2] alike for many arguments, and passes see the difference.

    The meaning stays, so every argument that allows it is respelled at once.
    """
    name = draw.random.choice([*model.layers, *model.calls])
    step: Any = model.values[name]
    given = {**dict(enumerate(step.args)), **draw.options_of(step), **step.kwargs}
    for place, value in given.items():
        first = value[0] if isinstance(value, list) and value else value
        if type(first) is int:
            form = [first] * length if length else first
            args = [form if at == place else each for at, each in enumerate(step.args)]
            kwargs = {**step.kwargs, place: form} if isinstance(place, str) else step.kwargs
            respelled = step._replace(args=args, kwargs=kwargs)
            with suppress(Exception):
                draw.settled(model.with_values({name: respelled}))
                step = respelled
    return model.with_values({name: step})


def scalar(step: Operation, model: Model, draw: Draw) -> Operation:
    def plain(reference: str) -> Argument:
        is_float = (model.tensor_of(reference[1:]) or Tensor(())).dtype in FLOATS
        return draw.random.choice((None, 1, 2, *((0.5, -1.5) if is_float else ())))

    return _one_atom(step, is_reference, plain, draw)


def same_operand(step: Operation, model: Model, draw: Draw) -> Operation:
    others = [each for each in atoms(step)[1:] if is_reference(each)]
    return _one_atom(step, is_reference, lambda _: draw.random.choice(others), draw)


def _has_numbers(model: Model) -> bool:
    steps: list[Operation] = [*model.layers.values(), *model.calls.values()]
    return any(isinstance(atom, int | float) for step in steps for atom in atoms(step))


def _has_arguments(model: Model) -> bool:
    return bool(model.layers) or any(len(atoms(call)) > 2 for call in model.calls.values())


def _has_operands(model: Model) -> bool:
    return any(sum(map(is_reference, atoms(call)[1:])) > 1 for call in model.calls.values())


_arguments = partial(Variation, "arguments", r"args\b|stride|padding")
_indices = partial(Variation, "index", r"< ?0\b|\b(idx|index|axis|start|end)\b|\bdim ?[%+<>]")
_modes = partial(Variation, "mode", r"kwargs|mode\b|[=!]= ?[\"']")

VARIATIONS = {
    "number": _arguments(partial(_on_a_step, number), 4, _has_numbers),
    "far_number": _indices(partial(_on_a_step, far_number), 8, _has_numbers),
    "word": _modes(partial(_on_a_step, word), 2),
    "option": _arguments(partial(_on_a_step, option), 4),
    "named_argument": Variation("named argument", r"args\b", named_argument, 5),
    "omitted": _arguments(partial(_on_a_step, omitted), 3, _has_arguments),
    **{f"spelling {n}": _arguments(partial(spelling, n), 1, _has_arguments) for n in (0, 1, 2)},
    "scalar": _arguments(partial(_on_a_step, scalar), 2, _has_operands),
    "same_operand": _arguments(partial(_on_a_step, same_operand), 1, _has_operands),
}
