"""Gives a tensor another shape or dtype, and guesses what must change with it.

No op's rules are known here. A wrong guess fails when the model is run, and is drawn again.
"""

from collections import defaultdict
from random import Random

from .model import FLOATS, Argument, Dims, Layer, Model, Tensor, Value, mapped


def reshaped(model: Model, name: str, shape: Dims, random: Random) -> Model:
    old = model.tensors[name].shape
    if old == shape:
        return model
    sizes = defaultdict(list)
    order = random.choice((1, -1))
    for before, after in zip(old[::order], shape[::order], strict=False):
        sizes[before].append(after)
    share = random.choice((0, 0.5, 1, 1))

    def size(value: Argument, chance: float) -> Argument:
        is_known = type(value) is int and value in sizes and value > 1
        return random.choice(sizes[value]) if is_known and random.random() < chance else value

    def follow(value: Value) -> Value:
        if not isinstance(value, Tensor):
            chance = share if isinstance(value, Layer) else share / 2
            return value._replace(args=mapped(value.args, lambda each: size(each, chance)))
        is_twin = value.shape == old and random.random() < 0.9
        return with_shape(value, shape if is_twin else tuple(size(n, share) for n in value.shape))

    values = {each: follow(value) for each, value in model.values.items()}
    return model.with_values({**values, name: with_shape(model.tensors[name], shape)})


def with_shape(tensor: Tensor, shape: Dims) -> Tensor:
    dynamic = tuple(dim for dim in tensor.dynamic if dim < len(shape) and shape[dim] > 1)
    return tensor._replace(shape=shape, dynamic=dynamic)


def with_dtype(tensor: Tensor, dtype: str) -> Tensor:
    if dtype == tensor.dtype or (dtype in FLOATS and tensor.dtype in FLOATS):
        return tensor._replace(dtype=dtype)
    if dtype in FLOATS or dtype == "bool":
        return tensor._replace(dtype=dtype, span=None, step=0)
    is_index = tensor.span and tensor.dtype not in FLOATS
    return tensor._replace(dtype=dtype, span=tensor.span if is_index else (1, 3), step=0)


def recast(model: Model, old: str, new: str) -> Model:
    """Changes all the tensors and layers that have the old dtype."""
    tensors = {n: with_dtype(each, new) for n, each in model.tensors.items() if each.dtype == old}
    layers = {n: each._replace(dtype=new) for n, each in model.layers.items() if each.dtype == old}
    return model.with_values({**tensors, **(layers if new in FLOATS else {})})
