"""Digests all that an export or a decomposition depends on."""

import functools
import hashlib
import sys
import weakref
from collections.abc import Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType, ModuleType
from typing import Any

import torch

from .packing import Given, Packer, Unshareable

CONFIGS = ("_dynamo.config", "_export.config", "_functorch.config", "fx.experimental._config")
LAYERS = [each for each in vars(torch.nn).values() if isinstance(each, type)]
NAMESPACES = (torch, torch.nn.functional, torch.Tensor, *LAYERS)
ROUTINES = {FunctionType, BuiltinFunctionType, MethodDescriptorType}
NOT_OF_A_CLASS = {"__dict__", "__weakref__", "__slotnames__"}


def key_of(given: Given, *values: object) -> str:
    state = _state_of_torch(), _functions_of_torch(given.scratch)
    return hashlib.sha256(_KeyPacker(given).packed((state, values))).hexdigest()


def described(table: dict[Any, Any]) -> list[object]:
    """A table of decompositions has a thousand entries, and nearly all are torch's own."""
    entries = [_entry(op, function) for op, function in table.items()]
    others = sorted((each for each in entries if isinstance(each, tuple)), key=lambda e: str(e[0]))
    return [" ".join(sorted(each for each in entries if isinstance(each, str))), *others]


def _entry(op: Any, function: Any) -> object:
    is_for_op = type(function) is functools.partial and function.keywords == {"kernel": op}
    named = function.func if is_for_op and not function.args else function
    name = _name_in_torch(op, named) if type(named) is FunctionType else ""
    return name or (op, function)


@functools.lru_cache(4096)
def _name_in_torch(op: Any, function: FunctionType) -> str:
    is_torchs = function.__code__.co_filename.startswith(torch.__path__[0])
    is_its_own = function.__module__.startswith("torch.")  # and no wrapper of another's
    return f"{op} {function.__module__}.{function.__qualname__}" * (is_torchs and is_its_own)


def _state_of_torch() -> object:
    if torch._C._len_torch_dispatch_stack() or torch._C._len_torch_function_stack():
        raise Unshareable("a mode is active")
    backends = torch.backends
    return (
        [sys.modules[f"torch.{name}"].get_hash() for name in CONFIGS],
        _kernels_of_torchs_ops(frozenset(torch.library._impls)),
        (torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.get_default_dtype()),
        (torch.is_autocast_enabled("cpu"), torch.are_deterministic_algorithms_enabled()),
        (
            backends.mkldnn.enabled,
            backends.cuda.flash_sdp_enabled(),
            backends.cuda.math_sdp_enabled(),
        ),
    )


def _functions_of_torch(scratch: str) -> str:
    """Shows a patch to what a model calls, whatever flag or file decides on it."""
    functions = [
        (name, each)
        for namespace in NAMESPACES
        for name, each in vars(namespace).items()
        if type(each) in ROUTINES
    ]
    files = (each.__code__.co_filename for _, each in functions if type(each) is FunctionType)
    if any(file.startswith(scratch) for file in files):
        raise Unshareable("the commit has patched torch")
    return " ".join([name + each.__name__ for name, each in functions])


@functools.lru_cache(4)
def _kernels_of_torchs_ops(kernels: frozenset[str]) -> str:
    """Other ops are defined when first needed, so their list depends on the tests before."""
    return " ".join(sorted(name for name in kernels if name.startswith(("aten/", "prims/"))))


class _KeyPacker(Packer):
    """Takes a test's classes and functions by their code, with all that the code names."""

    def __init__(self, given: Given) -> None:
        super().__init__(given, is_key=True)
        self._seen: dict[int, object] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            if self._is_measured(value.__name__):
                raise Unshareable(value)
            return tuple, (value.__name__,)
        if isinstance(value, weakref.ref):
            return tuple, (value(),)
        if isinstance(value, CodeType):
            if any(name.startswith("executorch") for name in value.co_names):
                raise Unshareable("an import in a function")
            lines = value.co_firstlineno, value.co_linetable
            return tuple, (value.co_code, value.co_consts, value.co_names, value.co_varnames, lines)
        if isinstance(value, property | staticmethod | classmethod):
            return tuple, (type(value), getattr(value, "fget", None) or value.__func__)  # type: ignore[union-attr]
        is_code = isinstance(value, type | FunctionType) and self._is_measured(value.__module__)
        is_layer = isinstance(value, torch.nn.Module) and not isinstance(
            value, torch.fx.GraphModule
        )
        if not (is_code or is_layer):
            return super().reducer_override(value)
        if id(value) in self._seen:
            return tuple, (self.number(("seen", id(value))),)
        self._seen[id(value)] = value
        self.number(("seen", id(value)))
        return tuple, tuple(_parts(value))

    def _is_measured(self, module: str) -> bool:
        """A module of the commit is not installed, so the environment's digest misses it."""
        if module.startswith(__package__):
            return False
        loaded = sys.modules.get(module)
        file = getattr(loaded, "__file__", None) or ""
        return not loaded or module.startswith("executorch") or file.startswith(self._given.scratch)


def _parts(value: Any) -> Iterator[object]:
    if isinstance(value, type):
        yield value.__module__, value.__qualname__, value.__bases__
        yield {name: each for name, each in vars(value).items() if name not in NOT_OF_A_CLASS}
    elif isinstance(value, FunctionType):
        yield value.__qualname__, value.__code__, value.__defaults__, value.__kwdefaults__
        yield vars(value), [cell.cell_contents for cell in value.__closure__ or ()]
        names = sorted(set(_names(value.__code__)) & value.__globals__.keys())
        yield [(name, value.__globals__[name]) for name in names]
    else:
        yield type(value), vars(value)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
