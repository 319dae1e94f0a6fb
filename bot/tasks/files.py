"""Compares or inspects files that already exist."""

from pathlib import Path

from bot.core.compare.comparison import compare
from bot.core.report import INSPECTION_SCHEMA, Comparison, Inspection
from bot.formats.files import name_of
from bot.formats.load import load_pair, magic_of
from bot.formats.pte.file_cases import WeightsNotFoundError, layouts_of
from bot.formats.pte.parser import PTE_MAGIC
from bot.formats.pte.reader import measure, read_layout
from bot.tasks.surroundings import load_settings


def compare_files(base: Path, head: Path, repo: Path) -> Comparison:
    settings = load_settings(repo)
    return compare(*load_pair(base, head), settings)


def inspect_file(path: Path) -> Inspection:
    magic, warning = magic_of(path) or PTE_MAGIC, ""
    try:
        layouts = layouts_of(path, magic)
    except WeightsNotFoundError as error:
        layouts = {path: read_layout(path, magic)}
        warning = f"External weights are not counted. {error}".encode(errors="replace").decode()
    if layouts[path].start:
        warning = f"Only the program counts, not the tests bundled with it. {warning}".strip()
    sizes = {name_of(file): layout.size for file, layout in layouts.items()}
    return Inspection(INSPECTION_SCHEMA, sizes, measure(layouts), warning)
