"""Runs every fact's collector on one lowering."""

import contextlib
import importlib
import pkgutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from .. import facts
from ..errors import describe_error
from ..observed.collector import Collector, Observed


@cache
def all_collectors() -> list[type[Collector]]:
    for module in pkgutil.iter_modules(facts.__path__):
        importlib.import_module(f"{facts.__name__}.{module.name}")
    return Collector.__subclasses__()


class Collecting:
    """If a collector raises, its fact is unavailable and the case's outcome stands."""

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
