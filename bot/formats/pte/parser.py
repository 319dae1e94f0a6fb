"""What each byte of a .pte or .ptd file holds."""

import math
import struct
from collections.abc import Sequence
from typing import Any

from bot.core.pte import Weight
from bot.formats.pte.blobs import claim_blob, minimum_ios
from bot.formats.pte.flatbuffer import DamageError, Flatbuffer, Node, item
from bot.formats.pte.layout import FileLayout, Span
from bot.formats.pte.plans import PlanReader, tensor_of

PTE_MAGIC, PTD_MAGIC, BUNDLE_MAGIC = b"ET12", b"FT01", b"BP08"
HEADER_START = 8


def data_layout(content: memoryview) -> FileLayout:
    magic, length, offset, size, base, data_size = _header(content, "<4sIQQQQ")
    if magic != b"FH01":
        raise DamageError("it has no header")
    layout, root = _open(content, "EarlyFlatTensor", length, offset + size, base + data_size)
    if not (is_early := root.has("segments")):  # Today's schema has no field in that place.
        root.table = "FlatTensor"
    segments = _segments(root, base, layout)
    _claim_named_data(root, segments, layout)
    divided = set()
    for tensor in root.children("tensors", "TensorMetadata") if is_early else ():
        segment, weight = item(segments, tensor.number("segment_index")), tensor_of(tensor)
        span = Span(segment.start + tensor.number("offset"), weight.size)
        if span.end > segment.end:
            raise DamageError("a tensor exceeds its buffer")
        key = tensor.text("fully_qualified_name")
        layout.keys[key], layout.described[key] = span, weight
        layout.claim(span, "weights")
        divided.add(segment)
    for segment in set(segments) - divided:
        layout.claim(segment, "constants")
    return layout


def bundle_layout(content: memoryview) -> FileLayout:
    """The program alone: the test inputs and outputs around it are not shipped."""
    span = Span(*Flatbuffer(content, 0, len(content)).root("BundledProgram").extent("program"))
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
    data_end = base + data_size if length >= 32 else 0
    layout, root = _open(content, "Program", length, tables_end, data_end)
    segments = _segments(root, base, layout)
    inline = root.children("backend_delegate_data", "BackendDelegateInlineData")
    inline_blobs = [Span(*blob.extent("data")) for blob in inline]
    blobs: dict[Span, str] = {}
    constants: dict[int | str, Weight] = {}
    plans = []
    for plan in root.children("execution_plan", "ExecutionPlan"):
        delegates = []
        for delegate in plan.children("delegates", "BackendDelegate"):
            reference = delegate.required("processed", "BackendDelegateDataReference")
            places = segments if reference.number("location") else inline_blobs
            blob, backend = item(places, reference.number("index")), delegate.text("id")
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
    layout.minimum_ios = minimum_ios(content) if "CoreMLBackend" in blobs.values() else None
    if len(layout.methods) < len(plans):
        raise DamageError("two of its methods have one name")
    _claim_named_data(root, segments, layout)
    divided = set(blobs)
    slots = [Span(*each.extent("storage")) for each in root.children("constant_buffer", "Buffer")]
    table = root.child("constant_segment", "SubsegmentOffsets")
    if table and (offsets := table.numbers("offsets")):
        segment = item(segments, table.number("segment_index"))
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
    content: memoryview, table: str, header: int, tables_end: int, data_end: int
) -> tuple[FileLayout, Node]:
    _check_length(len(content), max(tables_end, data_end))
    root = Flatbuffer(content, 0, tables_end).root(table)
    # The root is written last, so only padding lies between it and the header.
    if root.start < HEADER_START + header:
        raise DamageError("its header overlaps its tables")
    tables = Span(root.start, tables_end - root.start)
    return FileLayout(len(content), tables, HEADER_START + header), root


def _check_length(actual: int, expected: int) -> None:
    if actual < expected:
        raise DamageError(f"it has {actual:,} bytes and should have {expected:,}")


def _segments(root: Node, base: int, layout: FileLayout) -> list[Span]:
    segments = [
        Span(base + segment.number("offset"), segment.number("size"))
        for segment in root.children("segments", "DataSegment")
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


def _claim_named_data(root: Node, segments: Sequence[Span], layout: FileLayout) -> None:
    for entry in root.children("named_data", "NamedData"):
        key, span = entry.text("key"), item(segments, entry.number("segment_index"))
        layout.keys[key] = span
        layout.claim(span, "weights")
        if tensor := entry.child("tensor_layout", "TensorLayout"):
            layout.described[key] = tensor_of(tensor)
