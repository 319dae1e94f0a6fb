"""Sizes a set of files and the libraries in its app packages. One bad file stops no other."""

import hashlib
import io
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from bot.core.binary import Binary, Unread
from bot.core.errors import InputError
from bot.formats.files import LFS_POINTER, refuse_lfs_pointer, start_of
from bot.formats.native.containers import content_of, damaged, unsupported
from bot.formats.native.reader import MOST_BYTES, NATIVE_START, measure_binary
from bot.formats.pte.layout import Span
from bot.formats.pte.measuring import span_digests

PACKAGE = re.compile(r"\.(aab|aar|apks?|ipa|jar|whl|xcframework\.zip)$", re.IGNORECASE)
VERSION = re.compile(
    rf"(?<=\.so)(\.\d+)+$|(\.\d+)+(?=\.dylib$)|[-_]v?\d+(\.\d+)+(?=[^/]*{PACKAGE.pattern})"
)
MODEL = re.compile(r"\.(b?pte|ptd|onnx|tflite|gguf)$", re.IGNORECASE)
# These names and first bytes mark code or a model, or an archive that may hold some.
CODE = re.compile(
    r"\.(so(\.\d+)*|dylib|dll|lib|a|o|exe|pyd|elf|hex|wasm|dex|metallib|zip|tgz|tar(\.\w+)?)$",
    re.IGNORECASE,
)
CODE_START = re.compile(rb"MZ.[\0\1]|\0asm|.{4}(ET|FT|BP)\d\d", re.DOTALL)
# A zip file of a few KiB can unpack without end.
MOST_UNPACKED_BYTES, MOST_DEPTH = 2 * 2**30, 3
OTHERS = "(other files)"
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError)

Sizes = dict[str, Binary | Unread]


def can_size(path: Path) -> bool:
    return os.access(path, os.R_OK) and _is_sizable(path.name, start_of(path))


def _is_sizable(name: str, start: bytes) -> bool:
    return bool(NATIVE_START.match(start) or PACKAGE.search(name))


def without_versions(files: Mapping[str, Path]) -> dict[str, Path]:
    """A library keeps its name when its version moves, unless two versions ship side by side."""
    plain = {name: VERSION.sub("", name) for name in files}
    uses = Counter(plain.values())
    return {plain[name] if uses[plain[name]] == 1 else name: file for name, file in files.items()}


def size_files(files: Mapping[str, Path]) -> tuple[dict[str, Binary], dict[str, Unread]]:
    """A package's library is named as if the package were a folder."""
    found: Sizes = {}
    for name, path in sorted(files.items()):
        try:
            start = start_of(path, len(LFS_POINTER))
            ships = CODE.search(name) or MODEL.search(name) or CODE_START.match(start)
            if ships or PACKAGE.search(name):
                refuse_lfs_pointer(path, start)
            if _is_sizable(path.name, start):
                found |= _Unpacker().sizes(name, content_of(path), path, 0)
            else:
                found[name] = unread(path, unsupported(path) if ships else "")
        except InputError as error:
            found[name] = unread(path, error)
    return (
        {name: each for name, each in found.items() if isinstance(each, Binary)},
        {name: each for name, each in found.items() if isinstance(each, Unread)},
    )


def unread(path: Path, fault: object = "") -> Unread:
    words = str(fault).replace(f"{path.parent}/", "").encode(errors="replace").decode()
    size = path.stat().st_size if path.is_file() else 0
    can_open = path.is_file() and os.access(path, os.R_OK)
    digest = span_digests(path, 0, [whole := Span(0, size)])[whole] if can_open else ""
    return Unread(size, words, digest)


class _Unpacker:
    """Sizes one file and the packages inside it, which share its limit."""

    def __init__(self) -> None:
        self._room = MOST_UNPACKED_BYTES

    def sizes(self, name: str, content: bytes, path: Path, depth: int) -> Sizes:
        """A package's own entry stands for its other members, as they are when unpacked."""
        if NATIVE_START.match(content):
            return {name: measure_binary(content, path, depth)}
        if depth >= MOST_DEPTH:
            raise InputError(f"{path} is nested over {MOST_DEPTH} packages deep. Unzip it.")
        found: Sizes = {}
        others: Counter[str] = Counter()
        for entry, inside in self._members(content, path):
            member, size = entry.filename, entry.file_size
            inner, checksum = f"{name}/{member}", f"{size}:{entry.CRC}"
            try:
                if inside is not None:
                    found |= self.sizes(inner, inside, Path(member), depth + 1)
                elif MODEL.search(member) and size <= MOST_BYTES:
                    found[inner] = Binary(size, checksum, {"(model)": size}, {}, size)
                else:
                    others[member] += size
            except InputError as error:
                found[inner] = Unread(size, str(error), checksum)
        if (total := others.total()) > MOST_BYTES:
            raise damaged(path)
        digest = hashlib.sha256(content).hexdigest()
        return {name: Binary(total, digest, {OTHERS: total}, dict(+others), len(content))} | found

    def _members(
        self, content: bytes, path: Path
    ) -> Iterator[tuple[zipfile.ZipInfo, bytes | None]]:
        """Yields each member, and unpacks only libraries and packages."""
        try:
            package = zipfile.ZipFile(io.BytesIO(content))
            for entry in package.infolist():
                # Python unpacks the other methods with no limit.
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InputError(f"{path} is not compressed with Deflate. Zip it again.")
                member, size, inside = package.open(entry), entry.file_size, None
                if _is_sizable(entry.filename, start := member.read(8)):
                    self._room -= size
                    if self._room < 0:
                        limit = f"{MOST_UNPACKED_BYTES >> 30} GiB"
                        raise InputError(f"{path} unpacks to over {limit} of libraries. Unzip it.")
                    inside = start + member.read(size)
                yield entry, inside
        except ZIP_ERRORS:
            raise damaged(path) from None
