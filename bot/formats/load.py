"""Reads any supported file or folder as a Run. A file is recognized by its content."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from bot.core.binary import Binary, Unread
from bot.core.errors import InputError
from bot.core.ids import FILES_FLOW
from bot.core.merge import merge_runs
from bot.core.run import RUN_SCHEMA, Case, Flow, Run, Selection
from bot.formats.files import (
    as_utf8,
    decode_json,
    name_of,
    read_bounded,
    reading,
    refuse_lfs_pointer,
    start_of,
)
from bot.formats.native.sizing import can_size, size_files, unread, without_versions
from bot.formats.pte.file_cases import is_data, is_exported, is_program, layouts_of, readable_groups
from bot.formats.pte.measuring import Layouts, measure
from bot.formats.pte.parser import BUNDLE_MAGIC, PTD_MAGIC, PTE_MAGIC
from bot.formats.run_file import MAX_RUN_BYTES, decode_run
from bot.formats.upstream.align import align
from bot.formats.upstream.csv_report import find_header
from bot.formats.upstream.reports import JSON_START, check_report_bytes, run_from_reports

MAX_FOLDER_ENTRIES = 200_000
HEAD_BYTES = 2**16
GOLDEN_FOLDER = "golden-artifacts"  # the PTE files that upstream's CI uploads beside a report
NEVER_READ = (".git", ".hg", ".svn", ".jj", ".bzr", "__MACOSX")
SUPPORTED = (
    "Give a Run, a JSON or CSV report of ExecuTorch's suite, a .pte or native file, or a folder."
)

log = logging.getLogger(__name__)

FileKind = Literal["run", "report", "other"]


def load_pair(base: Path, head: Path) -> tuple[Run, Run]:
    """Two single files are compared under the head's name."""
    name = name_of(Path(head.name)) if base.is_file() and head.is_file() else ""
    before, after = load_run(base, name), load_run(head)
    if (before.origin == "files") != (after.origin == "files"):
        files, results = (base, head) if before.origin == "files" else (head, base)
        raise InputError(
            f"{files} is an exported program and {results} holds test results, so they have no "
            "case in common. Give two of one kind."
        )
    if name and before.origin == "files" and magic_of(base) != magic_of(head):
        raise InputError(f"{base} and {head} are different kinds of file. Give two of one kind.")
    return align(before, after)


def load_run(path: Path, name: str = "") -> Run:
    log.debug("reading %s", path)
    name = name or name_of(Path(path.name))
    with reading(path):
        if path.is_dir():
            return _load_folder(path)
        if can_size(path):
            return _files_run(path, {}, *size_files({name: path}))
        if magic := magic_of(path):
            return _files_run(path, {name: layouts_of(path, magic)}, {}, {})
    kind, content = _read(path)
    if kind == "run":
        return decode_run(content, str(path))
    if kind == "report":
        return run_from_reports({name_of(path): content}, name_of(path))
    raise _refusal(path, content)


def magic_of(path: Path) -> bytes | None:
    """The magic bytes that an exported file has or, going by its name, should have."""
    if (found := start_of(path)[4:]) in (PTE_MAGIC, PTD_MAGIC, BUNDLE_MAGIC):
        return PTE_MAGIC if found == BUNDLE_MAGIC else found
    return PTE_MAGIC if is_program(path) else PTD_MAGIC if is_data(path) else None


def _files_run(
    path: Path, programs: dict[str, Layouts], binaries: dict[str, Binary], rest: dict[str, Unread]
) -> Run:
    if not (programs or binaries):
        if fault := next((each.fault for each in rest.values() if each.fault), ""):
            raise InputError(f"Nothing in {path} can be read: {fault}")
        raise InputError(f"{path} holds no Run, report, .pte or native file. Check the path.")
    cases = tuple(Case(n, 0, FILES_FLOW, "lowered", pte=measure(f)) for n, f in programs.items())
    flows = {FILES_FLOW: Flow(state="lowered_only")} if cases else {}
    run = Run(RUN_SCHEMA, "files", Selection(tuple(flows)), flows, cases, label=name_of(path))
    return replace(run, binaries=binaries, unread=rest)


