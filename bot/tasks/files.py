"""Compares or inspects files that already exist."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from bot.core.advice import advice_on
from bot.core.compare.comparison import compare
from bot.core.errors import InputError
from bot.core.report import INSPECTION_SCHEMA, Comparison, Inspection, NativeInspection
from bot.formats.files import name_of, reading
from bot.formats.kernel_list import parse_kernel_list
from bot.formats.load import exported_files, load_pair, magic_of
from bot.formats.native.reader import is_native, read_binary
from bot.formats.pte.file_cases import WeightsNotFoundError, grouped, is_program, layouts_of
from bot.formats.pte.measuring import Layouts, measure
from bot.formats.pte.parser import PTE_MAGIC
from bot.formats.pte.reader import read_layout
from bot.tasks.surroundings import load_settings, repository_root


def compare_files(base: Path, head: Path, repo: Path) -> Comparison:
    settings = load_settings(repo)
    runs = load_pair(base, head)
    if isinstance(name := settings.runtime.kernels, str) and runs[1].origin == "files":
        with reading(file := repository_root(repo) / name):
            kernels = parse_kernel_list(file.read_bytes(), name)
        runs = replace(runs[0], app_kernels=kernels), replace(runs[1], app_kernels=kernels)
    return compare(*runs, settings)


def inspect_paths(paths: Sequence[Path]) -> list[Inspection | NativeInspection]:
    found = (each for path in dict.fromkeys(paths) for each in _inspect(path))
    return list({tuple(each.files): each for each in found}.values())


def _inspect(path: Path) -> Iterator[Inspection | NativeInspection]:
    with reading(path):
        files = exported_files(path) if path.is_dir() else None
    if files is None:
        yield _native(path) if is_native(path) else inspect_file(path)
    elif not files:
        raise InputError(f"{path} holds no .pte, .bpte, .ptd or native file. Check the path.")
    else:
        try:
            yield from map(_inspection, grouped(path, files).values())
        except WeightsNotFoundError:  # each program can still be shown, with its own warning
            yield from map(inspect_file, filter(is_program, files))
        yield from map(_native, filter(is_native, files))


def _native(path: Path) -> NativeInspection:
    binary = read_binary(path)
    return NativeInspection(INSPECTION_SCHEMA, {name_of(path): binary.file_size}, binary)


def inspect_file(path: Path) -> Inspection:
    magic = magic_of(path) or PTE_MAGIC
    try:
        return _inspection(layouts_of(path, magic))
    except WeightsNotFoundError as error:
        warning = f"External weights are not counted. {error}".encode(errors="replace").decode()
        return _inspection({path: read_layout(path, magic)}, warning)


def _inspection(layouts: Layouts, warning: str = "") -> Inspection:
    if next(iter(layouts.values())).start:
        warning = f"Only the program counts, not the tests bundled with it. {warning}".strip()
    sizes, pte = {name_of(file): layout.size for file, layout in layouts.items()}, measure(layouts)
    return Inspection(INSPECTION_SCHEMA, sizes, pte, warning, tuple(advice_on(pte)))
