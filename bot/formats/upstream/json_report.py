"""The report that `pytest --json-report` writes for ExecuTorch's suite."""

import re
from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.ids import TestId
from bot.core.run import STOCK_SUITES, Case, Gap, Outcome, Stage
from bot.core.words import named
from bot.formats.files import decode_json
from bot.formats.upstream.row import ReportRow, case_from_row

WORKER_BANNER = re.compile(r"\A\[gw\d+\] [^\n]*\n?")
SKIP_REASON = re.compile(r"Skipped: (.*)['\"]\)\Z", re.DOTALL)
TIMEOUT = re.compile(r"Failed: Timeout\b")
MAX_ERROR_CHARS = 400


class Crash(Struct):
    message: str = ""


class PytestPhase(Struct):
    """One phase of a test, or the collection of one file."""

    nodeid: str = ""
    outcome: str = "passed"
    crash: Crash | None = None
    longrepr: str = ""


class Metadata(Struct):
    subtests: list[ReportRow] = []


class Test(Struct):
    nodeid: str
    outcome: str
    keywords: list[str] = []
    metadata: Metadata = field(default_factory=Metadata)
    setup: PytestPhase | None = None
    call: PytestPhase | None = None
    teardown: PytestPhase | None = None
    # xdist gives this name to the phase in which it lost a worker.
    died: PytestPhase | None = field(name="???", default=None)


class PytestSummary(Struct):
    total: int = 0
    collected: int = 0
    deselected: int = 0


class PytestReport(Struct):
    tests: list[Test]
    exitcode: int = 0
    root: str = ""
    summary: PytestSummary = field(default_factory=PytestSummary)
    collectors: list[PytestPhase] = []


def read_json_report(content: bytes, name: str) -> tuple[list[Case], list[Gap]]:
    noun = "a report of ExecuTorch's suite"
    report = decode_json(content, PytestReport, name, noun, "pytest --json-report")
    if report.tests and not any(_flow(test) for test in report.tests):
        raise InputError(
            f"{name} reports other tests than ExecuTorch's backend suite: none has a flow. "
            "Use the report of tests that take the `test_runner` fixture."
        )
    cases = [_uncollected(c, report.root) for c in report.collectors if c.outcome != "passed"]
    for test in report.tests:
        try:
            cases += _cases(test, report.root)
        except ValueError as error:
            raise InputError(f"{name}, {test.nodeid[:200]}: {error}. Fetch it again.") from None
    return cases, [Gap("report_incomplete", f"{named(name)} {why}") for why in _faults(report)]


def _faults(report: PytestReport) -> Iterator[str]:
    summary = report.summary
    selected = max(summary.total, summary.collected - summary.deselected)
    outcomes = {test.outcome for test in report.tests} | {c.outcome for c in report.collectors}
    if len(report.tests) < selected:
        yield f"has {len(report.tests):,} of the {selected:,} tests that pytest selected."
    elif not report.tests:
        yield "has no test: its flow did not import, or the selection matched nothing."
    elif report.exitcode not in (0, 1) or (report.exitcode and not outcomes & {"failed", "error"}):
        yield f"ends with pytest's status {report.exitcode}, which no test in it explains."


def _suite_path(path: str, root: str, keywords: list[str]) -> str:
    """A test file's path from the suite's folder, whatever pytest's rootdir was."""
    if not path:  # Only the keywords name a file outside the rootdir, as with `-c /dev/null`.
        at = next((i for i, word in enumerate(keywords) if word.endswith(".py")), len(keywords))
        path = "/".join(reversed(keywords[at : at + 2]))
    parts = f"{root}/{path}".replace("\\", "/").split("/")
    if parts[-2] in STOCK_SUITES:
        return "/".join(parts[-2:])
    folder = keywords[keywords.index(parts[-1]) + 1] if parts[-1] in keywords[:-1] else ""
    if folder in STOCK_SUITES:
        return f"{folder}/{parts[-1]}"
    return parts[-1] if parts[-1] in STOCK_SUITES else path


def _uncollected(collector: PytestPhase, root: str) -> Case:
    outcome: Outcome = "disabled" if collector.outcome == "skipped" else "failed"
    test = _suite_path(collector.nodeid, root, []) or "conftest.py"
    return Case(test, 0, "", outcome, "collect", _last_words(collector.longrepr), ended_test=True)


def _flow(test: Test) -> str:
    marked = (word.removeprefix("flow_") for word in test.keywords if word.startswith("flow_"))
    return next(marked, "") or next((row.flow.lower() for row in test.metadata.subtests), "")


def _cases(test: Test, root: str) -> list[Case]:
    path, function = TestId.parse(test.nodeid)
    path = _suite_path(path, root, test.keywords)
    name = f"{path}::{function}" if path and function else function or test.nodeid
    # A run without keywords names no flow for a test that has no row, except in its parameters.
    flow = _flow(test) or re.split(r"[-\]]", function.partition("[")[2])[0]
    rows = [case_from_row(name, row) for row in test.metadata.subtests]
    # A crash row has no index, and it guesses its flow. The test's other rows died with it.
    cases = [replace(case, flow=flow) for case in rows if case.stage != "crash"]
    # A test that caught the runner's exception went on.
    cases = [replace(case, ended_test=False) for case in cases[:-1]] + cases[-1:]
    ended = bool(cases) and cases[-1].ended_test

    def after_rows(outcome: Outcome, stage: Stage | None = None, error: str = "") -> list[Case]:
        index = max((case.index + 1 for case in cases), default=0)
        error = WORKER_BANNER.sub("", error).strip()[:MAX_ERROR_CHARS]
        return [*cases, Case(name, index, flow, outcome, stage, error, outcome != "passed")]

    if test.died or any(case.stage == "crash" for case in rows):
        return cases if ended else after_rows("failed", "crash", "The process crashed.")
    phases = [p for p in (test.setup, test.call, test.teardown) if p and p.outcome != "passed"]
    words = phases[0].longrepr if phases else ""
    if test.outcome == "xfailed":
        if ended:
            return [*cases[:-1], replace(cases[-1], outcome="disabled")]
        return after_rows("disabled", error="expected to fail")
    if test.outcome in ("passed", "xpassed", "rerun") and not phases:
        return cases or after_rows("passed")
    if ended and (cases[-1].outcome == "failed" or all(p.outcome == "skipped" for p in phases)):
        return cases
    if test.outcome == "skipped":
        reason = SKIP_REASON.search(words[-2 * MAX_ERROR_CHARS :])
        return after_rows("disabled", error=reason[1] if reason else "")
    # A time-out, or an exception outside the runner's `try` blocks, leaves no failing row.
    error = next((p.crash.message for p in phases if p.crash), _last_words(words))
    return after_rows("failed", "timeout" if TIMEOUT.match(error) else "test", error)


def _last_words(traceback: str) -> str:
    return traceback.strip().rpartition("\n")[2].removeprefix("E ").strip()[:MAX_ERROR_CHARS]
