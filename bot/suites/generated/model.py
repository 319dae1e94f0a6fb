"""A model as data: tensors, layers and calls, each of which can use those before it."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

MODEL_FORMAT = 1
LONGEST_JSON, MOST_VALUES, MOST_CALLS = 20_000, 40, 12
ALL = -1
FLOATS = ("float32", "float16", "bfloat16", "float64")
INTEGERS = ("int64", "int32", "int16", "int8", "uint8")
DTYPES = (*FLOATS, *INTEGERS, "bool")
# The runtime takes an input only in the first two layouts.
LAYOUTS = ("contiguous", "channels_last", "transposed", "offset", "strided", "expanded")
HOLDERS = ("input", "parameter", "buffer", "transient", "constant")
# Dynamic dimensions have a limit, have none, or are run at less than the example's size.
SIZINGS = ("bounded", "unbounded", "resized")
NAME = re.compile(r"[a-z]\w{0,30}", re.ASCII)
OP = re.compile(r"torch(\.\w{1,60}){1,4}", re.ASCII)
TEXT = re.compile(r"\$?[\w .,>-]{0,40}", re.ASCII)

# An argument is a number, None, a list, a slice as {"slice": [...]}, or text. The text "$x" stands
# for the value x, "torch.int8" for that constant, and "..." for an ellipsis.
Argument = Any
Dims = tuple[int, ...]
Word = tuple[str, str]  # an argument's name, which is empty if it has none, and its text


class Tensor(NamedTuple):
    shape: Dims
    dtype: str = "float32"
    span: tuple[float, float] | None = None  # of its values. None: a normal distribution
    step: float = 0  # if set, its values are multiples of this
    layout: str = "contiguous"
    held: str = "input"
    dynamic: Dims = ()


class Layer(NamedTuple):
    op: str
    args: list[Argument]
    kwargs: dict[str, Argument]
    dtype: str = "float32"


class OpCall(NamedTuple):
    op: str  # a path in torch, or a layer as "$name"
    args: list[Argument]
    kwargs: dict[str, Argument]
    pick: int | None = None  # which of several results it stands for, or ALL
    result: Tensor | None = None  # its shape and dtype, once the model has run

    @property
    def writes(self) -> bool:
        return self.op.endswith("_") and not self.op.endswith("__")


Value = Tensor | Layer | OpCall


class Model(NamedTuple):
    values: dict[str, Value]
    outputs: tuple[str, ...]
    sizing: str = "bounded"
    is_in_branch: bool = False  # of a `torch.cond`, which gives it a graph of its own

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: each for name, each in self.values.items() if isinstance(each, Tensor)}

    @property
    def layers(self) -> dict[str, Layer]:
        return {name: each for name, each in self.values.items() if isinstance(each, Layer)}

    @property
    def calls(self) -> dict[str, OpCall]:
        return {name: each for name, each in self.values.items() if isinstance(each, OpCall)}

    @property
    def inputs(self) -> dict[str, Tensor]:
        return {name: each for name, each in self.tensors.items() if each.held == "input"}

    @property
    def ops(self) -> list[str]:
        layers = {f"${name}": layer.op for name, layer in self.layers.items()}
        return [layers.get(call.op, call.op) for call in self.calls.values()]

    @property
    def _written(self) -> set[str]:
        return {name for call in self.calls.values() if call.writes for name in uses(call)[:1]}

    @property
    def has_state(self) -> bool:
        """Only a second call shows whether what it writes to a buffer is kept."""
        return bool(self._written & (self.tensors.keys() - self.inputs.keys()))

    @property
    def written_inputs(self) -> list[int]:
        """The runtime returns them ahead of the outputs. A simulator does not."""
        return [place for place, name in enumerate(self.inputs) if name in self._written]

    def with_values(self, changed: Mapping[str, Value]) -> "Model":
        return self._replace(values={**self.values, **changed})

    def tensor_of(self, name: str) -> Tensor | None:
        value = self.values[name]
        return value if isinstance(value, Tensor) else getattr(value, "result", None)


def short_name(op: str) -> str:
    return op.removeprefix("torch.ops.aten.").split(".")[0 if ".aten." in op else -1].strip("_")


def mapped(argument: Argument, change: Callable[[Argument], Argument]) -> Argument:
    """Applies `change` to all that is no list or table."""
    if isinstance(argument, dict):
        return {key: mapped(each, change) for key, each in argument.items()}
    if isinstance(argument, list):
        return [mapped(each, change) for each in argument]
    return change(argument)


def atoms(value: Layer | OpCall) -> list[Argument]:
    found: list[Argument] = []
    mapped([value.op, value.args, value.kwargs], found.append)
    return found


def is_reference(argument: Argument) -> bool:
    return isinstance(argument, str) and argument.startswith("$")


def is_word(argument: Argument) -> bool:
    return isinstance(argument, str) and not is_reference(argument)


def words_in(model: Model) -> set[Word]:
    steps: list[Layer | OpCall] = [*model.layers.values(), *model.calls.values()]
    given = [pair for s in steps for pair in (*(("", a) for a in s.args), *s.kwargs.items())]
    return {(name, value) for name, value in given if is_word(value)}


def uses(value: Value) -> list[str]:
    return [] if isinstance(value, Tensor) else [a[1:] for a in atoms(value) if is_reference(a)]


def renamed(model: Model, names: Mapping[str, str]) -> Model:
    values = {names.get(name, name): rewired(each, names) for name, each in model.values.items()}
    return model._replace(values=values, outputs=tuple(names.get(n, n) for n in model.outputs))


def rewired(value: Value, names: Mapping[str, str]) -> Value:
    """Makes a call use other values."""

    def change(argument: Argument) -> Argument:
        return f"${names.get(argument[1:], argument[1:])}" if is_reference(argument) else argument

    if not isinstance(value, OpCall):
        return value
    op, args, kwargs = mapped([value.op, value.args, value.kwargs], change)
    return value._replace(op=op, args=args, kwargs=kwargs)


def tidied(model: Model) -> Model:
    """Drops what nothing needs, and names the rest by its order, so equal models are alike."""
    order: dict[str, None] = {}

    def visit(name: str) -> None:
        if name not in order:
            for each in uses(model.values[name]):
                visit(each)
            order[name] = None

    for name in (*model.outputs, *(name for name, call in model.calls.items() if call.writes)):
        visit(name)
    # Calls keep their order, since it matters beside a write.
    calls = [name for name in model.calls if name in order]
    used = dict.fromkeys([*(n for call in calls for n in uses(model.calls[call])), *order])
    needed = [
        name for kind in (Tensor, Layer) for name in used if isinstance(model.values[name], kind)
    ]
    needed += calls
    names: dict[str, str] = {}
    for name in needed:
        names[name] = next(n for n in _names_for(model.values[name]) if n not in names.values())
    is_dynamic = any(model.inputs[name].dynamic for name in needed if name in model.inputs)
    kept = {name: model.values[name] for name in needed}
    sizing = model.sizing if is_dynamic else "bounded"
    return renamed(model._replace(values=kept, sizing=sizing), names)


def _names_for(value: Value) -> Iterator[str]:
    if isinstance(value, Tensor):
        stem = "x" if value.held == "input" else "w"
    else:
        stem = "y" if isinstance(value, OpCall) else "layer"
    yield stem
    yield from (f"{stem}{number}" for number in range(2, 1000))


def encoded(model: Model) -> str:
    values = {name: [type(each).__name__, *each] for name, each in model.values.items()}
    return json.dumps([MODEL_FORMAT, values, *model[1:]], separators=(",", ":"))


def decoded(text: str) -> Model:
    """Raises ValueError, unless the model prints as nothing but names, numbers and plain words."""
    readers: dict[str, Callable[..., Value]] = {"Tensor": _tensor, "Layer": _layer, "OpCall": _call}
    try:
        _require(len(text) <= LONGEST_JSON)
        version, given, outputs, sizing, *flags = json.loads(text)
        _require(version == MODEL_FORMAT and sizing in SIZINGS and len(given) <= MOST_VALUES)
        values: dict[str, Value] = {}
        for name, (kind, *fields) in given.items():
            value = readers[kind](*fields)
            _require(NAME.fullmatch(name) and values.keys() >= {*uses(value)})
            values[name] = value
        _require(outputs and values.keys() >= {*outputs})
        return Model(values, tuple(outputs), sizing, *map(bool, flags))
    except (TypeError, KeyError, AttributeError, RecursionError, ValueError):
        raise ValueError("This is no generated model, or one of another format.") from None


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _tensor(*fields: Any) -> Tensor:
    shape, dtype, span, step, layout, held, dynamic = fields
    _require(dtype in DTYPES and layout in LAYOUTS and held in HOLDERS and len(shape) <= 16)
    _require(all(type(size) is int and size >= 0 for size in (*shape, *dynamic)))
    low, high = span or (0, 0)
    _require(all(type(each) in (int, float) and abs(each) < 1e18 for each in (low, high, step)))
    _require(all(dim < len(shape) for dim in dynamic) and (not step or step >= 1e-3))
    span = (low, high) if span else None
    return Tensor(tuple(shape), dtype, span, step, layout, held, tuple(dynamic))


def _layer(op: str, args: Any, kwargs: Any, dtype: str) -> Layer:
    _require(OP.fullmatch(op) and dtype in FLOATS)
    return Layer(op, *_arguments(args, kwargs), dtype)


def _call(op: str, args: Any, kwargs: Any, pick: Any, result: Any) -> OpCall:
    _require(OP.fullmatch(op) or is_reference(op))
    _require((pick is None or type(pick) is int) and (args or ".Tensor." not in op))
    return OpCall(op, *_arguments(args, kwargs), pick, _tensor(*result) if result else None)


def _arguments(args: Any, kwargs: Any) -> tuple[list[Argument], dict[str, Argument]]:
    def check(argument: Argument) -> None:
        if isinstance(argument, dict):
            _require(list(argument) == ["slice"] and len(argument["slice"]) == 3)
            _require(all(each is None or type(each) is int for each in argument["slice"]))
        elif isinstance(argument, list):
            for each in argument:
                check(each)
        else:
            _require(not isinstance(argument, str) or TEXT.fullmatch(argument))

    _require(type(args) is list and all(map(NAME.fullmatch, kwargs.keys())))
    check([args, list(kwargs.values())])
    return args, kwargs
