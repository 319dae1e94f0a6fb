"""Runs work on one side, and starts its suite only once a test has to run."""

import dataclasses
import math
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.attempts import BROKEN
from bot.core.errors import Interrupted
from bot.core.ids import EXPORT_COMMAND, EXPORT_FLOW, TestId
from bot.core.run import RUN_SCHEMA, Case, Environment, Flow, Run, Sources
from bot.core.usage import NO_STRETCHES, Stretches, Usage, with_commands
from bot.diff.git import Commit
from bot.diff.package_layout import layout_of
from bot.measure.side.exports import with_export
from bot.measure.side.measuring_code import digest_of_measuring
from bot.measure.side.playback import Playback
from bot.measure.side.process import SuiteProcess
from bot.measure.side.suites import digests_of
from bot.measure.side.workspace import SUITE_FOLDER, Workspace
from bot.probe.protocol import BORROWING, CATALOGUE, Request
from bot.system.host import default_jobs

SMOKE_SECONDS, MODEL_SECONDS, HASTY_SECONDS = 300, 60, 30
SECONDS = {CATALOGUE: SMOKE_SECONDS, BORROWING: 15}  # for the search's other units of work


class Pace(NamedTuple):
    """For work that may not fit its time. A test that it leaves out is `unmeasured`."""

    seconds: float = math.inf  # after which no test starts
    order: Callable[[list[str]], list[str]] | None = None  # None: the longest first

    def likely_total(self, done: int, total: int, elapsed: float) -> int:
        """How many tests will have run, so that progress counts no time past the limit."""
        fitting = done * self.seconds / elapsed if done and elapsed else total
        return math.ceil(min(total, max(done + 1, fitting)))


NO_HURRY = Pace()


class Work(NamedTuple):
    """A unit is a test, a test file, a flow, the export or a recipe. The default is all tests."""

    units: Collection[str] | None = None
    task: str = ""  # what the progress line calls it
    done: Collection[str] = ()  # tests to leave out
    # A test that enters one of these runs twice. If it then enters them less often, a cache
    # holds their results, and the Run does not record that the test used them.
    checked_for_caches: Stretches = NO_STRETCHES
    pace: Pace = NO_HURRY
    recipes: Mapping[str, str] = {}  # of generated models, by their tests. No others then run
    keeps_workers: bool = False  # whether they may share workers with earlier and later models

    def holds(self, test: str, flow: str) -> bool:
        names = (test, TestId.parse(test).file, flow)
        return test not in self.done and (self.units is None or any(n in self.units for n in names))


EXPORT = Work([EXPORT_COMMAND])


