"""The probe's process for one side: started once, then asked to run tests."""

import contextlib
import json
import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from multiprocessing.connection import Pipe

from bot.core.errors import InputError
from bot.core.run import Case, Flow
from bot.measure.install import PROBE_FOLDER
from bot.measure.journal import Event, Journal, shorten
from bot.measure.processes import started, tail
from bot.measure.workspace import Workspace

LEAST_SECONDS_TO_START = 300
USAGE_ERROR = 4  # pytest's exit status
# One thread a worker, and nothing of the user's pytest set-up.
PROBE_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_ADDOPTS": "",
    "PYTEST_PLUGINS": "",
    "PYTHONOPTIMIZE": "",  # the suite compares outputs with `assert`
}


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
    def __init__(self, workspace: Workspace, stack: ExitStack) -> None:
        self._workspace = workspace
        self._collection: Collection | None = None
        self.reads: dict[str, set[str]] = {"paths": set(), "listed": set(), "programs": set()}
        self.strays: set[str] = set()

        workspace.prepare()
        folder = workspace.folder
        self._log = folder / "suite.log"
        shutil.copytree(PROBE_FOLDER, folder / "probe/drpte_probe")
        (folder / "config.json").write_text(json.dumps(workspace.probe_config()))
        self._channel, theirs = Pipe()
        stack.enter_context(self._channel)
        # Not `-m`, which would put the starting folder ahead of the overlay.
        launcher = folder / "probe/launch.py"
        launcher.write_text("from drpte_probe.main import main\nmain()\n")
        python = [workspace.target.install.python, "--check-hash-based-pycs", "always"]
        command = [*map(str, [*python, launcher, folder / "config.json", theirs.fileno()])]
        environ = {**workspace.environ(), **PROBE_VARIABLES}
        with theirs:
            self._process = stack.enter_context(
                started(command, workspace.start_folder, environ, self._log, [theirs.fileno()])
            )

    def collection(self) -> Collection:
        if self._collection is None:
            self._collection = self._collect()
        return self._collection

    def run(
        self, limits: Mapping[str, float], jobs: int, advance: Callable[[int], None]
    ) -> dict[str, list[Case]]:
        """Runs the tests in order, each case within its test's limit. Omits those not reached."""
        journal = self._request(limits, jobs, advance, etdump=True)
        # Tracing is our doing, so it must not be what decides an outcome.
        again = {test: limits[test] for test in journal.died_in_etdump}
        return journal.finished | self._request(again, jobs, lambda _: None, etdump=False).finished

    def _request(
        self, limits: Mapping[str, float], jobs: int, advance: Callable[[int], None], etdump: bool
    ) -> Journal:
        collection = self.collection()
        journal = Journal(collection.tests | collection.smoke, self._workspace.without_local_paths)
        if limits:
            with contextlib.suppress(OSError):  # if it is dead, reading will tell
                request = {"tests": limits, "jobs": jobs, "etdump": etdump}
                self._channel.send_bytes(json.dumps(request).encode())
            while (event := self._receive(max(limits.values()) + 60)) and "test" in event:
                journal.add(event)
                advance(len(journal.finished))
        return journal

    def _receive(self, patience: float) -> Event | None:
        try:
            if not self._channel.poll(patience):
                self._process.kill()
                return None
            event: Event = json.loads(self._channel.recv_bytes())
        except (EOFError, OSError):
            return None
        for name, paths in event.get("reads", {}).items():
            self.reads[name].update(paths)
        self.strays.update(event.get("strays", []))
        return event

    def _collect(self) -> Collection:
        def tidy(text: str) -> str:
            return shorten(self._workspace.without_local_paths(text))

        collection = Collection()
        patience = max(LEAST_SECONDS_TO_START, self._workspace.options.settings.timeout)
        event = self._receive(patience)
        if event and event["event"] == "flows":
            collection.backends = event["backends"]
            collection.import_errors = {n: tidy(error) for n, error in event["errors"].items()}
            event = self._receive(patience)
        if not event or event["event"] != "ready":
            collection.error = tidy(event["error"] if event else self._why_gone())
            return collection
        collection.smoke = {test: event["tests"].pop(test) for test in event["smoke"]}
        collection.tests, collection.files = event["tests"], event["files"]
        collection.uncollected = [
            Case(each["test"], 0, "", each["outcome"], "collect", tidy(each["error"]))
            for each in {each["test"]: each for each in event["uncollected"]}.values()
        ]
        return collection

    def _why_gone(self) -> str:
        status = self._process.wait()
        if status == USAGE_ERROR and "passed to '-k'" in tail(self._log, 20):
            keyword = self._workspace.options.selection.keyword
            raise InputError(f"-k {keyword!r} is not an expression. Write it as for pytest's -k.")
        return f"the suite ended with status {status} before any test: {tail(self._log, 2)}"
