"""Sizes a set of files and the libraries in its app packages. One bad file stops no other."""

import io
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from bot.core.binary import Binary, Unread
from bot.core.digests import digest
from bot.core.errors import InputError
from bot.formats.files import reading
from bot.formats.native.containers import THIN_ARCHIVE, damaged
from bot.formats.native.reader import NATIVE_START, is_native, measure_binary, read_binary

PACKAGE = re.compile(r"\.(aab|aar|apks?|ipa|jar|whl|xcframework\.zip)$", re.IGNORECASE)
VERSION = re.compile(
    rf"(?<=\.so)(\.\d+)+$|(\.\d+)+(?=\.dylib$)|[-_]v?\d+(\.\d+)+(?=[^/]*{PACKAGE.pattern})"
)
# A zip file of a few KiB can unpack without end.
MOST_UNPACKED_BYTES, MOST_DEPTH = 2 * 2**30, 3
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError)

Sizes = Iterator[tuple[str, Binary | Unread]]


def can_size(path: Path) -> bool:
    return os.access(path, os.R_OK) and (bool(PACKAGE.search(path.name)) or is_native(path))


def without_versions(files: Mapping[str, Path]) -> dict[str, Path]:
    """A library keeps its name when its version moves, unless two versions ship side by side."""
    plain = {name: VERSION.sub("", name) for name in files}
    uses = Counter(plain.values())
    return {plain[name] if uses[plain[name]] == 1 else name: file for name, file in files.items()}


def size_files(files: Mapping[str, Path]) -> tuple[dict[str, Binary], dict[str, Unread]]:
    """A package's library is named as if the package were a folder."""
    found = dict(each for name, file in sorted(files.items()) for each in _sizes(name, file))
    return (
        {name: each for name, each in found.items() if isinstance(each, Binary)},
        {name: each for name, each in found.items() if isinstance(each, Unread)},
    )


def unread(path: Path, fault: object = "") -> Unread:
    words = str(fault).replace(f"{path.parent}/", "").encode(errors="replace").decode()
    return Unread(path.stat().st_size if path.is_file() else 0, words)


def _sizes(name: str, path: Path) -> Sizes:
    try:
        if is_native(path):
            yield name, read_binary(path)
        elif PACKAGE.search(path.name) and path.is_file():
            with reading(path), path.open("rb") as file:
                yield from dict(_Unpacker().sizes(name, file, path.stat().st_size)).items()
        else:
            yield name, unread(path)
    except InputError as error:
        yield name, unread(path, error)


class _Unpacker:
    """Opens one package and those inside it, which share its limit."""

    def __init__(self) -> None:
        self._room = MOST_UNPACKED_BYTES

    def sizes(self, name: str, file: BinaryIO, size: int, depth: int = 1) -> Sizes:
        """The package itself stands for its other files, as they are when unpacked."""
        others: Counter[str] = Counter()
        try:
            with zipfile.ZipFile(file) as package:
                for entry in (entries := package.infolist()):
                    # Python unpacks the other methods with no limit.
                    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                        raise InputError(f"{name} is not compressed with Deflate. Zip it again.")
                    with package.open(entry) as member:
                        start = member.read(8)
                        if NATIVE_START.match(start) or PACKAGE.search(entry.filename):
                            self._spend(name, entry.file_size)
                            content = start + member.read(entry.file_size)
                            yield from self._member(f"{name}/{entry.filename}", content, depth)
                        else:
                            others[entry.filename] += entry.file_size
        except ZIP_ERRORS:
            raise damaged(name) from None
        if (total := others.total()) > 2**50:
            raise damaged(name)
        checksum = digest(f"{entry.filename} {entry.CRC}" for entry in entries)
        yield name, Binary(total, checksum, {"(other files)": total}, dict(+others), size)

    def _spend(self, name: str, size: int) -> None:
        self._room -= size
        if self._room < 0:
            limit = f"{MOST_UNPACKED_BYTES >> 30} GiB"
            raise InputError(f"{name} unpacks to over {limit} of libraries. Unzip it yourself.")

    def _member(self, name: str, content: bytes, depth: int) -> Sizes:
        try:
            if content.startswith(THIN_ARCHIVE):
                raise InputError(f"{name} is a thin archive, without its members. Pack a full one.")
            if NATIVE_START.match(content):
                yield name, measure_binary(content, Path(name))
            elif depth < MOST_DEPTH:
                yield from dict(
                    self.sizes(name, io.BytesIO(content), len(content), depth + 1)
                ).items()
            else:
                raise InputError(f"{name} is nested over {MOST_DEPTH} packages deep. Unzip it.")
        except InputError as error:
            yield name, Unread(len(content), str(error))
