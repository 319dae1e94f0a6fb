"""Lowers a flow's smoke case before a fork, so that new workers inherit its lazy set-up."""

import contextlib
import json
from collections import Counter
from collections.abc import Mapping

import pytest

from ..forks import in_child
from ..protocol import Config, Request, TestDied, TestEnded
from .one_test import OneTest

SECONDS_TO_TRY = 45


class Warming:
    def __init__(self, config: Config) -> None:
        # No program may run here, since a runtime's threads and a GPU's context survive no fork.
        flows = {name: each._replace(cannot_run="a warm-up") for name, each in config.flows.items()}
        self._config = config._replace(flows=flows)
        self._flows: Mapping[str, str] = {}  # of each test
        self._cold: dict[str, tuple[str, pytest.Item]] = {}  # by flow, its smoke test
        self._passed: dict[str, bool] = {}  # of each smoke test that has ended
        self._forks: Counter[str] = Counter()

    def learn(self, flows: Mapping[str, str], smoke: Mapping[str, pytest.Item]) -> None:
        self._flows = flows
        for test, item in smoke.items():
            if self._config.shortcuts and self._config.flows[flows[test]].lowers_in_python:
                self._cold[flows[test]] = test, item

    def note(self, event: TestEnded | TestDied) -> None:
        if any(test == event.test for test, _ in self._cold.values()):
            self._passed[event.test] = isinstance(event, TestEnded) and event.passed

    def before_fork(self, test: str, request: Request) -> None:
        """A crash or a hang here would cost the whole side, so a child goes first."""
        recipe = request.recipes.get(test, "")
        named = (flow for flow in self._cold if json.dumps(flow) in recipe)
        flow = self._flows.get(test) or next(named, "")
        if flow not in self._cold:
            return
        smoke, item = self._cold[flow]
        lower = OneTest(item, smoke, self._config, send=lambda _: None).run
        self._forks[flow] += 1
        # A search on its own runs no smoke test. Trying one pays only if workers are replaced.
        if recipe and smoke not in self._passed and self._forks[flow] > request.jobs:
            self._passed[smoke] = False
            with contextlib.suppress(ChildProcessError):
                self._passed[smoke] = in_child(SECONDS_TO_TRY, lower)
        if self._passed.get(smoke):
            del self._cold[flow]
            lower()
