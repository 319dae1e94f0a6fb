"""Runs a team's own export command, and makes a case of each file that it writes."""

from pathlib import Path

from bot.core.errors import InputError
from bot.core.run import Case
from bot.core.scope import EXPORT_COMMAND, EXPORT_FLOW
from bot.formats.pte_files import cases_from_files, is_data, is_program
from bot.measure.journal import shorten
from bot.measure.processes import run_logged
from bot.measure.workspace import Workspace


def export_cases(workspace: Workspace) -> tuple[Case, ...]:
    workspace.prepare()
    options = workspace.options
    tree = workspace.tree
    before = _programs(tree)
    error = run_logged(
        ["sh", "-ec", options.selection.export],
        tree,
        workspace.environ(*workspace.import_roots()),
        workspace.folder / "export.log",
        options.settings.timeout,
    )
    written = [file for file, time in _programs(tree).items() if before.get(file) != time]
    if not error and not any(map(is_program, written)):
        error = "it wrote no .pte file inside the checkout"
    if not error:
        try:
            return cases_from_files(tree, written, EXPORT_FLOW)
        except InputError as unreadable:
            error = str(unreadable)
    error = shorten(workspace.without_local_paths(error))
    return (Case(EXPORT_COMMAND, 0, "", "failed", "collect", error),)


def _programs(tree: Path) -> dict[Path, int]:
    named = (file for file in tree.rglob("*") if is_program(file) or is_data(file))
    files = sorted(file for file in named if file.is_file())
    return {file: file.stat().st_ctime_ns for file in files}
