"""The pytest plugin: collects the selection, then serves requests in place of pytest's own loop."""

import gc
import importlib
import json
import time
from collections import defaultdict
from collections.abc import Generator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import pytest

from .. import protocol, shortcuts
from ..errors import describe_error, format_traceback
from ..protocol import CaseUpdate, Config, Event, Fields, FlowConfig, Request, Send, TestEnded
from ..repro.trial import run_script
from ..runtime import use_one_thread
from ..trace import calls
from ..trace.caches import is_any_cached
from ..trace.reads import ReadLog
from ..watch import direct
from . import unit_tests
from .flows import load_flows
from .one_model import run_recipe
from .one_test import OneTest, debug_if_first, seed_everything
from .options import NAMESPACES, pytest_options
from .pool import Pool
from .provenance import Provenance
from .unimportable import could_select, describe_missing_packages
from .warming import Warming

DIRECT_FLOW = "direct"
COMPOSITES, GENERATED = (Path(__file__).parents[1] / name for name in ("composites", "generated"))
SMOKE_FILE = Path(__file__).with_name("smoke.py")


def run_pytest(config: Config, channel: Connection, send: Send, reads: ReadLog) -> None:
    seed_everything("", config)
    if config.definitions.keys() & config.flows:  # A team's flow can import what its tests do.
        reads.expect_own_tests()
    flows, errors = load_flows(config)
    send(protocol.FlowsLoaded({name: flow.backend for name, flow in flows.items()}, errors))
    plugin = Plugin(config, channel, send, reads, flows)
    is_stock = all(map(plugin.is_stock, plugin.suite_paths))
    root = config.tree if config.tree and not is_stock else plugin.stock_folder
    own = [path for path in plugin.suite_paths if not plugin.is_stock(path)]
    if not is_stock:
        direct.install()
        reads.expect_own_tests()
    arguments = [
        *pytest_options(root),
        *(("-p", "no:logging", "--assert=plain") if is_stock else ()),
        *(NAMESPACES if any(each.is_relative_to(config.package) for each in own) else ()),
        f"--basetemp={config.scratch}/pytest",
        f"-k={config.keyword}",
        *map(str, [SMOKE_FILE, *plugin.suite_paths]),
    ]
    plugins = [plugin, unit_tests] if config.has_unit_tests else [plugin]
    raise SystemExit(pytest.main(arguments, plugins=plugins))


