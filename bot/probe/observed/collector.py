"""The base of all fact collectors. A step returns Case fields, or raises FactUnavailable."""

import contextlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..protocol import Config, Fields, FlowConfig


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
