"""Replaces part of a stored Run with a fresh one, and says which parts cannot be trusted."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from bot.core.attempts import BROKEN, LOWERING_STAGES
from bot.core.compare.absences import source_of
from bot.core.compare.native_changes import with_compiled
from bot.core.ids import EXPORT_COMMAND, EXPORT_FLOW
from bot.core.run import Case, Reads, Run

DIED = ("crash", "timeout")
# Errors that say more about the machine than about the commit.
MACHINE_ERROR = re.compile(
    r"Errno|(OS|Memory|Import|NotFound|Permission|Timeout|Connection|CalledProcess)\w*Error"
    r"|allocate|bad_alloc"
)


def unit_of(case: Case) -> str:
    """A unit is the least that must run to measure a case: a test, a file or the export."""
    return EXPORT_COMMAND if case.flow == EXPORT_FLOW else case.test


def is_among(case: Case, units: Collection[str]) -> bool:
    return case.test in units or source_of(case) in units


def is_self_contained(case: Case) -> bool:
    """ExecuTorch's operator tests read no data. Any other can read a checkpoint or a server."""
    return case.test.startswith("operators/")


def doubtful_units(run: Run) -> set[str]:
    """The units that might end differently next time, so that bad luck is not reused."""
    return {unit_of(case) for case in run.cases if _is_doubtful(case)}


def _is_doubtful(case: Case) -> bool:
    if case.outcome == "unmeasured" or set(case.reruns) - {case.outcome}:
        return True
    if not is_self_contained(case):
        return case.outcome in (*BROKEN, "disabled")
    is_from_code = case.stage in (*LOWERING_STAGES, "run", "compare")
    return case.outcome in BROKEN and (not is_from_code or bool(MACHINE_ERROR.search(case.error)))


def patched(stored: Run, fresh: Run, units: Collection[str]) -> Run:
    """Takes the cases of `units` from `fresh`, and the rest from `stored`."""
    cases = [*fresh.cases, *(case for case in stored.cases if not is_among(case, units))]
    cases.sort(key=lambda case: (case.test, case.index))
    reads = None
    if stored.reads and fresh.reads:
        paths = tuple(sorted({*stored.reads.paths, *fresh.reads.paths}))
        listed = tuple(sorted({*stored.reads.listed, *fresh.reads.listed}))
        reads = Reads(paths, listed, fresh.reads.tests)
    return replace(
        fresh,
        flows=stored.flows | fresh.flows,
        cases=tuple(cases),
        reads=reads,
        sources=with_compiled(fresh.sources, stored.sources.compiled if stored.sources else ()),
        test_files=fresh.test_files or stored.test_files,
        notes=tuple(dict.fromkeys((*fresh.notes, *stored.notes))),
        reused=stored.reused,
    )
