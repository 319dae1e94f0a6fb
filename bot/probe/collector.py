"""The base of all fact collectors. A step returns Case fields, or raises FactUnavailable."""

import contextlib
import importlib
import pkgutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal

from . import facts
from .errors import describe_error
from .protocol import Config, Fields, FlowConfig


@dataclass
class Observed:
    """What the probe has seen of one lowering so far."""

    config: Config
    journal: Callable[[Fields], None]
    model: Any
    inputs: Any
    may_trace: bool
    flow: FlowConfig
    is_replayed: bool = False  # whether the other side may be given its inputs, and be timed
    # Each method's program, once lowered. to_executorch rewrites it: read it in `after_lowering`.
    methods: dict[str, Any] = field(default_factory=dict)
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


class Collecting:
    """Runs every collector on one lowering. An error costs a fact, and never the outcome."""

    def __init__(self, seen: Observed) -> None:
        self.seen = seen
        self.unavailable: dict[str, str] = {}
        self._collectors = [collector(seen) for collector in all_collectors()]

    def branch(self) -> "Collecting":
        """A copy, since one program can be lowered further in two ways."""
        twin = Collecting(replace(self.seen))
        twin.unavailable = dict(self.unavailable)
        for old, new in zip(self._collectors, twin._collectors, strict=True):
            vars(new).update({k: dict(v) for k, v in vars(old).items() if isinstance(v, dict)})
        return twin

    def step(self, name: Literal["before_export", "after_lowering", "at_end"]) -> None:
        for collector in self._collectors:
            with self.measuring(collector.fact):
                if fields := getattr(collector, name)():
                    self.seen.journal(fields)

    @contextlib.contextmanager
    def while_lowering(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for collector in self._collectors:
                with self.measuring(collector.fact):
                    stack.enter_context(collector.while_lowering())
            yield

    @contextlib.contextmanager
    def measuring(self, *facts: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.unavailable = dict.fromkeys(facts, describe_error(error)) | self.unavailable

    def save(self, program: Any) -> None:
        """Writes the program where the measuring process reads it."""
        self.seen.program = program
        with self.measuring("parts"):
            folder = tempfile.mkdtemp(dir=self.seen.config.scratch)
            Path(folder, "program.pte").write_bytes(program.buffer)
            # Weights that move to a .ptd file still ship.
            program.write_tensor_data_to_file(folder)
            self.seen.journal({"pte_folder": folder})
