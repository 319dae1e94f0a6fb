"""Varies the graph around a call: what feeds it, what uses it, and what it writes to."""

from collections.abc import Sequence
from functools import partial

from .draw import Draw, Variation
from .model import FLOATS, Model, OpCall, Tensor, Value, renamed, rewired, uses
from .resizing import recast, reshaped
from .vary_tensors import image

CONVERSIONS = [
    OpCall(f"torch.Tensor.{method}", [], {"memory_format": f"torch.{layout}"})
    for method in ("to", "contiguous", "clone")
    for layout in ("channels_last", "contiguous_format")
]
IDENTITIES = [
    *(OpCall(f"torch.Tensor.{method}", [], {}) for method in ("clone", "detach", "float")),
    OpCall("torch.nn.functional.dropout", [], {"training": False}),
    OpCall("torch.Tensor.__getitem__", [{"slice": [0, 1000, None]}], {}),
    OpCall("torch.transpose", [0, 0], {}),
]


def _apart(model: Model) -> Model:
    """Gives it names that no tidied model has."""
    return renamed(model, {name: f"new_{name}" for name in model.values})


def _single(model: Model, name: str, draw: Draw) -> tuple[Model, Tensor]:
    """Makes a call with several results stand for one of them."""
    if model.tensor_of(name) is None:
        picked = model.calls[name]._replace(pick=draw.random.choice((0, 0, 1)))
        model = draw.settled(model.with_values({name: picked}))
    return model, model.tensor_of(name) or Tensor(())


def joined(first: Model, value: str, second: Model, operand: str, draw: Draw) -> Model:
    """Gives `second` a value of `first` in place of one of its tensors. Only it has outputs."""
    first, given = _single(first, value, draw)
    second = reshaped(second, operand, given.shape, draw.random)
    if draw.random.random() < 0.8:
        second = recast(second, second.tensors[operand].dtype, given.dtype)
    second, names = _apart(second), {f"new_{operand}": value}
    values = {name: rewired(each, names) for name, each in second.values.items()}
    outputs = tuple(names.get(name, name) for name in second.outputs)
    sizing, is_in_branch = (
        max(first.sizing, second.sizing),
        first.is_in_branch | second.is_in_branch,
    )
    return Model({**first.values, **values}, outputs, sizing, is_in_branch)


def _operand(model: Model, draw: Draw) -> str:
    """Now and then it is a weight, which backends expect to find as it was stored."""
    names = [*model.inputs, *model.tensors]
    return names[0] if draw.random.random() < 0.8 else draw.random.choice(list(model.tensors))


def _feeding(tensor: Tensor, steps: int, draw: Draw) -> Model:
    """A partner whose input is like the tensor, but for some dimensions more or fewer."""
    partner, shape = draw.partner(), list(tensor.shape)
    place = draw.random.randint(0, len(shape))
    shape[place : place + (steps < 0)] = [draw.random.choice((1, 2))] * (steps > 0)
    name = _operand(partner, draw)
    partner = reshaped(partner, name, tuple(shape), draw.random)
    if draw.random.random() < 0.8:
        partner = recast(partner, partner.tensors[name].dtype, tensor.dtype)
        like = tensor._replace(shape=tuple(shape), dynamic=()) if steps else tensor
        partner = partner.with_values({name: like})
    return draw.settled(partner)


def fed(model: Model, draw: Draw) -> Model:
    operand = _operand(model, draw)
    partner = _feeding(model.tensors[operand], draw.random.choice((0, 0, -1, 1)), draw)
    return joined(partner, partner.outputs[0], model, operand, draw)


def followed(model: Model, draw: Draw) -> Model:
    partner = draw.partner()
    whole = joined(model, model.outputs[0], partner, _operand(partner, draw), draw)
    return whole._replace(outputs=(*whole.outputs, *model.outputs[1:]))


def enclosed(model: Model, draw: Draw) -> Model:
    """Puts it in the middle of a partition. Every backend takes an addition."""

    def doubling(tensor: Tensor) -> Model:
        return draw.settled(
            Model({"x": tensor, "y": OpCall("torch.add", ["$x", "$x"], {})}, ("y",))
        )

    operand = _operand(model, draw)
    model = draw.settled(joined(doubling(model.tensors[operand]), "y", model, operand, draw))
    whole = joined(model, model.outputs[0], doubling(Tensor(())), "x", draw)
    return whole._replace(outputs=(*whole.outputs, *model.outputs[1:]))


def fed_twice(model: Model, draw: Draw) -> Model:
    """What feeds it then lies inside a partition, and not at its edge."""
    return enclosed(draw.settled(fed(model, draw)), draw)


def branched(model: Model, draw: Draw) -> Model:
    """Another op uses one of its tensors or results too."""
    value, partner = draw.random.choice([*model.tensors, *model.calls]), draw.partner()
    whole = joined(model, value, partner, _operand(partner, draw), draw)
    return whole._replace(outputs=(*model.outputs, *whole.outputs))


def swapped(model: Model, draw: Draw) -> Model:
    """Another op takes a call's place, and so meets what brought the model near the change."""
    name, call = draw.random.choice(list(model.calls.items()))
    operand = next(each for each in uses(call) if each not in model.layers)
    values, place = list(model.values.items()), list(model.values).index(name)
    partner, before = (
        draw.partner(),
        model._replace(values=dict(values[:place]), outputs=(operand,)),
    )
    whole = joined(before, operand, partner, _operand(partner, draw), draw)
    names = {name: whole.outputs[0]}
    whole = whole.with_values({n: rewired(each, names) for n, each in values[place + 1 :]})
    return whole._replace(outputs=tuple(names.get(each, each) for each in model.outputs))


