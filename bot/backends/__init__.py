"""What drpte knows of each backend. Every module here declares one, as `BACKEND`."""

import importlib
import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

# Where a repository can hold backends/, exir/ and the rest of the package.
PACKAGE_ROOTS = ("", "executorch/", "src/executorch/")


@dataclass(frozen=True, eq=False)
class Backend:
    name: str  # each of its flows has this name, or starts with it and an underscore
    folders: tuple[str, ...]  # those of ExecuTorch's backends/ that hold its code
    flows: tuple[str, ...] = ()  # those that need no vendor's SDK; a change to it adds them
    borrowed: tuple[str, ...] = ()  # other backends' Python that it imports, as shared code
    shared_code_flows: tuple[str, ...] = ()  # those that a change to backends/transforms adds
    quantizer_flows: tuple[str, ...] = ()  # those that a change to exir's quantization adds
    packages: tuple[str, ...] = ()  # what its flows and its unit tests need from pip
    variables: Mapping[str, str] = field(default_factory=dict)  # such as to turn telemetry off
    minutes: int = 20  # on one core, for the default suites in one of its flows
    sdk: str = ""  # what its flows need that pip cannot supply
    sdk_variable: str = ""  # unless this is set, importing the backend would download the SDK
    is_in_wheel: bool = True  # if not, the wheel's runtime cannot run what it lowers
    simulators: Mapping[str, str] = field(default_factory=dict)  # the program that a flow runs on
    kernel_namespace: str = ""  # of its own kernels, if it lowers to those and to no delegate
    traced: str = ""  # its delegate's id, if that logs each kernel that it runs
    needs_fresh_workers: bool = False  # what it lowers depends on what the process lowered before
    lowers_in_python: bool = False  # with no thread or device, so that a fork may follow
    reasons: tuple[str, ...] = ()  # each "module:Class.method" that is told a node, or why not
    weights: tuple[str, ...] = ()  # likewise, each that is given a node whose weight it then stores
    flow_module: str = ""  # in backends/test/suite/flows, if that has another name
    unregistered: Mapping[str, str] = field(default_factory=dict)  # flows that the suite can hide


@cache
def all_backends() -> tuple[Backend, ...]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return tuple(importlib.import_module(f"{__name__}.{name}").BACKEND for name in names)


def backend_of(flow: str) -> Backend:
    """For an undeclared backend, the flow's first word stands for its name and its folder."""
    word = flow.lower().partition("_")[0]
    declared = (each for each in all_backends() if f"{flow.lower()}_".startswith(f"{each.name}_"))
    return next(declared, _undeclared(word))


@cache
def _undeclared(name: str) -> Backend:
    return Backend(name, (name,))


def backends_at(path: str) -> tuple[Backend, ...]:
    """The backends whose folder holds this path of ExecuTorch's repository."""
    return tuple(
        backend
        for backend in all_backends()
        for folder in backend.folders
        if f"{path}/".startswith(tuple(f"{root}backends/{folder}/" for root in PACKAGE_ROOTS))
    )


def backends_of(flows: Iterable[str], tests: Iterable[str]) -> list[Backend]:
    """The backends whose packages and variables these flows and test files need."""
    return [*map(backend_of, flows), *(each for test in tests for each in backends_at(test))]


def pip_flows() -> tuple[str, ...]:
    """The flows that need nothing beyond what pip can supply."""
    return tuple(sorted(flow for backend in all_backends() for flow in backend.flows))
