"""Runs a team's own export command, and finds the files that it writes."""

import contextlib
import logging
import shutil
import subprocess
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.ids import EXPORT_COMMAND, EXPORT_FLOW
from bot.core.run import Case, Flow, Run
from bot.core.usage import with_commands
from bot.diff.native import application_files
from bot.formats.pte.file_cases import grouped, is_data, is_program
from bot.measure.env.install import PROBE_FOLDER
from bot.measure.side.diagnoses import (
    Diagnoses,
    fatal_stack,
    last_traceback,
    root_message,
    short_error,
)
from bot.measure.side.playback import Playback
from bot.measure.side.probe_config import probe_config
from bot.measure.side.shipped import shipped_cases
from bot.measure.side.workspace import Workspace
from bot.probe.protocol import encode
from bot.system.file_access import files_read
from bot.system.processes import run_to_end

logger = logging.getLogger(__name__)

SITE_FOLDER, RECORDS = "export-site", "records"


def with_export(run: Run, playback: Playback) -> Run:
    """`run` is the side's empty Run."""
    workspace, task = playback.workspace, f"{playback.workspace.role}: export"
    workspace.host.progress(task, 0, None)
    workspace.prepare()
    with files_read(workspace.tree, application_files(workspace.target.commit)) as compiled:
        # The exported files are not known in advance, so the first shard takes them all.
        cases = _export_cases(playback) if workspace.setup.tuning.shard == 1 else ()
    workspace.host.progress(task, 1, 1)
    imported = _imported(workspace)
    modules = filter(None, (workspace.in_repository(str(file)) for _, file in imported))
    strays = [
        f"{name} from {file}"
        for name, file in imported
        if name.partition(".")[0] in workspace.own_modules
        and not file.is_relative_to(workspace.folder)
    ]
    return replace(
        run,
        flows={EXPORT_FLOW: Flow(EXPORT_FLOW, built=workspace.target.built)},
        cases=cases,
        usage=with_commands(run.usage, [*compiled, *modules]),
        gaps=run.gaps + workspace.wrong_tree(run, strays),
    )


def _export_cases(playback: Playback) -> tuple[Case, ...]:
    workspace = playback.workspace
    setup, tree = workspace.setup, workspace.tree
    site = workspace.folder / SITE_FOLDER
    (site / RECORDS).mkdir(parents=True)
    (site / workspace.probe.name).symlink_to(workspace.probe)
    (site / "config.json").write_bytes(encode(probe_config(workspace)))
    shutil.copyfile(PROBE_FOLDER / "watch/export_site.py", site / "sitecustomize.py")
    environ = workspace.environ(site, *workspace.import_roots())
    before = _export_times(tree)
    command = ["sh", "-ec", setup.selection.export]
    failure, output = run_to_end(command, tree, environ, workspace.log("export"), setup.timeout)
    written = [file for file, time in _export_times(tree).items() if before.get(file) != time]
    logger.debug("The export wrote %d files. %s", len(written), failure)
    traceback = ""
    if failure:
        traceback = fatal_stack(output) or last_traceback(output)
        error = _why(failure, traceback, output)
    elif not any(map(is_program, written)):
        error = "it wrote no .pte file inside the checkout"
    else:
        try:
            return shipped_cases(grouped(tree, written), site / RECORDS, playback)
        except InputError as unreadable:
            error = str(unreadable)
    if workspace.terminal:
        _open_shell(workspace, environ)
    diagnosis = Diagnoses(workspace).of("collect", traceback, output)
    error = short_error(workspace.shareable(error))
    return (Case(EXPORT_COMMAND, 0, "", "failed", "collect", error, diagnosis=diagnosis),)


def _imported(workspace: Workspace) -> set[tuple[str, Path]]:
    """The name and file of each module that the command's Python processes imported."""
    listing = workspace.folder / SITE_FOLDER / "modules.jsonl"
    found: set[tuple[str, Path]] = set()
    for line in listing.read_bytes().splitlines() if listing.exists() else ():
        with contextlib.suppress(msgspec.DecodeError):  # its process was killed while writing
            modules = msgspec.json.decode(line, type=dict[str, str])
            found.update((name, workspace.tree / file) for name, file in modules.items())
    return found


def _why(failure: str, traceback: str, output: str) -> str:
    if failure.startswith("no result"):
        return failure
    if fatal_stack(output):
        return f"the process crashed ({failure})"
    if traceback:
        return root_message(traceback)
    # Under `set -x` the shell prints each command after a plus sign.
    said = [line for line in output.splitlines() if line.strip() and not line.startswith("+")]
    return f"{failure}: {said[-1]}" if said else failure


def _open_shell(workspace: Workspace, environ: dict[str, str]) -> None:
    """An export is any command, so there is no Python frame to stop in."""
    with Path(workspace.terminal).open("w", buffering=1) as tty:
        print("\nThe export failed. This shell is in its checkout; `exit` goes on.", file=tty)
        subprocess.run(["sh", "-i"], cwd=workspace.tree, env=environ, stdout=tty, stderr=tty)


def _export_times(tree: Path) -> dict[Path, int]:
    named = (file for file in tree.rglob("*") if is_program(file) or is_data(file))
    return {file: file.stat().st_ctime_ns for file in sorted(named) if file.is_file()}
