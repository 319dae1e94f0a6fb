"""Reads any supported file or folder as a Run. A file is recognized by its content."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from bot.core.binary import Binary
from bot.core.errors import InputError
from bot.core.ids import FILES_FLOW
from bot.core.merge import merge_runs
from bot.core.run import RUN_SCHEMA, Case, Flow, Run, Selection
from bot.formats.files import as_utf8, name_of, read_bounded, reading, refuse_lfs_pointer
from bot.formats.native.reader import is_native, read_binary
from bot.formats.pte.file_cases import cases_from_files, is_data, is_program, layouts_of
from bot.formats.pte.measuring import measure
from bot.formats.pte.parser import BUNDLE_MAGIC, PTD_MAGIC, PTE_MAGIC
from bot.formats.run_file import MAX_RUN_BYTES, decode_run
from bot.formats.upstream.align import align
from bot.formats.upstream.csv_report import find_header
from bot.formats.upstream.reports import JSON_START, check_report_bytes, run_from_reports

MAX_FOLDER_ENTRIES = 200_000
HEAD_BYTES = 2**16
GOLDEN_FOLDER = "golden-artifacts"  # the PTE files that upstream's CI uploads beside a report
SUPPORTED = (
    "Give a Run, a JSON or CSV report of ExecuTorch's suite, a .pte or native file, or a folder."
)

log = logging.getLogger(__name__)

FileKind = Literal["run", "report", "damaged", "other"]


class Marks(msgspec.Struct):
    """The keys that tell JSON files apart. Raw values are not parsed."""

    schema: msgspec.Raw = msgspec.Raw()
    cases: msgspec.Raw = msgspec.Raw()
    tests: msgspec.Raw = msgspec.Raw()


def load_pair(base: Path, head: Path) -> tuple[Run, Run]:
    before, after = load_run(base), load_run(head)
    if (before.origin == "files") != (after.origin == "files"):
        files, results = (base, head) if before.origin == "files" else (head, base)
        raise InputError(
            f"{files} is an exported program and {results} holds test results, so they have no "
            "case in common. Give two of one kind."
        )
    if is_native(base) and is_native(head):
        return replace(
            before, binaries=dict(zip(after.binaries, before.binaries.values(), strict=True))
        ), after
    if base.is_file() and head.is_file() and magic_of(base) and magic_of(head):
        if magic_of(base) != magic_of(head):
            raise InputError("One side is a PTE and the other a PTD file. Give two of one kind.")
        before = replace(before, cases=(replace(before.cases[0], test=after.cases[0].test),))
    return align(before, after)


def load_run(path: Path) -> Run:
    log.debug("reading %s", path)
    with reading(path):
        if path.is_dir():
            return _load_folder(path)
        if is_native(path):
            return _files_run(path, (), {name_of(Path(path.name)): read_binary(path)})
        if magic := magic_of(path):
            pte = measure(layouts_of(path, magic))
            case = Case(name_of(Path(path.name)), 0, FILES_FLOW, "lowered", pte=pte)
            return _files_run(path, (case,), {})
    kind, content = _read(path)
    if kind == "run":
        return decode_run(content, str(path))
    if kind == "report":
        return run_from_reports({name_of(path): content}, name_of(path))
    refuse_lfs_pointer(path, content)
    raise _refusal(path, kind, content)


def magic_of(path: Path) -> bytes | None:
    """The magic bytes that an exported file has or, going by its name, should have."""
    with reading(path):
        if path.is_file():
            with path.open("rb") as file:
                if (found := file.read(8)[4:]) in (PTE_MAGIC, PTD_MAGIC, BUNDLE_MAGIC):
                    return PTE_MAGIC if found == BUNDLE_MAGIC else found
    return PTE_MAGIC if is_program(path) else PTD_MAGIC if is_data(path) else None


def _files_run(path: Path, cases: tuple[Case, ...], binaries: dict[str, Binary]) -> Run:
    flows = {FILES_FLOW: Flow(state="lowered_only")} if cases else {}
    run = Run(RUN_SCHEMA, "files", Selection(tuple(flows)), flows, cases, label=name_of(path))
    return replace(run, binaries=binaries)


def _read(path: Path) -> tuple[FileKind, bytes]:
    """The content of a Run or a report, the fault in damaged JSON, or any other file's start."""
    with reading(path), path.open("rb") as file:
        start = file.read(HEAD_BYTES)
        text = as_utf8(start)
        if not JSON_START.match(text):
            if not find_header(text.decode(errors="replace")):
                return "other", text
            check_report_bytes(os.fstat(file.fileno()).st_size, str(path))
            return "report", read_bounded(file, start, MAX_RUN_BYTES)
        content = as_utf8(read_bounded(file, start, MAX_RUN_BYTES))
    try:
        marks = msgspec.json.decode(content, type=Marks)
    except msgspec.ValidationError:
        return "other", text
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        return "damaged", str(error).encode()
    if marks.schema and marks.cases:
        return "run", content
    return ("report", content) if marks.tests else ("other", text)


