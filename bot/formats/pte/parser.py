"""What each byte of a .pte or .ptd file holds.

The field numbers are those of ExecuTorch's schema/program.fbs, flat_tensor.fbs,
bundled_program_schema.fbs and XNNPACK's schema.fbs, which only ever append fields.
"""

import math
import struct
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, TypeVar

from bot.core.run import Method
from bot.formats.pte.flatbuffer import BYTE, UINT64, DamageError, Flatbuffer, Node
from bot.formats.pte.layout import FileLayout, Span

T = TypeVar("T")

PTE_MAGIC, PTD_MAGIC, BUNDLE_MAGIC = b"ET12", b"FT01", b"BP08"
BUNDLED_PROGRAM = 2
HEADER_START = 8
XNNPACK_MAGIC, VULKAN_MAGIC = b"XH00", b"VH00"
# Magic, then the offset and size of the graph, and those of any weights inside the blob.
BLOB_HEADER = struct.Struct("<4x4s2xIIIQ")

ELEMENT_BYTES = {
    **dict.fromkeys((0, 1, 11, 12, 13, 16, 17, 23, 24, 25, 26), 1),
    **dict.fromkeys((2, 5, 15, 22, 27), 2),
    **dict.fromkeys((3, 6, 8, 14, 28), 4),
    **dict.fromkeys((4, 7, 9, 29), 8),
    10: 16,
}
TENSOR_VALUE, KERNEL_CALL, DELEGATE_CALL = 5, 1, 2
XNNPACK_CONSTANTS, XNNPACK_KEY = 8, 2


class Program(IntEnum):
    PLANS = 1
    INLINE_CONSTANTS = 2
    INLINE_BLOBS = 3
    SEGMENTS = 4
    CONSTANT_SEGMENT = 5
    MUTABLE_SEGMENTS = 6
    NAMED_DATA = 7


class ExecutionPlan(IntEnum):
    NAME = 0
    VALUES = 2
    CHAINS = 5
    OPERATORS = 6
    DELEGATES = 7
    BUFFER_SIZES = 8


class Tensor(IntEnum):
    TYPE = 0
    SIZES = 2
    BUFFER = 5
    ALLOCATION = 6
    EXTRA = 9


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
    tensors: dict[int, tuple[int, int]] = {}
    plans = []
    for plan in root.children(Program.PLANS):
        delegates = []
        for delegate in plan.children(ExecutionPlan.DELEGATES):
            reference = delegate.required(1)
            places = segments if reference.number(0, BYTE) else inline_blobs
            blob, backend = _item(places, reference.number(1)), delegate.text(0)
            blobs.setdefault(blob, backend)
            delegates.append((backend, blob))
        plans.append((plan, delegates))
        tensors |= _constant_tensors(plan, layout)
    if not plans:
        raise DamageError("it has no method")
    if sum(blob.size for blob in blobs) > layout.size:
        raise DamageError("its delegates' blobs overlap")

    sizes = {blob: _claim_blob(content, blob, backend, layout) for blob, backend in blobs.items()}
    layout.methods = {
        plan.text(ExecutionPlan.NAME): _method(plan, each, sizes) for plan, each in plans
    }
    if len(layout.methods) < len(plans):
        raise DamageError("two of its methods have one name")
    _claim_named_data(root, Program.NAMED_DATA, segments, layout)
    divided = set(blobs)
    slots = [Span(*buffer.extent(0)) for buffer in root.children(Program.INLINE_CONSTANTS)]
    if (table := root.child(Program.CONSTANT_SEGMENT)) and (offsets := table.numbers(1, "Q")):
        segment = _item(segments, table.number(0))
        divided.add(segment)
        ends = (*offsets[1:], segment.size)
        slots = [Span(segment.start + a, b - a) for a, b in zip(offsets, ends, strict=True)]
    _claim_constants(slots, tensors, layout)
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


def _item(items: Sequence[T], index: int) -> T:
    if index >= len(items):
        raise DamageError("an index points outside its list")
    return items[index]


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


