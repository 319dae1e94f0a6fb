"""Reads files with errors that a user can cure, and writes them whole or not at all."""

import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import BinaryIO, TypeVar

import msgspec

from bot.core.errors import InputError

LFS_POINTER = b"version https://git-lfs."

T = TypeVar("T")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = error.filename or path
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from None


def start_of(path: Path, size: int = 8) -> bytes:
    """Empty unless the path is a regular file, since what is read from a pipe is gone."""
    if not path.is_file():
        return b""
    with reading(path), path.open("rb") as file:
        return file.read(size)


def decode_json(content: bytes, kind: type[T], name: str, noun: str, writer: str) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{name} is not {noun} ({error}). `{writer}` writes one.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{name} is cut off or damaged ({error}). Fetch it again.") from None


def refuse_lfs_pointer(path: Path, start: bytes) -> None:
    if start.startswith(LFS_POINTER):
        raise InputError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")


def name_of(path: PurePath) -> str:
    """A path as text that can be saved, though a file's name need not be UTF-8."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def read_bounded(file: BinaryIO, start: bytes, limit: int) -> bytes:
    """The whole of a file or a pipe, of which `start` has been read."""
    chunks, size = [start], len(start)
    declared = os.fstat(file.fileno()).st_size
    while max(size, declared) <= limit:
        if not (chunk := file.read(2**24)):
            return b"".join(chunks)
        chunks.append(chunk)
        size += len(chunk)
    raise InputError(f"{file.name} is over {limit >> 20:,} MiB. Compare fewer flows at a time.")


def as_utf8(content: bytes) -> bytes:
    """Windows tools save text with a byte-order mark, or as UTF-16."""
    encoding = json.detect_encoding(content)
    return content if encoding == "utf-8" else content.decode(encoding, "replace").encode()


def write_whole(path: Path, content: str | bytes) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None


def require_writable(folder: Path) -> None:
    """Fails before a long measurement rather than after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}. Choose another.") from None
