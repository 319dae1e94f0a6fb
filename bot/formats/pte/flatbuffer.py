"""Bounds-checked reading of a flatbuffer, which the flatbuffers library does not verify."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from flatbuffers import number_types
from flatbuffers.table import Table

# Of the lists and names that are read. Inline weights and delegate blobs do not count.
MAX_INDEX_BYTES = 32 * 2**20

T = TypeVar("T")

BYTE = number_types.Uint8Flags
UINT16 = number_types.Uint16Flags
INT32 = number_types.Int32Flags
INT64 = number_types.Int64Flags
DOUBLE = number_types.Float64Flags
UINT32 = number_types.Uint32Flags
UINT64 = number_types.Uint64Flags


class DamageError(Exception):
    """The bytes contradict their format. The message completes "FILE is damaged: ..."."""


def item(items: Sequence[T], index: int) -> T:
    if index >= len(items):
        raise DamageError("an index points outside its list")
    return items[index]


class Flatbuffer:
    def __init__(self, content: memoryview, start: int, end: int) -> None:
        self.content, self.start, self.end = content, start, end
        # Lists that point into each other could otherwise multiply the work without end.
        self.allowance = min(2 * (end - start), MAX_INDEX_BYTES)

    def root(self) -> "Node":
        return Node(self, self.follow(self.start))

    def check(self, start: int, size: int) -> None:
        if start < self.start or start + size > self.end:
            raise DamageError("an offset points outside its tables")

    def follow(self, position: int) -> int:
        self.check(position, 4)
        return position + int.from_bytes(self.content[position : position + 4], "little")

    def spend(self, size: int) -> None:
        self.allowance -= size
        if self.allowance < 0:
            raise DamageError(f"its lists overlap, or exceed {MAX_INDEX_BYTES >> 20} MiB")


class Node:
    """A table. A field is its position in the schema, in which a union takes two."""

    __slots__ = ("buffer", "offsets", "table", "vtable")

    def __init__(self, buffer: Flatbuffer, position: int) -> None:
        buffer.check(position, 4)
        self.buffer = buffer
        self.table = Table(buffer.content, position)
        # One unpack for all fields: Table.Offset would decode the vtable again for each.
        self.vtable: int = position - struct.unpack_from("<i", buffer.content, position)[0]
        buffer.check(self.vtable, 4)
        vtable_size, table_size = struct.unpack_from("<HH", buffer.content, self.vtable)
        if not 4 <= vtable_size <= 256 or table_size < 4:
            raise DamageError("a table has no valid layout")
        buffer.check(self.vtable, vtable_size)
        self.offsets: tuple[int, ...] = struct.unpack_from(
            f"<{vtable_size // 2 - 2}H", buffer.content, self.vtable + 4
        )

    @property
    def start(self) -> int:
        return min(self.vtable, int(self.table.Pos))

    def _position(self, field: int) -> int:
        offset = self.offsets[field] if field < len(self.offsets) else 0
        return offset and self.table.Pos + offset

    def number(self, field: int, kind: type = UINT32) -> Any:
        if not (position := self._position(field)):
            return 0
        self.buffer.check(position, kind.bytewidth)  # type: ignore[attr-defined]
        return self.table.Get(kind, position)

    def child(self, field: int) -> "Node | None":
        position = self._position(field)
        return Node(self.buffer, self.buffer.follow(position)) if position else None

    def required(self, field: int) -> "Node":
        if (child := self.child(field)) is None:
            raise DamageError("a table lacks a required field")
        return child

    def extent(self, field: int, width: int = 1) -> tuple[int, int]:
        """Where a vector's elements start, and their number."""
        if not (position := self._position(field)):
            return 0, 0
        vector = self.buffer.follow(position)
        count = self.buffer.follow(vector) - vector
        self.buffer.check(vector + 4, count * width)
        return vector + 4, count

    def children(self, field: int) -> Iterator["Node"]:
        start, count = self.extent(field, 4)
        self.buffer.spend(4 * count)
        for position in range(start, start + 4 * count, 4):
            yield Node(self.buffer, self.table.Indirect(position))

    def child_at(self, field: int, index: int) -> "Node":
        start, count = self.extent(field, 4)
        self.buffer.spend(4)
        return Node(self.buffer, self.table.Indirect(start + 4 * item(range(count), index)))

    def shape(self, field: int) -> tuple[int, ...]:
        sizes = self.numbers(field, "I")
        if len(sizes) > 255:
            raise DamageError("a tensor has an impossible shape")
        return sizes

    def numbers(self, field: int, code: str) -> tuple[int, ...]:
        """A vector of integers of the given `struct` code."""
        width = struct.calcsize(code)
        start, count = self.extent(field, width)
        self.buffer.spend(width * count)
        return struct.unpack_from(f"<{count}{code}", self.buffer.content, start)

    def text(self, field: int) -> str:
        start, size = self.extent(field)
        if start:
            self.buffer.check(start, size + 1)  # with its terminator
        self.buffer.spend(size)
        try:
            return bytes(self.buffer.content[start : start + size]).decode()
        except UnicodeDecodeError:
            raise DamageError("a name is not text") from None
