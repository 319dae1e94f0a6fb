"""What a suite used of its commit, by repository path."""

from collections import defaultdict

from bot.core.merge import merged_functions
from bot.core.run import Reads
from bot.measure.env.overlay import SCHEMA_COPIES
from bot.measure.suite.process import SuiteProcess
from bot.measure.suite.workspace import Workspace


def reads_of(process: SuiteProcess, workspace: Workspace) -> Reads | None:
    collection = process.collection
    # Another program, and a process that died, leave no record of what they read.
    ran_programs = any(each.programs for each in process.touched)
    if ran_programs or collection.error or not workspace.target.commit:
        return None
    opened = {path for each in process.touched for path in each.paths}
    listed = {path for each in process.touched for path in each.listed}
    locate, layout = workspace.in_repository, workspace.target.layout
    paths = {path for path in map(locate, opened) if path is not None}
    if layout:
        paths |= {layout.root + source for source in SCHEMA_COPIES.values()}
    return Reads(
        paths=tuple(sorted(path for path in paths if "__pycache__" not in path)),
        listed=tuple(sorted({p for p in map(locate, listed) if p is not None})),
        tests={path: name for file, name in collection.files.items() if (path := locate(file))},
    )


def functions_run(process: SuiteProcess, workspace: Workspace) -> dict[str, tuple[str, ...]]:
    """A table or a schema that was read counts like a module that was imported."""
    ran: dict[str, list[str]] = defaultdict(list)
    for touched in process.touched:
        for entry in touched.functions:
            file, _, function = entry.rpartition(":")
            ran[str(workspace.folder / file)].append(function)
        ran |= {file: [""] for file in touched.paths if file.endswith((".yaml", ".fbs"))}
    located = {workspace.in_repository(file): names for file, names in ran.items()}
    return merged_functions([{file: names for file, names in located.items() if file}])
