"""Which of the functions that the PR changed some case ran."""

from bot.core.compare.native_changes import CORE, folders
from bot.core.report import Coverage
from bot.core.run import Run

WHOLE_FILE = "*"


def coverage_of(base: Run, head: Run) -> Coverage | None:
    if not head.changes:
        return None
    compiled = _compiled_files(base) | _compiled_files(head)
    run, not_run = 0, []
    for file, functions in head.changes.items():
        # A function that the PR deleted can only have run on the base.
        records = [side.ran[file] for side in (base, head) if file in side.ran]
        ran = {"", *(name for record in records for name in record)} if records else set()
        for function in functions:
            if file in compiled or function in ran or WHOLE_FILE in ran:
                run += 1
            else:
                not_run.append(f"{file}::{function}" if function else file)
    return Coverage(run, tuple(not_run))


def _compiled_files(run: Run) -> set[str]:
    """Native code is not traced, so all of it that went into a flow's binaries counts as run."""
    if not run.sources:
        return set()
    built = [
        (name, flow) for name, flow in run.flows.items() if flow.built and flow.state == "runs"
    ]
    areas = {area for name, flow in built for area in (CORE, *folders(name, flow))}
    files = (file for area in areas for file in (run.sources.files or {}).get(area, ()))
    return {*run.sources.compiled, *files}
