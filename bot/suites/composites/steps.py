"""Builds a model from steps, which are functions whose parameters name what they need.

`x` is the result of the step before. Any other name is an entry of parts.py, which all the steps
of a model share. A trailing digit, as in `conv2`, asks for another of the same kind.
"""

import inspect
import itertools
import string
from collections.abc import Callable, Mapping
from typing import Any

import pytest
import torch

from .parts import CONSTANTS, INPUTS, LAYERS

Link = Callable[..., Any]
Chain = tuple[Link, ...]
Rows = Mapping[str, Link | Chain]


class Composite(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, steps: Chain) -> None:
        super().__init__()
        self.steps = [(step, tuple(inspect.signature(step).parameters)) for step in steps]
        names = dict.fromkeys(name for _, needs in self.steps for name in needs if name != "x")
        self.input_names = [name for name in names if _kind(name) in INPUTS]
        self.part_names = [name for name in names if _kind(name) not in INPUTS]
        for name in self.part_names:
            part = (LAYERS | CONSTANTS)[_kind(name)]()
            if type(part) is torch.Tensor and not name.startswith("literal"):
                self.register_buffer(name, part, persistent=not name.startswith("transient"))
            else:
                setattr(self, name, part)

    def make_inputs(self) -> tuple[Any, ...]:
        return tuple(INPUTS[_kind(name)]() for name in self.input_names)

    # With *inputs, dynamic shapes would be nested in a float flow and flat in a quantized one.
    def forward(self, first: Any, second: Any = None, third: Any = None) -> Any:
        values = dict(zip(self.input_names, (first, second, third), strict=False))
        for name in self.part_names:
            values[name] = getattr(self, name)
        for step, needs in self.steps:
            values["x"] = step(*[values[name] for name in needs])
        return values["x"]


def crossed(*tables: Rows) -> Rows:
    """One row of each table after another, in every combination. Names are joined by "-"."""
    return {
        "-".join(name for name, _ in rows): tuple(s for _, row in rows for s in _as_steps(row))
        for rows in itertools.product(*(table.items() for table in tables))
    }


def together(*steps: Link) -> Link:
    """One step that returns the result of each of `steps`, since most of a case's cost is fixed."""
    needs = [tuple(inspect.signature(step).parameters) for step in steps]
    names = list(dict.fromkeys(itertools.chain(*needs)))

    def joined(*values: Any) -> list[Any]:
        given = dict(zip(names, values, strict=True))
        return [step(*map(given.get, own)) for step, own in zip(steps, needs, strict=True)]

    kind = inspect.Parameter.POSITIONAL_ONLY
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in names])
    joined.__signature__ = signature  # type: ignore[attr-defined]
    return joined


def only(table: Rows, names: str) -> Rows:
    return {name: table[name] for name in names.split()}


def cases(*tables: Rows) -> pytest.MarkDecorator:
    """Makes a test of each row, with the parameter `steps`."""
    rows = [pytest.param(_as_steps(row), id=name) for t in tables for name, row in t.items()]
    return pytest.mark.parametrize("steps", rows)


def lower(test_runner: Any, steps: Chain, dynamic_shapes: Any = None) -> None:
    model = Composite(steps)
    lower_model(test_runner, model, model.make_inputs(), dynamic_shapes)


def lower_model(test_runner: Any, model: Any, inputs: Any, dynamic_shapes: Any = None) -> None:
    # Random inputs would lose their layout, and leave the range that a quantizer calibrated.
    test_runner.lower_and_run_model(
        model.eval(), inputs, generate_random_test_inputs=False, dynamic_shapes=dynamic_shapes
    )


def _kind(name: str) -> str:
    return name.rstrip(string.digits)


def _as_steps(row: Link | Chain) -> Chain:
    return row if isinstance(row, tuple) else (row,)
