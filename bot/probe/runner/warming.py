"""Lowers a flow's smoke case before a fork, so that new workers inherit its lazy set-up."""

import json
from collections.abc import Mapping

import pytest

from ..protocol import SMOKE, Config, Event, Request, TestEnded
from .one_test import OneTest


class Warming:
    def __init__(self, config: Config) -> None:
        # No program may run here, since a runtime's threads and a GPU's context survive no fork.
        flows = {name: each._replace(cannot_run="a warm-up") for name, each in config.flows.items()}
        self._config = config._replace(flows=flows)
        self._flows: Mapping[str, str] = {}  # of each test
        self._cold: dict[str, tuple[str, pytest.Item]] = {}  # by flow, its smoke test
        self._passed: set[str] = set()  # a crash or a hang here would cost the whole side

    def learn(self, flows: Mapping[str, str], smoke: Mapping[str, pytest.Item]) -> None:
        self._flows = flows
        for test, item in smoke.items():
            if self._config.shortcuts and self._config.flows[flows[test]].lowers_in_python:
                self._cold[flows[test]] = test, item

    def note(self, event: Event) -> None:
        if isinstance(event, TestEnded) and event.passed and event.test.startswith(SMOKE):
            self._passed.add(event.test)

    def before_fork(self, test: str, request: Request) -> None:
        named = (flow for flow in self._cold if json.dumps(flow) in request.recipes.get(test, ""))
        flow = self._flows.get(test) or next(named, "")
        if flow in self._cold and self._cold[flow][0] in self._passed:
            smoke, item = self._cold.pop(flow)
            OneTest(item, smoke, self._config, send=lambda _: None).run()
