"""What drpte knows of each backend. Every module here declares one, as `BACKEND`."""

import importlib
import pkgutil
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Backend:
    name: str  # each of its flows has this name, or starts with it and an underscore
    folders: tuple[str, ...]  # those of ExecuTorch's backends/ that hold its code
    flows: tuple[str, ...] = ()  # those that lower with no vendor's SDK
    packages: tuple[str, ...] = ()  # what they need from pip, beyond executorch
    is_in_wheel: bool = True  # if not, the wheel's runtime cannot run what it lowers
    reasons: str = ""  # "module:Class.method", which is told each rejected node and why
    flow_module: str = ""  # in backends/test/suite/flows, if that has another name


@cache
def all_backends() -> tuple[Backend, ...]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return tuple(importlib.import_module(f"{__name__}.{name}").BACKEND for name in names)


def backend_of(flow: str) -> Backend:
    """One that is not declared is taken to be named as the flow's first word, as is its folder."""
    word = flow.lower().partition("_")[0]
    declared = (each for each in all_backends() if f"{flow.lower()}_".startswith(f"{each.name}_"))
    return next(declared, Backend(word, (word,)))


def wheel_flows() -> tuple[str, ...]:
    """The flows that ExecuTorch's wheel lowers with nothing else installed."""
    return tuple(sorted(f for each in all_backends() if not each.packages for f in each.flows))
