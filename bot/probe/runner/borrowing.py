"""Runs tests only as far as their first export, and writes their models down as data."""

import contextlib
import importlib
import json
from collections.abc import Callable
from pathlib import Path
from random import Random
from types import SimpleNamespace
from typing import Any

import pytest
import torch.export._trace

from ..protocol import ANY_FLOW, Config
from . import unit_tests
from .options import NAMESPACES, pytest_options

MOST_UNIT_TESTS = 60  # of one file. Most are one model in several pipelines.


def borrow(tests: str, out: Path, lifted: Callable[..., str], config: Config) -> None:
    """Writes a line for each test, so that a crash or a hang loses none. It spoils the process."""
    borrower = _Borrower(out, lifted)
    vars(torch.export._trace)["_export"] = borrower.export
    root = config.package if Path(tests).is_relative_to(config.package) else tests
    options = *pytest_options(root), *NAMESPACES, "--assert=plain"
    pytest.main([*options, tests], plugins=[borrower, unit_tests])


class _Borrower:
    def __init__(self, out: Path, lifted: Callable[..., str]) -> None:
        self._out, self._lifted = out, lifted
        self._export = torch.export._trace._export
        self._test: pytest.Item | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        conftest = importlib.import_module("executorch.backends.test.suite.conftest")
        early_config.pluginmanager.set_blocked(str(conftest.__file__))

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        if not any("test_runner" in getattr(each, "fixturenames", ()) for each in items):
            items[:] = Random(0).sample(items, min(len(items), MOST_UNIT_TESTS))

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._test = item

    @pytest.fixture(params=[ANY_FLOW])
    def test_runner(self) -> Any:
        flow = SimpleNamespace(quantize=False)
        return SimpleNamespace(lower_and_run_model=self.export, _flow=flow)

    def export(self, module: Any, inputs: Any, *others: Any, **options: Any) -> Any:
        if not self._test:  # A backend exports its patterns as it is imported.
            return self._export(module, inputs, *others, **options)
        shapes = options.get("dynamic_shapes", (*others, None, None)[1])
        with contextlib.suppress(Exception), self._out.open("a") as file:
            line = self._test.name, self._lifted(module, inputs, shapes), self._test.path.name
            print(json.dumps(line), file=file)
        pytest.skip()
