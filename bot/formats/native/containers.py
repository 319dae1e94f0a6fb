"""Finds the object files in a static library, thin or not, and in a universal Mach-O file."""

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from bot.core.errors import InputError
from bot.formats.files import reading

ARCHIVE, THIN_ARCHIVE = b"!<arch>\n", b"!<thin>\n"
# A Java class starts as a universal file does, and then has a version of 45 or more.
UNIVERSAL = re.compile(rb"\xca\xfe\xba[\xbe\xbf]\0\0\0[\x01-\x1f]")
CPUS = {7: "x86", 12: "arm", 0x1000007: "x86_64", 0x100000C: "arm64", 0x200000C: "arm64_32"}
HEADER_BYTES = 60
NAME_TABLE = b"//"
MOST_BYTES = 4 * 2**30
MOST_DEPTH = 6


def damaged(name: object) -> InputError:
    return InputError(f"{name} is cut off or damaged. Build or copy it again.")


def unsupported(name: object) -> InputError:
    return InputError(f"{name} is in a format that drpte does not read.")


def content_of(path: Path) -> bytes:
    with reading(path):
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is over {MOST_BYTES >> 30} GiB. Strip its debug information.")
        if not path.is_file():
            raise InputError(f"{path} is not a regular file. Name a file on disk.")
        return path.read_bytes()


def objects(content: bytes, path: Path, depth: int) -> Iterator[tuple[str, bytes]]:
    """Yields each object file, after the name of its CPU if the file has several."""
    if depth > MOST_DEPTH:
        raise InputError(f"{path} nests archives over {MOST_DEPTH} deep. Unpack it.")
    if UNIVERSAL.match(content):
        parts = _slices(content, path)
    elif content.startswith((ARCHIVE, THIN_ARCHIVE)):
        parts = (("", member) for member in _members(content, path, may_be_thin=not depth))
    else:
        yield "", content
        return
    for cpu, part in parts:
        yield from ((cpu or inner, each) for inner, each in objects(part, path, depth + 1))


def _slices(content: bytes, path: Path) -> Iterator[tuple[str, bytes]]:
    entry, count = struct.Struct(">I4xII4x" if content[3] == 0xBE else ">I4xQQ8x"), content[7]
    if (end := 8 + count * entry.size) > len(content):
        raise damaged(path)
    for cpu, start, size in sorted(entry.iter_unpack(content[8:end]), key=lambda each: each[1]):
        if start < end or (end := start + size) > len(content):
            raise damaged(path)
        yield f"{CPUS.get(cpu, cpu)} " if count > 1 else "", content[start:end]


def _members(archive: bytes, path: Path, may_be_thin: bool) -> Iterator[bytes]:
    """Reads GNU's form and BSD's. A thin archive holds only the paths of its members."""
    is_thin, position = archive.startswith(THIN_ARCHIVE), len(ARCHIVE)
    names, linked, indexed = b"", set(), []
    if is_thin and not may_be_thin:
        raise InputError(f"{path} packs a thin archive without its members. Pack a full one.")
    while header := archive[position : position + HEADER_BYTES]:
        name, size = header[:16].strip(), header[48:58].strip()
        if not (size.isdigit() and header.endswith(b"`\n")):
            raise damaged(path)
        position += HEADER_BYTES
        if is_thin and (offset := re.match(rb"/(\d+)", name)):
            linked.add(os.fsdecode(names[int(offset[1]) :].partition(b"/\n")[0]).strip("\0"))
            continue
        content = archive[position : position + int(size)]
        if len(content) < int(size):
            raise damaged(path)
        position += len(content) + len(content) % 2
        if name.startswith(b"#1/") and name[3:].isdigit():  # BSD puts a long name in the content.
            name, content = content[: int(name[3:])], content[int(name[3:]) :]
        if name == NAME_TABLE:
            names = content
        elif (last := _last_indexed(name, content)) is None:
            yield content
        else:
            indexed.append(last)
    # Only the index shows a cut between two members. Windows adds a second one, of another form.
    if (indexed and indexed[0] >= len(archive)) or any("\0" in each for each in linked):
        raise damaged(path)
    yield from (content_of(path.resolve().parent / each) for each in sorted(linked))


def _last_indexed(name: bytes, index: bytes) -> int | None:
    """The place of the last member that a symbol index names, or None if this is no index."""
    width = 8 if b"64" in name else 4
    if name in (b"/", b"/SYM64/"):  # GNU's holds a count, and then each symbol's place.
        end = width + width * int.from_bytes(index[:width], "big")
        places = range(width, min(end, len(index)), width)
        return max((int.from_bytes(index[at : at + width], "big") for at in places), default=0)
    if name.startswith(b"__.SYMDEF"):  # BSD's holds a size, and then pairs of a name and a place.
        end = width + int.from_bytes(index[:width], "little")
        places = range(2 * width, min(end, len(index)), 2 * width)
        return max((int.from_bytes(index[at : at + width], "little") for at in places), default=0)
    return None
