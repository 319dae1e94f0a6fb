"""Runs one test, journals each of its cases, and can stop in a debugger at its failure."""

import contextlib
import os
import pdb
import random
import time
import zlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy
import pytest
import torch
from _pytest.runner import runtestprotocol

from ..errors import describe_error, format_traceback, root_cause
from ..observed.collector import Observed
from ..protocol import CaseUpdate, Config, Fields, Send, Untimed
from ..sharing.store import sharing
from ..watch import direct
from ..watch.lowering import Lowering


def seed_everything(name: str, config: Config) -> None:
    seed = zlib.crc32(name.encode(), config.seed)
    random.seed(seed)
    numpy.random.seed(seed)
    torch.manual_seed(seed)


@dataclass(eq=False)  # pytest hashes its plugins
class OneTest:
    item: pytest.Item
    test: str
    config: Config
    send: Send
    is_own: bool = False  # a team's test, rather than one of the stock suite's
    etdump: bool = False
    lowered_at_import: Sequence[Fields] = ()  # cases of each test in that file
    is_replayed: bool = False
    shares_work: bool = False  # whether torch's results may come from another side or run
    failure: BaseException | None = None  # what ended the test, unless it was expected
    _error: BaseException | None = None
    _lowerings: list[Lowering] = field(default_factory=list)
    _cases: int = 0
    _last_lowering: int = 0  # the index of its case
    _subtests_passed: bool = True
    _clock: float = field(default_factory=time.monotonic)

    def run(self) -> bool:
        """Returns whether the test ended well."""
        self._reseed()
        plugins = self.item.config.pluginmanager
        plugins.register(self)
        try:
            with self._watching_directly() if self.is_own else contextlib.nullcontext():
                reports = runtestprotocol(self.item, log=False)
        finally:
            plugins.unregister(self)
        ending = next((report for report in reports if not report.passed), None)
        if ending:
            self._journal_ending(ending)
        elif not self._cases:
            self._journal(0, {"outcome": "passed"})
        return self._subtests_passed and (ending is None or (ending.skipped and not self._cases))

    def _next_case(self) -> int:
        print(f"--- case {self._cases}", flush=True)
        self._cases += 1
        return self._cases - 1

    @contextlib.contextmanager
    def _watching_directly(self) -> Iterator[None]:
        def add_case(fields: Fields) -> None:
            self._journal(self._next_case(), fields)
            self._clock = time.monotonic()

        with direct.watching(self.config, add_case):
            yield
        if not self._error:
            for case in self.lowered_at_import:
                add_case(direct.another(case, self.config))

    def _reseed(self) -> None:
        """This runs around each lowering, so that adding one does not change later weights."""
        seed_everything(self.test, self.config)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, Any]:
        value = yield
        if fixturedef.argname == "test_runner":
            self._observe(value)
        return value

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and not self._error:
            self._error = call.excinfo.value

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Only subtests are logged. Each is a case, since its test passes even if it fails."""
        error, self._error = self._error, None
        case: Fields = {"outcome": "disabled" if report.skipped else report.outcome}
        if report.failed:
            self._subtests_passed, self.failure = False, error
            case |= {"stage": "test", "error": describe_error(error) if error else "it failed"}
            case |= {"traceback": format_traceback(error)} if error else {}
        self._journal(self._next_case(), case)

    def _observe(self, runner: Any) -> None:
        original, flow = runner.lower_and_run_model, self.config.flows[runner._flow.name]

        def lower_and_run_model(model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> None:
            index = self._last_lowering = self._next_case()
            journal = partial(self._journal, index)
            seen = Observed(
                self.config, journal, model, inputs, self.etdump, flow, self.is_replayed
            )
            lowering = Lowering(runner, seen, is_own=self.is_own)
            self._lowerings.append(lowering)
            self._reseed()
            shared = sharing(self.config) if self.shares_work else contextlib.nullcontext()
            try:
                with direct.unwatched(), shared:
                    lowering.run(original, arguments, keywords)
            finally:
                self._clock = time.monotonic()
                self._reseed()

        runner.lower_and_run_model = lower_and_run_model

    def _journal_ending(self, report: pytest.TestReport) -> None:
        last = self._lowerings[-1] if self._lowerings else None
        expected = hasattr(report, "wasxfail")
        if last and last.raised is not None and last.raised is self._error:
            change = {"ended_test": True, **({"outcome": "disabled"} if expected else {})}
            self.send(CaseUpdate(self.test, self._last_lowering, change))
            self.failure = None if expected else last.cause
            return
        error = describe_error(self._error) if self._error else report.longreprtext
        if report.failed and not self._error and any(each.excused for each in self._lowerings):
            return  # a strict xfail that "passes" only because its runtime is absent
        if error.startswith("OtherInterface:"):  # the suite `llm` cannot call this commit's export
            case = {"outcome": "unmeasured"}
        elif report.failed:
            case = {"outcome": "failed", "stage": "test"}
        elif "could not import" in error:  # a PR can cause this skip, so it is not "disabled"
            case = {"outcome": "skipped", "stage": "test"}
        else:
            case = {"outcome": "disabled"}
        if self._error and case["outcome"] != "disabled":
            self.failure = self._error
            case["traceback"] = format_traceback(self._error)
        self._journal(self._cases, {**case, "error": error, "ended_test": True})

    def _journal(self, index: int, case: Fields) -> None:
        seconds = round(time.monotonic() - self._clock, 2)
        self.send(CaseUpdate(self.test, index, {**case, "seconds": seconds}))


def debug_if_first(error: BaseException, config: Config, send: Send) -> None:
    if not config.terminal:
        return
    try:
        # Workers share no memory, so a file marks that one of them has stopped already.
        Path(config.scratch, "debugged").touch(exist_ok=False)
    except FileExistsError:
        return
    send(Untimed())
    cause = root_cause(error)
    descriptor = os.open(config.terminal, os.O_RDWR | os.O_NOCTTY)
    with os.fdopen(descriptor) as keys, os.fdopen(os.dup(descriptor), "w", buffering=1) as screen:
        print(f"\nStopped at a {type(cause).__name__}. `continue` goes on.", file=screen)
        debugger = pdb.Pdb(stdin=keys, stdout=screen, nosigint=True, readrc=False)
        debugger.reset()
        debugger.interaction(None, cause.__traceback__ or error.__traceback__)