def repeated(is_chained: bool, model: Model, draw: Draw) -> Model:
    """One or two more copies, after the first or beside it, with their own weights or the same."""
    operand, is_shared, whole = _operand(model, draw), draw.random.random() < 0.4, model
    names = {f"new_{name}": name for name in model.values if name not in model.calls and is_shared}
    for _ in range(draw.random.choice((1, 1, 2))):
        more = joined(whole, whole.outputs[0] if is_chained else operand, model, operand, draw)
        more = more.with_values({n: rewired(each, names) for n, each in more.calls.items()})
        outputs = more.outputs if is_chained else (*whole.outputs, *more.outputs)
        whole = draw.settled(more._replace(outputs=outputs))
    return whole


def returned(model: Model, draw: Draw) -> Model:
    outputs = [*model.outputs, draw.random.choice([*model.tensors, *model.calls, *model.calls])]
    return model._replace(outputs=tuple(draw.random.sample(outputs, len(outputs))))


def in_place(model: Model, draw: Draw) -> Model:
    name, call = draw.random.choice(list(model.calls.items()))
    call = call._replace(op=f"torch.Tensor.{call.op.rpartition('.')[2]}_")
    if draw.random.random() < 0.3:
        return model.with_values({name: call})
    values = list(model.values.items())
    place, copy = list(model.values).index(name), OpCall("torch.clone", call.args[:1], {})
    values[place : place + 1] = (
        ("copy", copy),
        (name, call._replace(args=["$copy", *call.args[1:]])),
    )
    return model._replace(values=dict(values))


def written(held: str, model: Model, draw: Draw) -> Model:
    """Writes a result, or what follows from it, into an input or into state that is read first."""
    model, result = _single(model, output := model.outputs[0], draw)
    target = Tensor(result.shape, result.dtype, (0, 0), held=held)
    read, later = (
        OpCall("torch.add", [f"${output}", "$target"], {}),
        OpCall("torch.mul", ["$read"] * 2, {}),
    )
    method, value = (
        draw.random.choice(("copy_", "copy_", "add_")),
        draw.random.choice(("read", "later")),
    )
    write = OpCall(f"torch.Tensor.{method}", ["$target", f"${value}"], {})
    model = model.with_values({"target": target, "read": read, "later": later, "write": write})
    return model._replace(
        outputs=(draw.random.choice(("read", "read", "later")), *model.outputs[1:])
    )


def passed_through(steps: Sequence[OpCall], model: Model, draw: Draw) -> Model:
    """Puts one of the steps behind a value. Passes like to remove these, or to insert their own."""
    model, tensor = _single(
        model,
        name := draw.random.choice([*model.inputs, *model.tensors, *model.calls, *model.calls]),
        draw,
    )
    step = draw.random.choice(steps)
    if "memory_format" in step.kwargs and len(tensor.shape) != 4:
        model = image(model, draw)
    values: dict[str, Value] = {}
    for each, value in model.values.items():
        values[each] = rewired(value, {name: "passed"})
        if each == name:
            values["passed"] = step._replace(args=[f"${name}", *step.args])
    outputs = tuple("passed" if each == name else each for each in model.outputs)
    return model._replace(values=values, outputs=outputs)


def in_a_branch(model: Model, draw: Draw) -> Model:
    return model._replace(is_in_branch=True)


def _may_branch(model: Model) -> bool:
    return not (model.is_in_branch or any(call.writes for call in model.calls.values()))


def with_an_input(model: Model, draw: Draw) -> Model:
    """The flows take no model that has none."""
    if model.inputs:
        return model
    model, result = _single(model, model.outputs[0], draw)
    given = Tensor(result.shape, result.dtype if result.dtype in FLOATS else "float32")
    added = OpCall("torch.add", ["$given", f"${model.outputs[0]}"], {})
    whole = model.with_values({"given": given, "added": added})
    return draw.settled(whole._replace(outputs=("added", *model.outputs[1:])))


_before = partial(Variation, "before", r"input_node|args\[0\]|producer|prev|parent|source")
_after = partial(Variation, "after", r"users|[fF]us(e|ion)|consumer|activation|next")
_beside = partial(Variation, "beside", r"users|cache|name\b|shar(e|ing)|duplicate|seen|visited")
_writes = partial(Variation, "writes", r"mutat|in_?place|copy_\b|output_spec|outputs")

VARIATIONS = {
    "swapped": Variation("swapped", r"(op|target) (not )?in ", swapped, breadth=4),
    "fed": _before(fed, breadth=8),
    "fed_twice": _before(fed_twice, breadth=8),
    "enclosed": _before(enclosed),
    "followed": _after(followed, breadth=12),
    "branched": _beside(branched, breadth=4),
    "returned": _beside(returned),
    "chained": _beside(partial(repeated, True)),
    "twinned": _beside(partial(repeated, False)),
    "in_place": _writes(in_place),
    **{f"writes {held}": _writes(partial(written, held)) for held in ("buffer", "input")},
    "converted": Variation(
        "conversion", r"memory_format|dim_order|to_copy", partial(passed_through, CONVERSIONS), 3
    ),
    "no_op": Variation(
        "no_op", r"no_?op|redundant|clone|dropout|identity", partial(passed_through, IDENTITIES), 3
    ),
    "in_a_branch": Variation(
        "control", r"\bcond\b|control_flow|sub_?module|higher_order", in_a_branch, 1, _may_branch
    ),
}
WITH_A_PARTNER = ("swapped", "fed", "fed_twice", "followed", "branched")
