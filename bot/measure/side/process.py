"""The probe's process for one side: started once, then asked to run tests."""

import contextlib
import json
import logging
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import get_args

import msgspec
from msgspec.structs import replace

from bot.core.errors import InputError, Interrupted
from bot.core.ids import TestId
from bot.core.run import Case, Flow
from bot.core.usage import IMPORTING, Stretches, Usage
from bot.measure.side.diagnoses import Diagnoses, short_error
from bot.measure.side.journal import Journal
from bot.measure.side.launch import launched
from bot.measure.side.playback import LEAST_SECONDS_TO_START
from bot.measure.side.probe_config import probe_config
from bot.measure.side.usage import usage_of
from bot.measure.side.workspace import Workspace
from bot.probe import protocol
from bot.probe.protocol import CaseUpdate, Collected, Event, TestDied, TestEnded, encode
from bot.system.processes import end_of

logger = logging.getLogger(__name__)

EVENTS = {event.__name__: event for event in get_args(Event)}
USAGE_ERROR = 4  # pytest's exit status


@dataclass
class Collection:
    error: str = ""  # the suite could not start
    backends: dict[str, str] = field(default_factory=dict)  # of every registered flow
    import_errors: dict[str, str] = field(default_factory=dict)
    tests: dict[str, str] = field(default_factory=dict)  # each test's flow
    smoke: dict[str, str] = field(default_factory=dict)
    uncollected: list[Case] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # each test file's name in a case id

    def flow(self, name: str) -> Flow:
        if self.error or name not in self.backends:
            return Flow(state="missing", error=self.error or self.import_errors.get(name, ""))
        return Flow(self.backends[name])


