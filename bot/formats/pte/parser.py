"""What each byte of a .pte or .ptd file holds.

The field numbers are those of ExecuTorch's schema/program.fbs, flat_tensor.fbs and
bundled_program_schema.fbs, which only ever append fields.
"""

import math
import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from bot.core.pte import Weight
from bot.formats.pte.blobs import claim_blob
from bot.formats.pte.flatbuffer import BYTE, UINT64, DamageError, Flatbuffer, Node, item
from bot.formats.pte.layout import FileLayout, Span
from bot.formats.pte.plans import ExecutionPlan, PlanReader, tensor_of

PTE_MAGIC, PTD_MAGIC, BUNDLE_MAGIC = b"ET12", b"FT01", b"BP08"
BUNDLED_PROGRAM = 2
HEADER_START = 8


class Program(IntEnum):
    PLANS = 1
    INLINE_CONSTANTS = 2
    INLINE_BLOBS = 3
    SEGMENTS = 4
    CONSTANT_SEGMENT = 5
    MUTABLE_SEGMENTS = 6
    NAMED_DATA = 7


def data_layout(content: memoryview) -> FileLayout:
    magic, length, offset, size, base, data_size = _header(content, "<4sIQQQQ")
    if magic != b"FH01":
        raise DamageError("it has no header")
    layout, root = _open(content, length, offset + size, base + data_size)
    segments = _segments(root, 1, base, layout)
    _claim_named_data(root, 2, segments, layout)
    for segment in segments:
        layout.claim(segment, "constants")
    return layout


def bundle_layout(content: memoryview) -> FileLayout:
    """The program alone: the test inputs and outputs around it are not shipped."""
    span = Span(*Flatbuffer(content, 0, len(content)).root().extent(BUNDLED_PROGRAM))
    with content[span.start : span.end] as program:
        if bytes(program[4:8]) != PTE_MAGIC:
            raise DamageError(f"it bundles no program of format {PTE_MAGIC.decode()}")
        layout = program_layout(program)
    layout.start = span.start
    return layout


def program_layout(content: memoryview) -> FileLayout:
    magic, length, tables_end, base, data_size = _header(content, "<4sIQQQ")
    if magic != b"eh00":  # a program with no segments has no extended header
        length, tables_end, base, data_size = 0, len(content), 0, 0
        if tables_end % 4:
            raise DamageError("it ends in the middle of a table")
    # The size of the segments joined the header later, making it 32 bytes long.
    layout, root = _open(content, length, tables_end, base + data_size if length >= 32 else 0)
    segments = _segments(root, Program.SEGMENTS, base, layout)
    inline_blobs = [Span(*blob.extent(0)) for blob in root.children(Program.INLINE_BLOBS)]
    blobs: dict[Span, str] = {}
    constants: dict[int | str, Weight] = {}
    plans = []
    for plan in root.children(Program.PLANS):
        delegates = []
        for delegate in plan.children(ExecutionPlan.DELEGATES):
            reference = delegate.required(1)
            places = segments if reference.number(0, BYTE) else inline_blobs
            blob, backend = item(places, reference.number(1)), delegate.text(0)
            blobs.setdefault(blob, backend)
            delegates.append((backend, blob))
        plans.append(PlanReader(plan, delegates))
        constants = plans[-1].constants | constants
    if not plans:
        raise DamageError("it has no method")
    if sum(blob.size for blob in blobs) > layout.size:
        raise DamageError("its delegates' blobs overlap")

    sizes = {blob: claim_blob(content, blob, backend, layout) for blob, backend in blobs.items()}
    layout.methods = {plan.name: plan.method(sizes) for plan in plans}
    if len(layout.methods) < len(plans):
        raise DamageError("two of its methods have one name")
    _claim_named_data(root, Program.NAMED_DATA, segments, layout)
    divided = set(blobs)
    slots = [Span(*buffer.extent(0)) for buffer in root.children(Program.INLINE_CONSTANTS)]
    if (table := root.child(Program.CONSTANT_SEGMENT)) and (offsets := table.numbers(1, "Q")):
        segment = item(segments, table.number(0))
        divided.add(segment)
        ends = (*offsets[1:], segment.size)
        slots = [Span(segment.start + a, b - a) for a, b in zip(offsets, ends, strict=True)]
    _claim_constants(slots, constants, layout)
    # What is left is the initial state of mutable tensors, or has no user that we know.
    for segment in segments:
        if segment not in divided:
            layout.claim(segment, "constants")
    return layout


def _header(content: memoryview, form: str) -> tuple[Any, ...]:
    size = struct.calcsize(form)
    header = bytes(content[HEADER_START : HEADER_START + size])
    return struct.unpack(form, header.ljust(size, b"\0"))


def _open(
    content: memoryview, header: int, tables_end: int, data_end: int
) -> tuple[FileLayout, Node]:
    _check_length(len(content), max(tables_end, data_end))
    root = Flatbuffer(content, 0, tables_end).root()
    # The root is written last, so only padding lies between it and the header.
    if root.start < HEADER_START + header:
        raise DamageError("its header overlaps its tables")
    tables = Span(root.start, tables_end - root.start)
    return FileLayout(len(content), tables, HEADER_START + header), root


def _check_length(actual: int, expected: int) -> None:
    if actual < expected:
        raise DamageError(f"it has {actual:,} bytes and should have {expected:,}")


def _segments(root: Node, number: int, base: int, layout: FileLayout) -> list[Span]:
    segments = [
        Span(base + segment.number(0, UINT64), segment.number(1, UINT64))
        for segment in root.children(number)
    ]
    for segment in segments:
        if segment.size:
            _check_length(layout.size, segment.end)
            if segment.start < layout.tables.end:
                raise DamageError("a segment overlaps its tables")
    return segments


def _claim_constants(
    slots: Sequence[Span], constants: dict[int | str, Weight], layout: FileLayout
) -> None:
    for place, weight in constants.items():
        if isinstance(place, str):
            layout.wanted_keys.add(place)
            layout.described[place] = weight
        else:
            item(slots, place)
    for index, slot in enumerate(slots):
        weight = constants.get(index, Weight(0))
        if slot.size < weight.size:
            raise DamageError("a tensor exceeds its buffer")
        # A slot runs to the next tensor, so it includes the padding that aligns that one.
        span = Span(slot.start, weight.size or slot.size)
        layout.claim(span, "weights" if math.prod(weight.shape or ()) > 1 else "constants")
        layout.described.setdefault(span, weight)


def _claim_named_data(
    root: Node, number: int, segments: Sequence[Span], layout: FileLayout
) -> None:
    for entry in root.children(number):
        key, span = entry.text(0), item(segments, entry.number(1))
        layout.keys[key] = span
        layout.claim(span, "weights")
        if tensor := entry.child(2):  # only a .ptd file has this field
            layout.described[key] = tensor_of(tensor, sizes=1)