def _refusal(path: Path, kind: FileKind, start: bytes) -> InputError:
    if kind == "damaged":
        return InputError(f"{path} is cut off or damaged ({start.decode()}). Fetch it again.")
    if start.startswith(b"PK\x03\x04"):
        return InputError(f"{path} is a zip archive or a workbook. Unzip it, or save it as CSV.")
    if not start.strip():
        return InputError(f"{path} is empty. {SUPPORTED}")
    return InputError(f"{path} is not a file that drpte can compare. {SUPPORTED}")


def _walk(folder: Path) -> Iterator[Path]:
    """Follows links, visiting each folder once. Skips hidden entries and macOS's metadata."""
    pending, seen, entries = [folder], {folder.resolve()}, 0
    while pending:
        for path in sorted(pending.pop().iterdir()):
            if (entries := entries + 1) > MAX_FOLDER_ENTRIES:
                limit = f"{MAX_FOLDER_ENTRIES:,} files"
                raise InputError(f"{folder} has over {limit}. Name a subfolder.")
            if path.name.startswith((".", "__MACOSX")):
                continue
            if not path.is_dir():
                yield path
            elif (real := path.resolve()) not in seen:
                seen.add(real)
                pending.append(path)


def exported_files(folder: Path) -> list[Path]:
    paths = sorted(_walk(folder))
    return [path for path in paths if is_program(path) or is_data(path)] + _native_among(paths)


def _native_among(paths: list[Path]) -> list[Path]:
    """A library's other names are links to it."""
    return [path for path in paths if not path.is_symlink() and is_native(path)]


def _load_folder(folder: Path) -> Run:
    paths = sorted(_walk(folder))
    exported = [path for path in paths if is_program(path) or is_data(path)]
    own = [path for path in exported if GOLDEN_FOLDER not in path.relative_to(folder).parts]
    found: dict[FileKind, dict[str, bytes]] = defaultdict(dict)
    total, native = 0, _native_among(paths)
    for path in paths:
        if path.suffix.lower() not in (".json", ".csv", ".tsv") or path.is_fifo():
            continue
        kind, content = _read(path)
        if kind in ("run", "report"):
            found[kind][name_of(path)] = content
            if (total := total + len(content)) > MAX_RUN_BYTES:
                limit = f"{MAX_RUN_BYTES >> 20} MiB"
                raise InputError(f"{folder} holds over {limit}. Name a subfolder.")
        # Models come with tokenizers and the like. Among results, a bad file is a lost result.
        elif not (own or native):
            refuse_lfs_pointer(path, content)
            if kind == "damaged" or not content or path.name.startswith("test-report"):
                raise _refusal(path, kind, content)
    examples = [next(iter(files)) for files in (*found.values(), own) if files]
    if len(examples) > 1:
        raise InputError(
            f"{folder} mixes kinds of file: {examples[0]} and {examples[1]}. "
            "Keep Runs, upstream's reports and .pte files in separate folders."
        )
    if runs := found.get("run"):
        return merge_runs([decode_run(content, name) for name, content in runs.items()])
    if reports := found.get("report"):
        return run_from_reports(reports, name_of(folder))
    if not (own or native):
        raise InputError(f"{folder} holds no Run, report, .pte or native file. Check the path.")
    binaries = {name_of(path.relative_to(folder)): read_binary(path) for path in native}
    return _files_run(folder, cases_from_files(folder, own, FILES_FLOW), binaries)
