"""Upstream's reports of one commit, as a Run."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from bot.backends import backend_of
from bot.core.errors import InputError
from bot.core.run import RUN_SCHEMA, STOCK_SUITES, Case, Flow, Gap, Run, Selection
from bot.core.words import named
from bot.formats.files import as_utf8
from bot.formats.upstream.csv_report import read_csv_report
from bot.formats.upstream.json_report import read_json_report
from bot.formats.upstream.reorder import UNNUMBERED

MAX_REPORT_BYTES = 256 * 2**20
JSON_START = re.compile(rb"\s*[{\[]")
BACKEND_NOT_FOUND = re.compile(r"error: 0x:?20\b|is not registered", re.IGNORECASE)


def run_from_reports(files: Mapping[str, bytes], label: str) -> Run:
    """`files` holds JSON or CSV reports by name. Each is recognized by its content."""
    check_report_bytes(sum(map(len, files.values())), label)
    found: dict[tuple[str, int], tuple[Case, str]] = {}
    gaps: list[Gap] = []
    notes: tuple[str, ...] = ()
    for name, content in sorted(files.items()):
        if JSON_START.match(content := as_utf8(content)):
            cases, faults = read_json_report(content, name)
            gaps += faults
        else:
            # Only error texts can hold anything but ASCII, so a legacy code page does no harm.
            cases, is_unnumbered = read_csv_report(content.decode(errors="replace"), name)
            if is_unnumbered:
                notes = (UNNUMBERED,)
            if not cases:
                gaps.append(Gap("report_incomplete", f"{named(name)} has no row."))
        for case in cases:
            first, source = found.setdefault((case.test, case.index), (case, name))
            if first != case and case.stage != "collect":  # Each flow's job collects every file.
                where = f"{name} has" if source == name else f"{source} and {name} have"
                raise InputError(
                    f"{where} two different results for {case.id[:200]}. "
                    "Keep one report of each flow and suite."
                )
    if not found:
        source = label or "The upload"
        raise InputError(f"{source} holds no test result. Check that the suite ran its flow.")
    by_flow = defaultdict(list)
    for _, (case, _) in sorted(found.items()):
        by_flow[case.flow].append(case)
    flows = {name: _flow(name, cases) for name, cases in sorted(by_flow.items()) if name}
    suites = {test.partition("/")[0] for test, _ in found}.intersection(STOCK_SUITES)
    return Run(
        schema=RUN_SCHEMA,
        origin="upstream",
        selection=Selection(flows=tuple(flows), suites=tuple(sorted(suites))),
        flows=flows,
        cases=tuple(_excused(case, flows) for cases in by_flow.values() for case in cases),
        label=label,
        gaps=tuple(gaps),
        notes=notes,
    )


def check_report_bytes(size: int, name: str) -> None:
    if size > MAX_REPORT_BYTES:
        raise InputError(
            f"{name} holds over {MAX_REPORT_BYTES >> 20} MiB of reports. Compare flow by flow."
        )


def _backend_was_absent(case: Case) -> bool:
    if case.stage != "run" or case.outcome != "failed":
        return False
    if case.error:
        return bool(BACKEND_NOT_FOUND.search(case.error))
    return not backend_of(case.flow).is_in_wheel  # Early CSV reports have no error text.


def _flow(name: str, cases: Iterable[Case]) -> Flow:
    ran = absent = False
    for case in cases:
        ran |= case.pte is not None and (case.outcome == "passed" or case.stage == "compare")
        absent |= _backend_was_absent(case)
    return Flow(backend_of(name).name, "lowered_only" if absent and not ran else "runs")


def _excused(case: Case, flows: Mapping[str, Flow]) -> Case:
    """Upstream calls a case "PTE Run Failed" when the runtime merely lacks its backend."""
    if case.flow and flows[case.flow].state == "lowered_only" and _backend_was_absent(case):
        return replace(case, outcome="lowered", stage=None, error="")
    return case
