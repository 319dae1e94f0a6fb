"""Measures one side, starting its suite only once a test has to run."""

import dataclasses
import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property

from msgspec.structs import replace

from bot.core.attempts import BROKEN
from bot.core.compare.coverage import WHOLE_FILE
from bot.core.compare.gaps.native_changes import APPLICATION, with_compiled
from bot.core.digests import digest_of
from bot.core.ids import EXPORT_COMMAND, EXPORT_FLOW, TestId
from bot.core.merge import merged_functions
from bot.core.run import RUN_SCHEMA, Case, Environment, Flow, Gap, Run, Sources
from bot.diff.git import Commit
from bot.diff.native import native_files
from bot.diff.package_layout import layout_of
from bot.measure.env.install import PACKAGE
from bot.measure.side.exports import export_cases, imported_by_export
from bot.measure.side.playback import Playback
from bot.measure.side.process import SuiteProcess
from bot.measure.side.suites import digests_of
from bot.measure.side.workspace import SUITE_FOLDER, Workspace
from bot.system.file_access import files_read
from bot.system.host import default_jobs

SMOKE_SECONDS = 300
MEASURING_CODE = ("backends", "core", "formats/pte", "diff", "measure", "probe", "suites")


class Side:
    def __init__(
        self, workspace: Workspace, durations: Mapping[str, float], stack: ExitStack
    ) -> None:
        self.role = workspace.role
        self.target = workspace.target
        self._workspace = workspace
        self._setup, self._tuning = workspace.setup, workspace.setup.tuning
        self._progress = workspace.host.progress
        self._durations = durations
        self.stack = stack
        self._process: SuiteProcess | None = None
        self.playback = Playback(workspace, stack)
        self.limits: Mapping[str, float] = {}  # seconds for each test, where less than the setting
        self.measured: set[str] = set()  # the tests that have run here, and the export command
        self.retried: set[str] = set()  # those that have run again, to rule out chance
        self._flows: dict[str, Flow] = {}  # filled once their smoke cases have run

    @cached_property
    def empty_run(self) -> Run:
        """This side's Run before anything is measured, which is enough to look one up."""
        target, tuning, commit = self.target, self._tuning, self.target.commit
        environment, environ = Environment(), self._workspace.host.environ
        if not target.build_error:
            environment = target.install.environment(environ, overlaid=bool(target.layout))
        names = (suite.name for suite in self._workspace.suites)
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
            shard=tuning.shards.shard(tuning.shard) if tuning.shards else None,
            gaps=target.gaps,
            notes=target.notes,
        )

    @property
    def is_repeatable(self) -> bool:
        """Whether the Run's key covers all that it depends on."""
        suites = self._workspace.suites
        if self.target.build_error or any(suite.outside for suite in suites):
            return False
        uses_checkout = self._setup.definitions or any(suite.is_in_checkout for suite in suites)
        return bool(self.target.commit) or not uses_checkout

    def at(self, commit: Commit, sources: Sources | None) -> "Side":
        """This side's environment with an earlier commit's code."""
        target = dataclasses.replace(
            self.target, commit=commit, layout=layout_of(commit), sources=sources
        )
        folder = self._workspace.folder.with_name(f"{self._workspace.folder.name}0")
        workspace = dataclasses.replace(
            self._workspace, folder=folder, target=target, role="earlier", kits={}
        )
        return Side(workspace, self._durations, self.stack)

    def start(self) -> SuiteProcess:
        if self._process is None:
            setup = self.empty_run.probe + self.empty_run.environment.digest
            self._process = SuiteProcess(self._workspace, setup, self.stack)
        return self._process

    @property
    def has_suite(self) -> bool:
        return bool(self._workspace.suites) and not self.target.build_error

    def holds(self, case: Case) -> bool:
        """Whether this side's shard would have measured a case."""
        if case.flow == EXPORT_FLOW:
            return self._tuning.shard == 1
        return case.stage == "collect" or self.is_in_shard(case.test)

    def is_in_shard(self, test: str) -> bool:
        return not self._tuning.shards or self._tuning.shards.shard_of(test) == self._tuning.shard

    def measure(self, units: Collection[str] | None = None, task: str = "") -> Run:
        """`units` are tests, test files or the export command. None stands for all."""
        run = self.empty_run
        if self.target.build_error:
            missing = Flow(state="missing", error=self.target.build_error, built=True)
            return replace(run, flows=dict.fromkeys(run.selection.flows or [EXPORT_FLOW], missing))
        if self.has_suite and (units is None or set(units) - {EXPORT_COMMAND}):
            run = self.measure_suite(units, task)
        if run.selection.export and (units is None or EXPORT_COMMAND in units):
            run = self._with_export(run)
        return run

    def measure_all_but(self, tests: Collection[str]) -> Run:
        collection = self.start().collection
        units = {*collection.tests, *(case.test for case in collection.uncollected), EXPORT_COMMAND}
        return self.measure(units - {*tests})

    @contextmanager
    def checking_for_caches(self, functions: frozenset[str]) -> Iterator[SuiteProcess]:
        """Each test that runs one of the functions runs twice, and may set `met_cache`."""
        process = self.start()
        process.changed, process.met_cache = functions, False
        try:
            yield process
        finally:
            process.changed = frozenset()

    def _with_export(self, run: Run) -> Run:
        self.measured.add(EXPORT_COMMAND)
        self._progress(f"{self.role}: export", 0, None)
        self._workspace.prepare()
        with files_read(self._workspace.tree, native_files(run.sources, APPLICATION)) as read:
            # The exported files are not known in advance, so the first shard takes them all.
            cases = export_cases(self.playback) if self._tuning.shard == 1 else ()
        self._progress(f"{self.role}: export", 1, 1)
        flow = Flow(EXPORT_FLOW, built=self.target.built)
        flows, sources = run.flows | {EXPORT_FLOW: flow}, with_compiled(run.sources, read)
        imported = imported_by_export(self._workspace)
        # Inside an export command, only imports are seen.
        files = filter(None, (self._workspace.in_repository(str(file)) for _, file in imported))
        run = replace(run, ran=merged_functions([run.ran, dict.fromkeys(files, (WHOLE_FILE,))]))
        strays = [
            f"{name} from {file}"
            for name, file in imported
            if name.partition(".")[0] in self._workspace.own_modules
            and not file.is_relative_to(self._workspace.folder)
        ]
        run = replace(run, gaps=run.gaps + self._wrong_tree(strays), reads=None, sources=sources)
        return replace(run, flows=flows, cases=run.cases + cases)

    def _wrong_tree(self, strays: list[str]) -> tuple[Gap, ...]:
        if not strays:
            return ()
        stray = self._workspace.redact(min(strays))
        return (
            Gap("wrong_tree", f"{self.empty_run.name} imported code that is not its own: {stray}"),
        )

    def run_tests(self, tests: Collection[str], task: str) -> dict[str, list[Case]]:
        process, timeout = self.start(), self._setup.timeout
        collection = process.collection
        # Longest first, so that no worker is left alone with a long test at the end.
        expected = {test: self._durations.get(test, 30 if "lstm" in test else 1) for test in tests}
        present = sorted(collection.tests.keys() & tests, key=lambda test: (-expected[test], test))
        limits = {test: min(SMOKE_SECONDS, timeout) for test in collection.smoke if test in tests}
        limits |= {test: min(self.limits.get(test, timeout), timeout) for test in present}
        jobs = self._tuning.jobs or default_jobs(self._setup.selection)
        title = self._title(task)
        self._progress(title, 0, len(limits))
        return process.run(limits, jobs, lambda n: self._progress(title, n, len(limits)))

    def _title(self, task: str) -> str:
        return f"{self.role}: {task}" if task else f"{self.role} {self.empty_run.name}"

    def measure_suite(self, units: Collection[str] | None, task: str = "") -> Run:
        """Even with no unit, it imports the suite and runs the smoke tests."""

        def wanted(test: str) -> bool:
            return units is None or test in units or TestId.parse(test).file in units

        self._progress(self._title(task), 0, None)
        process = self.start()
        collection = process.collection
        tests = sorted(filter(self.is_in_shard, filter(wanted, collection.tests)))
        results = self.run_tests({*tests, *(() if self._flows else collection.smoke)}, task)
        if not self._flows:
            for name in self._setup.selection.flows:
                self._flows[name] = replace(collection.flow(name), built=self.target.built)
            for test, name in collection.smoke.items():
                self._flows[name] = _after_smoke(self._flows[name], results.get(test, []))
        cases = [case for case in collection.uncollected if wanted(case.test)]
        for test in tests:
            stopped = Case(test, 0, collection.tests[test], "unmeasured", ended_test=True)
            cases += results.get(test) or [stopped]
        self.measured.update(units or (), (case.test for case in cases))
        suites = {suite.name: self._workspace.path_of(suite) for suite in self._workspace.suites}
        return replace(
            self.empty_run,
            flows=dict(self._flows),
            cases=tuple(cases),
            test_files=digests_of(suites, collection.files, self._workspace.package / SUITE_FOLDER),
            reads=process.usage.reads(collection.files),
            ran=process.usage.functions_run(),
            gaps=self.empty_run.gaps + self._wrong_tree(process.usage.strays),
        )


def digest_of_measuring(definitions: Mapping[str, str], shortcuts: bool) -> str:
    """Part of the key, so that a Run is reused only by the code that measured it."""
    files = sorted(file for room in MEASURING_CODE for file in (PACKAGE / room).rglob("*.py"))
    code = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return digest_of(definitions, shortcuts, code)


def _after_smoke(flow: Flow, cases: list[Case]) -> Flow:
    if not cases:
        return replace(flow, error="it did not run")
    if cases[-1].outcome in BROKEN:
        return replace(flow, error=cases[-1].error or cases[-1].outcome)
    return replace(flow, state="lowered_only") if cases[-1].outcome == "lowered" else flow