def _method(plan: Node, delegates: Sequence[tuple[str, Span]], blobs: dict[Span, int]) -> Method:
    sizes = plan.numbers(ExecutionPlan.BUFFER_SIZES, "q")[1:]  # the first is reserved
    if min(sizes, default=0) < 0 or sum(sizes) > 2**44:
        raise DamageError("its planned memory is impossible")
    kernel_calls: Counter[str] = Counter()
    calls = []
    kernels = [
        ".".join(filter(None, (operator.text(0), operator.text(1))))
        for operator in plan.children(ExecutionPlan.OPERATORS)
    ]
    for chain in plan.children(ExecutionPlan.CHAINS):
        for instruction in chain.children(2):
            kind = instruction.number(0, BYTE)
            if kind == KERNEL_CALL:
                kernel_calls[_item(kernels, instruction.required(1).number(0))] += 1
            elif kind == DELEGATE_CALL:
                calls.append(_item(delegates, instruction.required(1).number(0)))
    return Method(
        planned_memory=sum(sizes),
        kernel_calls=dict(kernel_calls),
        delegate_calls=dict(Counter(backend for backend, _ in calls)),
        delegate_bytes=sum(blobs[blob] for blob in {blob for _, blob in calls}),
    )


def _constant_tensors(plan: Node, layout: FileLayout) -> dict[int, tuple[int, int]]:
    """The number of elements and the bytes of each (0 if unknown), by constant buffer."""
    tensors = {}
    for value in plan.children(ExecutionPlan.VALUES):
        if value.number(0, BYTE) != TENSOR_VALUE:
            continue
        tensor = value.required(1)
        if (extra := tensor.child(Tensor.EXTRA)) and extra.number(2, BYTE):
            layout.wanted_keys.add(extra.text(1))
        elif (index := tensor.number(Tensor.BUFFER)) and not tensor.child(Tensor.ALLOCATION):
            sizes = tensor.numbers(Tensor.SIZES, "I")
            if len(sizes) > 255:
                raise DamageError("a tensor has an impossible shape")
            width = ELEMENT_BYTES.get(tensor.number(Tensor.TYPE, BYTE), 0)
            tensors[index] = math.prod(sizes), width
    return tensors


def _claim_constants(
    slots: Sequence[Span], tensors: dict[int, tuple[int, int]], layout: FileLayout
) -> None:
    _item([None, *slots[1:]], max(tensors, default=0))
    for index, slot in enumerate(slots):
        elements, width = tensors.get(index, (0, 0))
        if slot.size < elements * width:
            raise DamageError("a tensor exceeds its buffer")
        # A slot runs to the next tensor, so it includes the padding that aligns that one.
        span = Span(slot.start, elements * width or slot.size)
        layout.claim(span, "weights" if elements > 1 else "constants")


def _claim_named_data(
    root: Node, number: int, segments: Sequence[Span], layout: FileLayout
) -> None:
    for entry in root.children(number):
        layout.keys.add(entry.text(0))
        layout.claim(_item(segments, entry.number(1)), "weights")


def _claim_blob(content: memoryview, blob: Span, backend: str, layout: FileLayout) -> int:
    """Returns the size of the blob without its weights."""
    if blob.size >= BLOB_HEADER.size:
        magic, graph, graph_size, offset, size = BLOB_HEADER.unpack_from(content, blob.start)
        if magic == XNNPACK_MAGIC and graph + graph_size <= blob.size:
            start = blob.start + graph
            root = Flatbuffer(content, start, start + graph_size).root()
            names = (entry.text(XNNPACK_KEY) for entry in root.children(XNNPACK_CONSTANTS))
            layout.wanted_keys.update(filter(None, names))
        # Releases before named data put these two backends' weights at the end of the blob.
        if magic in (XNNPACK_MAGIC, VULKAN_MAGIC) and size and offset + size <= blob.size:
            layout.claim(Span(blob.start + offset, size), "weights")
            blob = Span(blob.start, offset)
    layout.claim(blob, f"delegate:{backend}")
    return blob.size
