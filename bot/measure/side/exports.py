"""Runs a team's own export command, and finds the files that it writes."""

import contextlib
import logging
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.ids import EXPORT_COMMAND, EXPORT_FLOW
from bot.core.run import Case, Companion, Flow, Run
from bot.core.usage import with_commands
from bot.diff.native import application_files
from bot.formats.files import name_of
from bot.formats.pte.file_cases import grouped, is_exported, is_program
from bot.formats.pte.layout import Span
from bot.formats.pte.measuring import SHORT_DIGEST, span_digests
from bot.formats.tokenizers import read_tokenizer
from bot.measure.env.install import PROBE_FOLDER
from bot.measure.side.diagnoses import (
    Diagnoses,
    fatal_stack,
    last_traceback,
    root_message,
    short_error,
)
from bot.measure.side.evaluation import with_metrics
from bot.measure.side.export_cache import ExportCache
from bot.measure.side.playback import Playback
from bot.measure.side.probe_config import probe_config
from bot.measure.side.shipped import shipped_cases
from bot.measure.side.workspace import Workspace
from bot.probe.protocol import encode
from bot.system.file_access import files_read
from bot.system.processes import run_to_end

logger = logging.getLogger(__name__)

SITE_FOLDER, RECORDS = "export-site", "records"
NO_PROGRAM = "it wrote no .pte file inside the checkout"
REUSED = (
    "The base was not exported again: all that its `export` read is as it was in an earlier run."
)


def with_export(run: Run, playback: Playback) -> Run:
    """`run` is the side's empty Run."""
    workspace = playback.workspace
    workspace.prepare()
    # The exported files are not known in advance, so the first shard takes them all.
    if workspace.setup.tuning.shard == 1:
        run = _exported(run, playback)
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
        usage=with_commands(run.usage, modules),
        gaps=run.gaps + workspace.wrong_tree(run, strays),
    )


def _exported(run: Run, playback: Playback) -> Run:
    workspace, task = playback.workspace, f"{playback.workspace.role}: export"
    setup, tree, site = workspace.setup, workspace.tree, workspace.folder / SITE_FOLDER
    workspace.host.progress(task, 0, None)
    (site / RECORDS).mkdir(parents=True)
    (site / workspace.probe.name).symlink_to(workspace.probe)
    (site / "config.json").write_bytes(encode(probe_config(workspace)))
    shutil.copyfile(PROBE_FOLDER / "watch/export_site.py", site / "sitecustomize.py")
    environ, failure, output = workspace.environ(site, *workspace.import_roots()), "", ""
    with files_read(tree, application_files(workspace.target.commit)) as compiled:
        before = _change_times(tree, site)
        cache = ExportCache(workspace, run, (file for file in before if file.is_relative_to(tree)))
        if (stored := cache.restore(site)) is None:
            command = cache.watching(["sh", "-ec", setup.selection.export])
            log = workspace.log("export")
            failure, output = run_to_end(command, tree, environ, log, setup.timeout)
        after = _change_times(tree, site)
    changed = [file for file, time in after.items() if before.get(file) != time]
    written = [file for file in changed if file.is_relative_to(tree)]
    logger.debug("The export wrote %d files. %s", len(written), failure)
    run = replace(run, usage=with_commands(run.usage, compiled.union(stored or ())))
    traceback = (fatal_stack(output) or last_traceback(output)) if failure else ""
    try:
        if failure or not any(map(is_program, written)):
            raise InputError(_why(failure, traceback, output) if failure else NO_PROGRAM)
        cases = shipped_cases(grouped(tree, written), site / RECORDS, playback)
    except InputError as error:
        if workspace.terminal:
            _open_shell(workspace, environ)
        diagnosis = Diagnoses(workspace).of("collect", traceback, output)
        words = short_error(workspace.shareable(str(error)))
        failed = Case(EXPORT_COMMAND, 0, "", "failed", "collect", words, diagnosis=diagnosis)
        return replace(run, cases=(failed,))
    finally:
        workspace.host.progress(task, 1, 1)
    # Putting files back cannot repeat a deletion.
    if stored is None and before.keys() <= after.keys():
        cache.keep(changed, compiled)
    notes = run.notes if stored is None else (*run.notes, REUSED)
    run = replace(run, cases=cases, companions=dict(_companions(written, playback)), notes=notes)
    return with_metrics(run, workspace, environ) if setup.evaluate else run


def _companions(written: list[Path], playback: Playback) -> Iterator[tuple[str, Companion]]:
    """The other files that were written into a model's folder, and any tokenizer that is there."""
    workspace = playback.workspace
    kit = next(iter(workspace.kits.values()), None)
    for folder in sorted({file.parent for file in written if is_program(file)}):
        for file in sorted(folder.iterdir()):
            if file.name.startswith(".") or is_exported(file) or not file.is_file():
                continue
            if (tokenizer := read_tokenizer(file)) or file in written:
                whole = Span(0, file.stat().st_size)
                digest = span_digests(file, 0, [whole])[whole][:SHORT_DIGEST]
                name = workspace.redact(name_of(file.relative_to(workspace.tree)))
                companion = Companion(whole.size, digest, *tokenizer or ())
                if tokenizer and kit:
                    answer = playback.ask("split", kit, str(file))
                    companion = replace(
                        companion, **{"splitting": ""} if "error" in answer else answer
                    )
                yield name, companion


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


def _change_times(*folders: Path) -> dict[Path, int]:
    found = (
        Path(root, name) for each in folders for root, _, names in os.walk(each) for name in names
    )
    return {file: file.stat().st_ctime_ns for file in sorted(found) if file.is_file()}
