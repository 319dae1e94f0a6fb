"""Which of the functions that the PR changed some case ran."""

from bot.core.compare.gaps.native_changes import CORE, folders
from bot.core.kernel_files import op_of_file, ops_called
from bot.core.report import Coverage
from bot.core.run import Run

WHOLE_FILE = "*"
EXECUTING = ("run", "compare", "crash")


def coverage_of(base: Run, head: Run) -> Coverage | None:
    if not head.changes:
        return None
    on_base, on_head = ((side, _compiled_files(side)) for side in (base, head))
    run, not_run = 0, []
    for file, functions in head.changes.items():
        for function in functions:
            # What the PR deleted can only have run on the base. The rest must run as it now is.
            side, compiled = on_base if function in head.deleted.get(file, ()) else on_head
            ran = {"", *side.ran[file]} if file in side.ran else set()
            if file in compiled or function in ran or WHOLE_FILE in ran:
                run += 1
            else:
                not_run.append(f"{file}::{function}" if function else file)
    return Coverage(run, tuple(not_run))


def _compiled_files(run: Run) -> set[str]:
    """Native code is not traced, so what went into a flow's binaries counts as run.

    A kernel's own file counts only if a case called that kernel.
    """
    if not run.sources:
        return set()
    built = [
        (name, flow) for name, flow in run.flows.items() if flow.built and flow.state == "runs"
    ]
    areas = {area for name, flow in built for area in (CORE, *folders(name, flow))}
    files = (file for area in areas for file in (run.sources.files or {}).get(area, ()))
    ran = (case for case in run.cases if case.outcome == "passed" or case.stage in EXECUTING)
    called = {None, *(op for case in ran for op in ops_called(case))}
    return {file for file in (*run.sources.compiled, *files) if op_of_file(file) in called}
