"""Opens a .pte, .bpte or .ptd file, and says why if it cannot."""

import mmap
import re
import stat
from pathlib import Path

from bot.core.errors import InputError
from bot.formats.files import reading, refuse_lfs_pointer
from bot.formats.pte import parser
from bot.formats.pte.flatbuffer import DamageError
from bot.formats.pte.layout import FileLayout
from bot.formats.pte.parser import BUNDLE_MAGIC, PTD_MAGIC, PTE_MAGIC

START_BYTES = 256
FORMATS = {
    PTE_MAGIC: ("PTE", {PTE_MAGIC: parser.program_layout, BUNDLE_MAGIC: parser.bundle_layout}),
    PTD_MAGIC: ("PTD", {PTD_MAGIC: parser.data_layout}),
}


def read_layout(path: Path, magic: bytes) -> FileLayout:
    kind, parsers = FORMATS[magic]
    with reading(path):
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path} is not a regular file. Name a {kind} file on disk.")
        with path.open("rb") as file:
            start = file.read(START_BYTES)
            if not (parse := parsers.get(start[4:8])):
                refuse_lfs_pointer(path, start)
                raise InputError(f"{path} {_why_unreadable(start[4:8], magic)}")
            try:
                with (
                    mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
                    memoryview(mapped) as content,
                ):
                    layout = parse(content)
                layout.parts()
            except DamageError as error:
                message = f"{path} is cut off or damaged: {error}. Copy or export it again."
                raise InputError(message) from None
    return layout


def _why_unreadable(found: bytes, magic: bytes) -> str:
    kind, parsers = FORMATS[magic]
    for known in parsers:
        if re.fullmatch(known[:2] + rb"\d\d", found):
            return (
                f"is a {kind} of format {found.decode()}, and this drpte reads {known.decode()}. "
                "Upgrade drpte, or export the model again."
            )
    return f"is not a {kind} file: it lacks the mark {magic.decode()}. Export it again."
