"""Bounds-checked reading of a flatbuffer, which the flatbuffers library does not verify."""

import struct
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from bot.formats.pte.schemas import TABLES, UNIONS

# This limits the lists and names that are read. Inline weights and delegate blobs do not count.
MAX_INDEX_BYTES = 32 * 2**20

T = TypeVar("T")


class DamageError(Exception):
    """The bytes contradict their format. The message completes "FILE is damaged: ..."."""


def item(items: Sequence[T], index: int) -> T:
    if index >= len(items):
        raise DamageError("an index points outside its list")
    return items[index]


@cache
def fields_of(table: str) -> dict[str, tuple[int, str]]:
    """Maps each field's name to its place and its `struct` code."""
    fields = (each.partition(":") for each in TABLES[table].split())
    return {name: (place, code) for place, (name, _, code) in enumerate(fields)}


@cache
def dtype_name(names: str, number: int) -> str:
    """Takes one of the lists in `schemas`. The name is empty if the list lacks the number."""
    return dict(enumerate(names.split())).get(number, "").strip("-")


class Flatbuffer:
    def __init__(self, content: memoryview, start: int, end: int) -> None:
        self.content, self.start, self.end = content, start, end
        # Lists that point into each other could otherwise multiply the work without end.
        self.allowance = min(2 * (end - start), MAX_INDEX_BYTES)

    def root(self, table: str) -> "Node":
        return Node(self, self.follow(self.start), table)

    def check(self, start: int, size: int) -> None:
        if start < self.start or start + size > self.end:
            raise DamageError("an offset points outside its tables")

    def unpack(self, form: str, position: int) -> tuple[Any, ...]:
        self.check(position, struct.calcsize(form))
        return struct.unpack_from(form, self.content, position)

    def follow(self, position: int) -> int:
        return position + int(self.unpack("<I", position)[0])

    def spend(self, size: int) -> None:
        self.allowance -= size
        if self.allowance < 0:
            raise DamageError(f"its lists overlap, or exceed {MAX_INDEX_BYTES >> 20} MiB")


class Node:
    """One table. Its fields go by their names in the schema, and an absent one is 0 or empty."""

    __slots__ = ("buffer", "offsets", "position", "start", "table")

    def __init__(self, buffer: Flatbuffer, position: int, table: str) -> None:
        self.buffer, self.position, self.table = buffer, position, table
        vtable = position - buffer.unpack("<i", position)[0]
        vtable_size, table_size = buffer.unpack("<HH", vtable)
        if not 4 <= vtable_size <= 256 or table_size < 4:
            raise DamageError("a table has no valid layout")
        self.offsets = buffer.unpack(f"<{vtable_size // 2}H", vtable)[2:]
        self.start: int = min(vtable, position)

    def _field(self, name: str) -> tuple[int, str]:
        place, code = fields_of(self.table)[name]
        offset = self.offsets[place] if place < len(self.offsets) else 0
        return offset and self.position + offset, code

    def has(self, field: str) -> bool:
        return bool(self._field(field)[0])

    def number(self, field: str) -> Any:
        position, code = self._field(field)
        return self.buffer.unpack("<" + code, position)[0] if position else 0

    def child(self, field: str, table: str) -> "Node | None":
        position, _ = self._field(field)
        return Node(self.buffer, self.buffer.follow(position), table) if position else None

    def required(self, field: str, table: str) -> "Node":
        if (child := self.child(field, table)) is None:
            raise DamageError("a table lacks a required field")
        return child

    def union(self, field: str) -> tuple[str, "Node"]:
        """The member's name and its table. The name is empty if drpte reads no such member."""
        if not (member := UNIONS[field].get(self.number(f"{field}_type"))):
            return "", self
        return member.partition(":")[0], self.required(field, member.rpartition(":")[2])

    def extent(self, field: str, width: int = 1) -> tuple[int, int]:
        """Where a vector's elements start, and their number."""
        if not (position := self._field(field)[0]):
            return 0, 0
        vector = self.buffer.follow(position)
        [count] = self.buffer.unpack("<I", vector)
        self.buffer.check(vector + 4, count * width)
        return vector + 4, count

    def children(
        self, field: str, table: str, indices: Sequence[int] | None = None
    ) -> Iterator["Node"]:
        start, count = self.extent(field, 4)
        self.buffer.spend(4 * (count if indices is None else len(indices)))
        positions = range(start, start + 4 * count, 4)
        for index in range(count) if indices is None else indices:
            yield Node(self.buffer, self.buffer.follow(item(positions, index)), table)

    def shape(self, field: str) -> tuple[int, ...]:
        if len(sizes := self.numbers(field)) > 255:
            raise DamageError("a tensor has an impossible shape")
        return sizes

    def numbers(self, field: str) -> tuple[int, ...]:
        width = struct.calcsize(code := self._field(field)[1])
        start, count = self.extent(field, width)
        self.buffer.spend(width * count)
        return struct.unpack_from(f"<{count}{code}", self.buffer.content, start)

    def text(self, field: str) -> str:
        start, size = self.extent(field)
        if start:
            self.buffer.check(start, size + 1)  # A string ends in a zero.
        self.buffer.spend(size)
        try:
            return bytes(self.buffer.content[start : start + size]).decode()
        except UnicodeDecodeError:
            raise DamageError("a name is not text") from None