class Side:
    def __init__(
        self, workspace: Workspace, durations: Mapping[str, float], stack: ExitStack
    ) -> None:
        self.workspace, self.target, self.stack = workspace, workspace.target, stack
        self.playback = Playback(workspace, stack)
        self.limits: Mapping[str, float] = {}  # seconds for each test, where less than the setting
        self._setup, self._tuning = workspace.setup, workspace.setup.tuning
        self._durations = durations
        self._process: SuiteProcess | None = None
        self._flows: dict[str, Flow] = {}  # filled once their smoke cases have run

    @cached_property
    def empty_run(self) -> Run:
        """This side's Run before anything is measured, which is enough to look one up."""
        target, tuning, commit = self.target, self._tuning, self.target.commit
        environment, environ = Environment(), self.workspace.host.environ
        if not target.build_error:
            environment = target.install.environment(environ, overlaid=bool(target.layout))
        names = (suite.name for suite in self.workspace.suites)
        suites = () if self._setup.selection.tests else tuple(names)
        return Run(
            schema=RUN_SCHEMA,
            origin="suite",
            selection=replace(self._setup.selection, suites=suites),
            flows={},
            cases=(),
            commit=commit.sha if commit else "" if target.label else environment.binaries_commit,
            tree=commit.tree if commit else "",
            label=target.label,
            seed=self._setup.seed,
            probe=digest_of_measuring(self._setup.definitions, tuning.shortcuts),
            environment=environment,
            sources=target.sources,
            usage=with_commands(Usage(), target.compiled),
            shard=tuning.shards.shard(tuning.shard) if tuning.shards else None,
            gaps=target.gaps,
            notes=target.notes,
        )

    @property
    def has_suite(self) -> bool:
        return bool(self.workspace.suites) and not self.target.build_error

    @property
    def is_stopped(self) -> bool:
        """Whether Ctrl-C has stopped the tests of either side."""
        return self._setup.stop.is_set()

    def stop(self) -> None:
        self._setup.stop.set()

    @property
    def jobs(self) -> int:
        return self._tuning.jobs or default_jobs(self._setup.selection)

    def is_in_shard(self, test: str) -> bool:
        return not self._tuning.shards or self._tuning.shards.shard_of(test) == self._tuning.shard

    def at(self, commit: Commit, sources: Sources | None) -> "Side":
        """This side's environment with an earlier commit's code."""
        target = dataclasses.replace(
            self.target, commit=commit, layout=layout_of(commit), sources=sources
        )
        folders = (Path(f"{self.workspace.folder}{number}") for number in count())
        folder = next(each for each in folders if not each.exists())
        workspace = dataclasses.replace(
            self.workspace, folder=folder, target=target, role="earlier", kits={}
        )
        return Side(workspace, self._durations, self.stack)

    def start(self) -> SuiteProcess:
        """Returns at once, so that two sides can import at the same time."""
        if self._process is None:
            setup = self.empty_run.probe + self.empty_run.environment.digest
            self._process = SuiteProcess(self.workspace, setup, self.stack)
        return self._process

    def run(self, work: Work) -> Run:
        """The one way to measure. The Run holds the cases of this work alone."""
        run = self.empty_run
        if self.target.build_error:
            missing = Flow(state="missing", error=self.target.build_error, built=True)
            return replace(run, flows=dict.fromkeys(run.selection.flows or [EXPORT_FLOW], missing))
        if work == EXPORT:
            return with_export(run, self.playback)
        if work.recipes:
            return self._run_models(work)
        return self._run_tests(work) if self.has_suite else run

    def _run_models(self, work: Work) -> Run:
        if self.is_stopped:
            raise Interrupted
        # Only a model's last word, in a new worker, is worth a long wait.
        each, whole = (HASTY_SECONDS,) * 2 if work.keeps_workers else (MODEL_SECONDS, math.inf)
        limits = {test: SECONDS.get(TestId.parse(test).file, each) for test in work.recipes}
        request = Request(
            {**limits},
            self.jobs,
            seconds=whole,
            recipes=work.recipes,
            keeps_workers=work.keeps_workers,
        )
        results, usage = self.start().run(request, {}, lambda _: None)
        cases = tuple(case for each in results.values() for case in each)
        return replace(self.empty_run, cases=cases, usage=usage)

    def _run_tests(self, work: Work) -> Run:
        workspace, empty = self.workspace, self.empty_run
        role, progress = workspace.role, workspace.host.progress
        title = f"{role}: {work.task}" if work.task else f"{role} {empty.name}"
        if self.is_stopped and not self._flows:
            raise Interrupted
        progress(title, 0, None)
        process = self.start()
        collection = process.collection
        wanted = (test for test, flow in collection.tests.items() if work.holds(test, flow))
        tests = sorted(filter(self.is_in_shard, wanted))
        smoke = [test for test in collection.smoke if not self._flows or test in (work.units or ())]
        limits = self._limits(smoke, (work.pace.order or self._longest_first)(tests))
        progress(title, 0, len(limits))
        request = Request(limits, self.jobs, seconds=work.pace.seconds)
        start = time.monotonic()

        def advance(done: int) -> None:
            elapsed = time.monotonic() - start
            progress(title, done, work.pace.likely_total(done, len(limits), elapsed))

        results, usage = process.run(request, work.checked_for_caches, advance)
        if len(results) < len(limits) and not self.is_stopped:
            progress(title, len(results), len(results))
        if not self._flows:
            for name in self._setup.selection.flows:
                self._flows[name] = replace(collection.flow(name), built=self.target.built)
            for test, name in collection.smoke.items():
                self._flows[name] = _after_smoke(self._flows[name], results.get(test, []))
        cases = [case for case in collection.uncollected if work.holds(case.test, case.flow)]
        for test in tests:
            stopped = Case(test, 0, collection.tests[test], "unmeasured", ended_test=True)
            cases += results.get(test) or [stopped]
        stock = workspace.package / SUITE_FOLDER
        suites = {suite.name: workspace.path_of(suite) for suite in workspace.suites}
        return replace(
            empty,
            flows=dict(self._flows),
            cases=tuple(cases),
            test_files=digests_of(suites, collection.files, stock, workspace.code_cache),
            usage=with_commands(usage, self.target.compiled),
            gaps=empty.gaps + workspace.wrong_tree(empty, process.strays),
        )

    def _longest_first(self, tests: list[str]) -> list[str]:
        """In this order, no worker is left alone with a long test at the end."""
        return sorted(tests, key=lambda t: -self._durations.get(t, 30 if "lstm" in t else 1))

    def _limits(self, smoke: list[str], tests: list[str]) -> dict[str, float]:
        timeout = self._setup.timeout
        limits = dict.fromkeys(smoke, min(SMOKE_SECONDS, timeout))
        for test in tests:
            limits[test] = min(self.limits.get(test, timeout), timeout)
        return limits


def _after_smoke(flow: Flow, cases: list[Case]) -> Flow:
    if not cases:
        return replace(flow, error="it did not run")
    if cases[-1].outcome in BROKEN:
        return replace(flow, error=cases[-1].error or cases[-1].outcome)
    return replace(flow, state="lowered_only") if cases[-1].outcome == "lowered" else flow
