"""Reads the objects in a static library, in GNU's form or in BSD's."""

from collections.abc import Iterator
from pathlib import Path

from bot.core.errors import InputError

ARCHIVE = b"!<arch>\n"
HEADER_BYTES = 60
INDEXES = (b"/", b"//", b"/SYM64/")


def members(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(len(ARCHIVE))
        while header := file.read(HEADER_BYTES):
            name, size = header[:16].strip(), header[48:58].strip()
            if not size.isdigit() or int(size) > path.stat().st_size - file.tell():
                raise InputError(f"{path} is cut off or damaged. Build or copy it again.")
            content = file.read(int(size))
            file.read(int(size) % 2)
            if name.startswith(b"#1/") and name[3:].isdigit():  # the real name comes first
                name, content = content[: int(name[3:])], content[int(name[3:]) :]
            if name not in INDEXES and not name.startswith(b"__.SYMDEF"):
                yield content
