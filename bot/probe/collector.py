"""The base of all fact collectors. A step returns Case fields, or raises FactUnavailable."""

import contextlib
import importlib
import pkgutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar

from . import facts
from .protocol import Config, Fields


@dataclass
class Observed:
    """What the probe has seen of one lowering so far."""

    config: Config
    journal: Callable[[Fields], None]
    model: Any
    inputs: Any
    may_trace: bool
    graph: Any = None  # once lowered; to_executorch rewrites it, so read it in `after_lowering`
    program: Any = None  # once serialized
    execution: tuple[Any, Any] | None = None  # the inputs and outputs of the run
    ran_here: bool = False  # in this process's runtime, rather than on a simulator
    events: list[Fields] = field(default_factory=list)  # of the kernels inside delegates


class Collector:
    fact: ClassVar[str]  # marked as unavailable if a step raises

    def __init__(self, seen: Observed) -> None:
        self.seen = seen

    def before_export(self) -> Fields:
        return {}

    def while_lowering(self) -> AbstractContextManager[object]:
        return contextlib.nullcontext()

    def after_lowering(self) -> Fields:
        return {}

    def at_end(self) -> Fields:
        """Runs even if the case failed, so `seen` can be incomplete."""
        return {}


@cache
def all_collectors() -> list[type[Collector]]:
    for module in pkgutil.iter_modules(facts.__path__):
        importlib.import_module(f"{facts.__name__}.{module.name}")
    return Collector.__subclasses__()
