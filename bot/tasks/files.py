"""Compares or inspects files that already exist."""

from collections.abc import Iterator, Sequence
from itertools import starmap
from pathlib import Path

from msgspec.structs import replace

from bot.core.advice import advice_on
from bot.core.binary import Unread
from bot.core.compare.comparison import compare
from bot.core.errors import InputError
from bot.core.report import INSPECTION_SCHEMA, Comparison, Inspection, NativeInspection
from bot.formats.files import name_of, reading
from bot.formats.kernel_list import parse_kernel_list
from bot.formats.load import load_pair, magic_of, shipped_files
from bot.formats.native.sizing import can_size, size_files, unread
from bot.formats.pte.file_cases import WeightsNotFoundError, layouts_of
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
    found = [each for path in dict.fromkeys(paths) for each in _inspect(path)]
    if all(isinstance(each, NativeInspection) and not each.binary for each in found):
        raise InputError(f"Nothing in {paths[0]} can be read: {found[0].warning}")
    return list({tuple(each.files): each for each in found}.values())


def _inspect(path: Path) -> Iterator[Inspection | NativeInspection]:
    """In a folder, a file that cannot be read is shown with the reason."""
    if not path.is_dir():
        yield from _native({name_of(path): path}) if can_size(path) else [inspect_file(path)]
        return
    with reading(path):
        programs, faults, others = shipped_files(path)
    native = {name_of(file): file for file in others.values() if can_size(file)}
    if not (programs or faults or native):
        raise InputError(f"{path} holds no .pte, .bpte, .ptd or native file. Check the path.")
    yield from map(_inspection, programs.values())
    for file in faults:
        try:
            yield inspect_file(file)  # which shows a program that lacks its weights
        except InputError as error:
            yield _unread(name_of(file), unread(file, error))
    yield from _native(native)


def _native(files: dict[str, Path]) -> Iterator[NativeInspection]:
    binaries, rest = size_files(files)
    for name, binary in binaries.items():
        yield NativeInspection(INSPECTION_SCHEMA, {name: binary.file_size}, binary)
    yield from starmap(_unread, rest.items())


def _unread(name: str, file: Unread) -> NativeInspection:
    return NativeInspection(INSPECTION_SCHEMA, {name: file.size}, None, file.fault)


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
