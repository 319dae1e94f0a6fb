"""Varies each property of a tensor, and how the model holds it."""

from functools import partial

from .draw import Draw, Variation
from .model import (
    DTYPES,
    FLOATS,
    HOLDERS,
    LAYOUTS,
    SIZINGS,
    Argument,
    Model,
    OpCall,
    Tensor,
    mapped,
)
from .resizing import recast, reshaped, with_dtype

# Each is a span and a step.
VALUES = {
    "ties": ((-4, 4), 0.5),
    "large": ((-200, 200), 0),
    "small": ((-0.001, 0.001), 0),
    "negative": ((-3, -0.1), 0),
    "positive": ((0.1, 3), 0),
    "zero": ((0, 0), 0),
}


def _with(model: Model, name: str, tensor: Tensor) -> Model:
    return model.with_values({name: tensor})


def dtype(new: str, model: Model, draw: Draw) -> Model:
    name = draw.tensor(model)
    if draw.random.random() < 0.8:
        return recast(model, model.tensors[name].dtype, new)
    return _with(model, name, with_dtype(model.tensors[name], new))


def rank(steps: int, model: Model, draw: Draw) -> Model:
    shape = list(model.tensors[name := draw.tensor(model)].shape)
    wanted = len(shape) + steps if steps else draw.number(range(9), most=9)
    while len(shape) != wanted:
        place = draw.random.choice((0, 0, draw.random.randint(0, len(shape))))
        if len(shape) < wanted:
            shape.insert(place, draw.random.choice((2, 2, 3)))
        else:
            del shape[place - 1]
    if wanted > 5:  # The tensor would be too large.
        shape[:-1] = (min(each, 2) for each in shape[:-1])
    return reshaped(model, name, tuple(shape), draw.random)


def image(model: Model, draw: Draw) -> Model:
    """Most layouts and many passes are about tensors of four dimensions."""
    name = draw.tensor(model)
    shape = (draw.random.choice((1, 2)), *draw.random.sample(range(3, 9), 3))
    return reshaped(model, name, shape, draw.random)


def size(kind: str, model: Model, draw: Draw) -> Model:
    shape = list(model.tensors[name := draw.tensor(model)].shape)
    dim = draw.random.randrange(len(shape))
    if kind == "equal":
        shape = [shape[dim]] * len(shape)
    elif kind == "distinct":
        shape = draw.random.sample(range(2, 10), len(shape))
    elif kind == "added_one":
        shape.insert(dim + draw.random.randrange(2), 1)
    elif kind == "one":
        shape[:0] = [2] * (draw.random.choice((1, 3, 4)) - len(shape))
        ones = draw.random.sample(range(len(shape)), draw.random.choice((1, 1, 2)))
        shape = [1 if at in ones else each for at, each in enumerate(shape)]
    elif kind == "zero":
        shape[dim] = 0
    else:
        shape[dim] = draw.number((7, 16, 17, 32, 33, 64), most=4096)
    return reshaped(model, name, tuple(shape), draw.random)


def broadcast(model: Model, draw: Draw) -> Model:
    tensor = model.tensors[name := draw.tensor(model)]
    shape = [draw.random.choice((1, each)) for each in tensor.shape]
    kept = tuple(shape[draw.random.randint(0, len(shape)) :])
    return _with(model, name, tensor._replace(shape=kept, dynamic=()))


def layout(new: str, model: Model, draw: Draw) -> Model:
    name = draw.tensor(model)
    if new == "channels_last" and len(model.tensors[name].shape) != 4:
        model = image(model, draw)
    elif len(model.tensors[name].shape) < 2:
        model = reshaped(model, name, tuple(draw.random.sample(range(2, 7), 2)), draw.random)
    tensor = model.tensors[name]._replace(layout=new)
    if new != "channels_last" and tensor.held == "input":
        tensor = tensor._replace(held=draw.random.choice(HOLDERS[1:]), dynamic=())
    return _with(model, name, tensor)


def values(kind: str, model: Model, draw: Draw) -> Model:
    """Mostly of all the float inputs, since only one of them may reach the op that matters."""
    (span, step), tensors = VALUES[kind], model.tensors
    inputs = [name for name, each in model.inputs.items() if each.dtype in FLOATS]
    for name in inputs if inputs and draw.random.random() < 0.7 else [draw.tensor(model)]:
        tensor = tensors[name]._replace(span=span, step=step * (tensors[name].dtype in FLOATS))
        model = _with(model, name, tensor)
    return model


def held(holder: str, model: Model, draw: Draw) -> Model:
    others = [name for name, each in model.tensors.items() if each.held != holder]
    name = draw.tensor(model) if draw.tensor(model) in others else draw.random.choice(others)
    return _with(model, name, model.tensors[name]._replace(held=holder, dynamic=()))


def weights(model: Model, draw: Draw) -> Model:
    """Holds all but the first tensor, as a real model does with what a function takes."""
    holder = draw.random.choice(("parameter", "parameter", "buffer"))
    rest = list(model.tensors.items())[1:]
    return model.with_values({n: each._replace(held=holder, dynamic=()) for n, each in rest})


