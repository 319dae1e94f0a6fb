"""Which of the lines and functions that the PR changed some case ran."""

from collections.abc import Callable

from bot.core.compare.gaps.native_changes import CORE, changed_sources, folders
from bot.core.kernel_files import op_of_file, ops_called
from bot.core.report import Coverage
from bot.core.run import ChangedLine, Run

EXECUTING = ("run", "compare", "crash")


def coverage_of(base: Run, head: Run) -> Coverage | None:
    if not head.changes:
        return None
    on_base, on_head = (_has_run(run, changed_sources(base, head).native) for run in (base, head))
    blocks = [(file, block) for file, names in head.changes.items() for block in names]
    # What the PR deleted can only have run on the base. The rest must run as it now is.
    not_run = tuple(
        f"{file}::{block}" if block else file
        for file, block in blocks
        if not (on_base if block in head.deleted.get(file, ()) else on_head)(
            file, ChangedLine(0, block)
        )
    )
    if (lines := head.lines) is None:
        return Coverage(len(blocks) - len(not_run), not_run)
    missed = {
        file: [
            each.number
            for each in lines[file]
            if not (on_head if each.number else on_base)(file, each)
        ]
        for file in lines
    }
    count = sum(map(len, lines.values()))
    on_the_head = {file: tuple(sorted({*numbers} - {0})) for file, numbers in missed.items()}
    return Coverage(
        run=len(blocks) - len(not_run),
        not_run=not_run,
        lines=count,
        lines_run=count - sum(map(len, missed.values())),
        lines_not_run={file: numbers for file, numbers in on_the_head.items() if numbers},
    )


def _has_run(run: Run, native: dict[str, tuple[str, ...]]) -> Callable[[str, ChangedLine], bool]:
    """Native code is not traced, so what went into a flow's binaries counts as run.

    A kernel's own file counts only if a case called that kernel.
    """
    built = {name: flow for name, flow in run.flows.items() if flow.built and flow.state == "runs"}
    areas = {area for name, flow in built.items() for area in (CORE, *folders(name, flow))}
    compiled = {file for area in areas for file in native.get(area, ())}
    ran = (case for case in run.cases if case.outcome == "passed" or case.stage in EXECUTING)
    called = {None, *(op for case in ran for op in ops_called(case))}
    return lambda file, line: (
        op_of_file(file) in called
        and (file in compiled or run.usage.has_run(file, line.block, line.statement))
    )