class Plugin:
    def __init__(
        self, config: Config, channel: Connection, send: Send, reads: ReadLog, flows: dict[str, Any]
    ) -> None:
        self._config = config
        self._flows = flows
        self._channel = channel
        self._send = send
        self._reads = reads
        self._provenance = Provenance(config)
        self._conftest = importlib.import_module("executorch.backends.test.suite.conftest")
        self.stock_folder = Path(str(self._conftest.__file__)).parent
        self.suite_paths = list(map(Path, config.suites))
        self._items: dict[str, pytest.Item] = {}
        self._uncollected: dict[str, Fields] = {}
        self._files: dict[str, str] = {}
        self._lowered_at_import: dict[Path, list[Fields]] = defaultdict(list)
        self._warming = Warming(config)

    def is_stock(self, path: Path) -> bool:
        folders = self.stock_folder, COMPOSITES, GENERATED
        return path == SMOKE_FILE or any(map(path.is_relative_to, folders))

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        # As a plugin rather than a conftest, its fixture also serves files in other folders.
        early_config.pluginmanager.set_blocked(str(self._conftest.__file__))
        early_config.pluginmanager.register(self._conftest, "executorch-suite")

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        if isinstance(collector, pytest.Module):
            name = self._files[str(collector.path)] = self._file_id(collector.path)
            seed_everything(name, self._config)  # a file can make its models as it is imported
        with direct.watching(self._config, self._lowered_at_import[collector.path].append):
            report = yield
        if not report.passed:
            self._note_uncollected(collector.path, report)
        return report

    def _note_uncollected(self, path: Path, report: pytest.CollectReport) -> None:
        raised = vars(report)["call"].excinfo.value
        # pytest wraps an import's error in one that repeats its traceback.
        if isinstance(raised, pytest.Collector.CollectError):
            raised = raised.__cause__ or raised
        is_skip = isinstance(report.longrepr, tuple)
        error = str(vars(report)["longrepr"][2]) if is_skip else describe_error(raised)
        # The models suite has a file that needs torchaudio, which a filtered run can do without.
        lacks_package = error.startswith("ModuleNotFoundError") and "executorch" not in error
        if lacks_package and path.is_relative_to(self.stock_folder) and path.is_file():
            if not could_select(self._config.keyword, path, list(self._config.flows)):
                return
            error += describe_missing_packages(path)
        declared = report.skipped and "could not import" not in error
        outcome = "disabled" if declared else "failed"
        file = self._uncollected[self._file_id(path)] = {"outcome": outcome, "error": error}
        if not declared:
            file["traceback"] = format_traceback(raised)
            print(f"\n=== {self._file_id(path)}\n{file['traceback']}")
            if "Not installed:" not in error:
                debug_if_first(raised, self._config, self._send)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        smoke = [item for item in items if item.path == SMOKE_FILE]
        yield
        for item in [*smoke, *items]:
            if _flow_of(item) or (_is_direct(item) and not self.is_stock(item.path)):
                name = item.nodeid.partition("::")[2]
                self._items[f"{self._file_id(item.path)}::{name}"] = item

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._send(protocol.SuiteBroken(excinfo.exconly()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> bool:
        if self._config.shortcuts:
            shortcuts.warm_up()
        # Frozen objects are never scanned, so workers keep sharing their pages.
        gc.freeze()
        gc.enable()
        tests = {
            test: getattr(_flow_of(item), "name", DIRECT_FLOW) for test, item in self._items.items()
        }
        smoke = [test for test, item in self._items.items() if item.path == SMOKE_FILE]
        calls.end_imports(self._config)
        collected = tests, smoke, self._uncollected, self._files, self._touched()
        self._send(protocol.Collected(*collected))
        self._warming.learn(tests, {test: self._items[test] for test in smoke})
        pool = Pool(self._run_test, self._relay, self._channel, self._warming.before_fork)
        while True:
            pool.run(Request(*json.loads(self._channel.recv_bytes())[1]))
            self._send(protocol.Idle())

    def _relay(self, event: Event) -> None:
        if isinstance(event, CaseUpdate) and "traceback" in event.fields:
            print(f"\n=== {event.test} failed\n{event.fields['traceback']}")
        self._warming.note(event)
        self._send(event)

    def _run_test(self, test: str, recipe: str, request: Request, send: Send) -> TestEnded:
        use_one_thread()
        if request.are_scripts:
            send(CaseUpdate(test, 0, run_script(test)))
            return TestEnded(test, False, self._touched())
        self._reads.drain(), calls.drain()  # drops what the warm-up and our forks left
        if recipe:
            is_spent = run_recipe(test, recipe, self._flows, self._config, send)
            return TestEnded(test, True, self._touched(), is_spent or not request.keeps_workers)
        item, start = self._items[test], time.monotonic()
        one_test = self._one_test(test, request, send)
        with calls.counting(request.checked) as counts:
            passed = one_test.run()
        flow = self._config.flows.get(getattr(_flow_of(item), "name", ""), FlowConfig())
        # A unit test can leave any state behind, and its successor differs from run to run.
        spoils_worker = flow.needs_fresh_workers or self._config.has_unit_tests
        ended = TestEnded(test, passed, self._touched(), spoils_worker)
        if counts:
            send(protocol.Untimed())
            again = self._one_test(test, request, send=lambda _: None)
            seconds = 60 + 10 * (time.monotonic() - start)
            if is_any_cached(counts, again.run, seconds):
                ended = ended._replace(touched=ended.touched._replace(functions=[], inspected=[]))
        if one_test.failure and item.path != SMOKE_FILE:
            debug_if_first(one_test.failure, self._config, send)
        return ended

    def _one_test(self, test: str, request: Request, send: Send) -> OneTest:
        item = self._items[test]
        is_own = not self.is_stock(item.path)
        lowered = self._lowered_at_import[item.path]
        one_test = OneTest(item, test, self._config, send, is_own, request.etdump, lowered)
        is_model = is_own or item.path.is_relative_to(self.stock_folder / "models")
        one_test.is_replayed = is_model or self._config.replays_all
        one_test.shares_work = not is_model
        return one_test

    def _touched(self) -> protocol.Touched:
        inspected = calls.names_of(list(self._reads.inspected), self._config)
        inspected += calls.run_unseen(self._reads.compiled)
        strays = self._provenance.new_strays()
        return protocol.Touched(*self._reads.drain(), calls.drain(), inspected, strays)

    def _file_id(self, path: Path) -> str:
        """Names a file in the same way on every side and machine."""
        if path == SMOKE_FILE:
            return protocol.SMOKE
        parents = [suite.parent for suite in self.suite_paths]
        own = [Path(folder) for folder in (self._config.package, self._config.tree) if folder]
        roots = [self.stock_folder, COMPOSITES.parent, *own, *parents]
        root = next((root for root in roots if path.is_relative_to(root)), path.parent)
        return path.relative_to(root).as_posix()


def _is_direct(item: pytest.Item) -> bool:
    return "test_runner" not in getattr(item, "fixturenames", ())


def _flow_of(item: Any) -> Any:
    """A test that does not use the `test_runner` fixture has no flow."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    flow = parameters.get("test_runner")
    # With no flow registered, pytest passes a placeholder.
    return flow if hasattr(flow, "tester_factory") else None