def dynamic(sizing: str, count: int, model: Model, draw: Draw) -> Model:
    """The other inputs follow where they have the same size, since export ties those together."""
    first = draw.random.choice(list(model.inputs.values())).shape
    dims = [dim for dim, size in enumerate(first) if size > 1 + (sizing == "resized")]
    chosen = (
        draw.random.sample(dims, min(count, len(dims))) if count > 1 else [draw.random.choice(dims)]
    )
    tied = {(dim - len(first), first[dim]) for dim in chosen}

    def made_dynamic(tensor: Tensor) -> Tensor:
        sizes = enumerate(tensor.shape, -len(tensor.shape))
        return tensor._replace(dynamic=tuple(at for at, each in enumerate(sizes) if each in tied))

    changed = {name: made_dynamic(tensor) for name, tensor in model.inputs.items()}
    return model.with_values(changed)._replace(sizing=sizing)


def own_size(model: Model, draw: Draw) -> Model:
    """Uses a dynamic size as a number: for the arguments that equal it, or else in arithmetic."""
    if not any(each.dynamic for each in model.inputs.values()):
        model = dynamic(draw.random.choice(SIZINGS[::2]), 1, model, draw)
    name, dim = draw.random.choice([(n, d) for n, t in model.inputs.items() for d in t.dynamic])

    def symbolic(value: Argument) -> Argument:
        return "$size" if type(value) is int and value == model.inputs[name].shape[dim] else value

    calls = {n: each._replace(args=mapped(each.args, symbolic)) for n, each in model.calls.items()}
    outputs = model.outputs
    if calls == model.calls or draw.random.random() < 0.3:
        op, number = draw.random.choice(("mul", "div", "add")), draw.random.choice(("size", "root"))
        calls["root"] = OpCall("torch.sym_sqrt", ["$size"], {})
        calls["scaled"] = OpCall(f"torch.{op}", [f"${outputs[0]}", f"${number}"], {})
        outputs = ("scaled", *outputs[1:])
    read = {"size": OpCall("torch.Tensor.size", [f"${name}", dim], {})}
    return model._replace(
        values={**model.tensors, **model.layers, **read, **calls}, outputs=outputs
    )


def _has_several_tensors(model: Model) -> bool:
    return len(model.tensors) > 1


def _holds_a_tensor(model: Model) -> bool:
    return len(model.tensors) > len(model.inputs)


_dtypes = partial(Variation, "dtype", r"dtype|float\d|int\d|torch\.bool|[sS]calar")
_ranks = partial(Variation, "shape", r"\bdim\(\)|ndim|rank|len\(\S*(shape|size)|squeez")
_sizes = partial(Variation, "shape", r"shape|size|numel|broadcast")
_named = partial(Variation, "named", r"[<>]=? ?\d|[=!]= ?[2-9]|% ?\d", breadth=3)
_layouts = partial(Variation, "layout", r"contiguous|dim_order|strides?\(|memory_format|nhwc")
_values = partial(Variation, "values", r"round|floor|ceil|clamp|_min|_max|\binf\b|\beps|scale")
_holders = partial(Variation, "held", r"buffer|param|constant|state_dict|static|get_attr")
_dynamic = partial(Variation, "dynamic", r"[sS]ym|dynamic_|bound|int_oo|isinstance\(\w+, int\)")

VARIATIONS = {
    **{f"dtype {each}": _dtypes(partial(dtype, each)) for each in DTYPES[1:]},
    **{f"rank {steps}": _ranks(partial(rank, steps)) for steps in (-1, 1)},
    "rank named": _named(partial(rank, 0)),
    "size named": _named(partial(size, "large")),
    "rank 4": _ranks(image),
    "size added_one": _ranks(partial(size, "added_one"), breadth=3),
    "size one": _sizes(partial(size, "one"), breadth=5),
    **{f"size {k}": _sizes(partial(size, k)) for k in ("equal", "distinct")},
    "size zero": Variation("empty", r"numel|empty|zero.dim|== 0\b", partial(size, "zero"), 0.1),
    "broadcast": _sizes(broadcast, breadth=3, may_fit=_has_several_tensors),
    **{f"layout {each}": _layouts(partial(layout, each)) for each in LAYOUTS[1:]},
    **{f"values {kind}": _values(partial(values, kind)) for kind in VALUES},
    **{f"held {holder}": _holders(partial(held, holder)) for holder in HOLDERS[1:]},
    "held input": _holders(partial(held, "input"), breadth=3, may_fit=_holds_a_tensor),
    "weights": _holders(weights, may_fit=_has_several_tensors),
    **{
        f"dynamic {sizing} {count}": _dynamic(partial(dynamic, sizing, count))
        for sizing, count in ((SIZINGS[0], 1), (SIZINGS[0], 9), (SIZINGS[1], 1), (SIZINGS[2], 2))
    },
    "dynamic own_size": _dynamic(own_size, breadth=3),
}