def _read(path: Path) -> tuple[FileKind, bytes]:
    """Returns the content of a Run or a report, or the start of any other file."""
    with reading(path), path.open("rb") as file:
        refuse_lfs_pointer(path, text := as_utf8(start := file.read(HEAD_BYTES)))
        if not JSON_START.match(text):
            if not find_header(text.decode(errors="replace")):
                return "other", text
            check_report_bytes(os.fstat(file.fileno()).st_size, str(path))
            return "report", read_bounded(file, start, MAX_RUN_BYTES)
        content = as_utf8(read_bounded(file, start, MAX_RUN_BYTES))
    if text.lstrip().startswith(b"["):
        return "other", text
    keys = decode_json(content, dict[str, msgspec.Raw], str(path), "a Run", "drpte measure")
    if {"schema", "cases"} <= keys.keys():
        return "run", content
    return ("report", content) if "tests" in keys else ("other", text)


def _refusal(path: Path, start: bytes) -> InputError:
    if start.startswith(b"PK\x03\x04"):
        return InputError(f"{path} is a zip archive or a workbook. Unzip it, or save it as CSV.")
    fault = "is not a file that drpte can compare" if start.strip() else "is empty"
    return InputError(f"{path} {fault}. {SUPPORTED}")


def _walk(folder: Path, *, with_hidden: bool) -> Iterator[Path]:
    """Follows links, visiting each folder once. Skips hidden files and what tools keep."""
    pending, seen, entries = [folder], {folder.resolve()}, 0
    while pending:
        for path in sorted(pending.pop().iterdir()):
            if (entries := entries + 1) > MAX_FOLDER_ENTRIES:
                limit = f"{MAX_FOLDER_ENTRIES:,} files"
                raise InputError(f"{folder} has over {limit}. Name a subfolder.")
            is_hidden = path.name.startswith(".")
            if path.name in NEVER_READ or (is_hidden and not (with_hidden and _may_ship(path))):
                continue
            if not path.is_dir():
                yield path
            elif (real := path.resolve()) not in seen:
                seen.add(real)
                pending.append(path)


def _may_ship(hidden: Path) -> bool:
    """A hidden folder such as .libs may ship, unless it is marked as a venv or a cache."""
    marks = (hidden / "pyvenv.cfg", hidden / "CACHEDIR.TAG")
    return hidden.is_dir() and os.access(hidden, os.R_OK) and not any(map(Path.exists, marks))


def shipped_files(
    folder: Path,
) -> tuple[dict[str, Layouts], dict[Path, InputError], dict[str, Path]]:
    """A folder's programs, its exported files that cannot be read, and all its other files."""
    paths = sorted(_walk(folder, with_hidden=True))
    real = {path.resolve() for path in paths if not path.is_symlink()}
    # A library's other names are links to it.
    others = {
        name_of(path.relative_to(folder)): path
        for path in paths
        if not (is_exported(path) or (path.is_symlink() and Path(os.path.realpath(path)) in real))
    }
    return *readable_groups(folder, paths), others


def _load_folder(folder: Path) -> Run:
    paths = sorted(_walk(folder, with_hidden=False))
    shipped = [path for path in paths if is_exported(path) or can_size(path)]
    own = [path for path in shipped if GOLDEN_FOLDER not in path.relative_to(folder).parts]
    found: dict[FileKind, dict[str, bytes]] = defaultdict(dict)
    total = 0
    for path in paths:
        if path.suffix.lower() not in (".json", ".csv", ".tsv") or path.is_fifo():
            continue
        try:
            kind, content = _read(path)
            if kind == "other" and (not content or path.name.startswith("test-report")):
                raise _refusal(path, content)
            if own and kind != "other":
                load_run(path)  # A file that only looks like results raises an error.
        except InputError:
            # Models come with tokenizers and the like. Among results, a bad file is a lost result.
            if own:
                continue
            raise
        if kind != "other":
            found[kind][name_of(path)] = content
            if (total := total + len(content)) > MAX_RUN_BYTES:
                limit = f"{MAX_RUN_BYTES >> 20} MiB"
                raise InputError(f"{folder} holds over {limit}. Name a subfolder.")
    examples = [next(iter(files)) for files in (*found.values(), own) if files]
    if len(examples) > 1:
        raise InputError(
            f"{folder} mixes kinds of file: {examples[0]} and {examples[1]}. "
            "Keep Runs, upstream's reports and the files that ship in separate folders."
        )
    if runs := found.get("run"):
        return merge_runs([decode_run(content, name) for name, content in runs.items()])
    if reports := found.get("report"):
        return run_from_reports(reports, name_of(folder))
    programs, faults, others = shipped_files(folder)
    binaries, rest = size_files(without_versions(others))
    rest = {name_of(p.relative_to(folder)): unread(p, why) for p, why in faults.items()} | rest
    return _files_run(folder, programs, binaries, rest)