class SuiteProcess:
    def __init__(self, workspace: Workspace, setup: str, stack: ExitStack) -> None:
        self._workspace = workspace
        self._started_ns = time.time_ns()
        self._imports: dict[str, protocol.Touched] = {}
        self._touched: dict[str, protocol.Touched] = {}  # by the latest tests
        self.strays: list[str] = []  # the imported modules that are not the commit's own
        self._ids: dict[str, str] = {}  # maps the probe's test ids to ours, which hide secrets

        workspace.prepare()
        self._log = workspace.log("suite")
        config = workspace.folder / "config.json"
        config.write_bytes(encode(probe_config(workspace, setup)))
        self._running = stack.enter_context(ExitStack())
        probe = launched(workspace, "runner", [config], self._log)
        self._process, self._channel = self._running.enter_context(probe)

    def run(
        self, request: protocol.Request, checked: Stretches, advance: Callable[[int], None]
    ) -> tuple[dict[str, list[Case]], Usage]:
        """Runs the tests in order, each case within its test's limit. Omits those not reached."""
        request = request._replace(checked=list(self._in_probe(checked)))
        self._touched = {}
        journal = self._request(request, advance)
        # A test that died under our ETDump tracing runs again without it.
        again = {test: request.tests[test] for test in journal.died_in_etdump}
        untraced = self._request(request._replace(tests=again, etdump=False), lambda _: None)
        touched = self._touched if request.recipes else self._imports | self._touched
        usage = usage_of(touched, self._workspace, self._started_ns)
        return journal.finished | untraced.finished, usage

    def run_script(self, script: Path, limit: float) -> str:
        """Runs it in a worker, which has imported torch already. Returns its error, if any."""
        request = protocol.Request({str(script): limit}, 1, are_scripts=True)
        error = self.collection.error or "it crashed or timed out"
        with contextlib.suppress(OSError):  # a dead probe is noticed by the next read
            self._channel.send_bytes(encode(request))
        while isinstance(event := self._receive(limit + 60), CaseUpdate | TestEnded | TestDied):
            error = event.fields.get("error", "") if isinstance(event, CaseUpdate) else error
        return error

    def _in_probe(self, stretches: Stretches) -> Iterator[str]:
        """The probe names a function by its file, which can lie in the package or the checkout."""
        workspace, layout = self._workspace, self._workspace.target.layout
        for (path, name), parts in stretches.items():
            inside = layout and layout.in_package(path)
            for file in (workspace.tree / path, workspace.package / (inside or path)):
                function = f"{file.relative_to(workspace.folder)}:{name}"
                yield from (f"{function}@{each.start}" for each in parts)

    def _note(self, test: str, touched: protocol.Touched) -> None:
        # Most tests run the same statements, and a copy for each would fill the memory.
        self._touched[test] = touched._replace(functions=list(map(sys.intern, touched.functions)))
        self.strays += touched.strays

    def _request(self, request: protocol.Request, advance: Callable[[int], None]) -> Journal:
        limits = request.tests
        collection, role = self.collection, self._workspace.role
        models = {test: TestId.parse(test).name for test in request.recipes}  # named by their flows
        self._ids |= {test: test for test in models}
        journal = Journal(collection.tests | collection.smoke | models, self._workspace)
        if not limits or self._workspace.setup.stop.is_set():
            return journal
        jobs = 1 if self._workspace.terminal else request.jobs
        logger.debug("Running %d tests on the %s, %d at once", len(limits), role, jobs)
        probe_ids = {ours: theirs for theirs, ours in self._ids.items()}
        tests = {probe_ids[test]: limit for test, limit in limits.items()}
        with contextlib.suppress(OSError):  # a dead probe is noticed by the next read
            self._channel.send_bytes(encode(request._replace(tests=tests, jobs=jobs)))
        try:
            self._follow(journal, max(limits.values()) + 60, advance)
        except Interrupted:  # the tests that have ended are kept
            self._workspace.setup.stop.set()
            self._process.kill()
        return journal

    def _follow(self, journal: Journal, patience: float, advance: Callable[[int], None]) -> None:
        role = self._workspace.role
        while isinstance(event := self._receive(patience), CaseUpdate | TestEnded | TestDied):
            test = self._ids[event.test]
            # The record comes first, so that Ctrl-C cannot leave a result without one.
            if isinstance(event, TestEnded):
                self._note(test, event.touched)
            journal.add(test, event)
            for case in journal.finished.get(test, []):
                logger.debug("%s: %r %s in %.1f s", role, case.id, case.outcome, case.seconds)
            advance(len(journal.finished))

    def _receive(self, patience: float | None) -> Event | None:
        try:
            if not self._channel.poll(patience):
                logger.debug("The suite said nothing for %.0f s, so it is ended", patience)
                self._process.kill()
                return None
            name, fields = json.loads(self._channel.recv_bytes())
        except (EOFError, OSError):
            return None
        event: Event = msgspec.convert(fields, EVENTS[name])
        return self._receive(None) if isinstance(event, protocol.Untimed) else event

    @cached_property
    def collection(self) -> Collection:
        def tidy(text: str) -> str:
            return short_error(self._workspace.shareable(text))

        collection = Collection()
        patience = max(LEAST_SECONDS_TO_START, self._workspace.setup.timeout)
        event = self._receive(patience)
        if isinstance(event, protocol.FlowsLoaded):
            collection.backends = event.backends
            collection.import_errors = {n: tidy(error) for n, error in event.errors.items()}
            event = self._receive(patience)
        if not isinstance(event, Collected):
            error = event.error if isinstance(event, protocol.SuiteBroken) else self._why_gone()
            collection.error = tidy(error)
            # These tests have no flow that could carry the error.
            for path in self._workspace.setup.selection.tests:
                collection.uncollected.append(Case(path, 0, "", "failed", "collect", tidy(error)))
            return collection
        self._note(IMPORTING, event.touched)
        self._imports, self._touched = self._touched, {}
        self._ids = _without_secrets(event.tests, self._workspace.redact)
        collection.tests = {self._ids[test]: flow for test, flow in event.tests.items()}
        smoke = [self._ids[test] for test in event.smoke]
        collection.smoke = {test: collection.tests.pop(test) for test in smoke}
        collection.files = event.files
        diagnoses = Diagnoses(self._workspace)
        for test, each in event.uncollected.items():
            case = Case(test, 0, "", each["outcome"], "collect", tidy(each["error"]))
            if "traceback" in each:
                case = replace(case, diagnosis=diagnoses.of("collect", each["traceback"], ""))
            collection.uncollected.append(case)
        logger.debug("Collected %d tests on the %s", len(collection.tests), self._workspace.role)
        return collection

    def _why_gone(self) -> str:
        status = self._process.wait()
        self._running.close()  # which completes the log
        lines = end_of(self._log).splitlines()
        if status == USAGE_ERROR and any("passed to '-k'" in line for line in lines[-20:]):
            keyword = self._workspace.setup.selection.keyword
            raise InputError(f"-k {keyword!r} is not an expression. Write it as for pytest's -k.")
        return f"the suite ended with status {status} before any test: " + "\n".join(lines[-2:])


def _without_secrets(tests: Iterable[str], redact: Callable[[str], str]) -> dict[str, str]:
    """Tests that differ only in a secret are numbered, so that each keeps an id of its own."""
    seen: Counter[str] = Counter()
    ids = {}
    for test in tests:
        hidden = redact(test)
        seen[hidden] += 1
        ids[test] = hidden if seen[hidden] == 1 else f"{hidden} ({seen[hidden]})"
    return ids
