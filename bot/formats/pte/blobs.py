"""The weights that XNNPACK's and Vulkan's blobs describe. See each backend's schema.fbs."""

import contextlib
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bot.core.pte import Weight
from bot.formats.pte.flatbuffer import BYTE, INT32, UINT16, UINT64, DamageError, Flatbuffer, Node
from bot.formats.pte.layout import FileLayout, Span

# Magic, then the offset and size of the graph, and those of any weights inside the blob.
BLOB_HEADER = struct.Struct("<4x4s2xIIIQ")
XNNPACK_MAGIC = b"XH00"

XNNPACK_DTYPES = {
    1: "float32", 2: "float16", 3: "int8", 4: "uint8", 5: "int32", 6: "int8", 7: "int32",
    8: "int4", 9: "int8", 10: "int4", 11: "int8", 12: "int32", 13: "float32", 14: "bfloat16",
}  # fmt: skip
# The kinds of node that take weights, each with the fields that can hold one.
XNNPACK_USERS = {
    2: ("FullyConnected", (1, 2)), 7: ("Conv2d", (16, 17)), 12: ("DepthwiseConv2d", (16, 17)),
    39: ("ConvTranspose2d", (16, 17)), 1: ("Add", (0, 1)), 8: ("Div", (0, 1)),
    15: ("Multiply", (0, 1)), 16: ("Subtract", (0, 1)), 31: ("PReLU", (0, 1)),
    37: ("BatchMatrixMultiply", (0, 1)),
}  # fmt: skip
XNNPACK_QUANTIZED = 2
# For each kind of quantization that stores scales: the field of their index, and their dtype.
XNNPACK_SCALES = {1: (2, "float32"), 4: (4, "bfloat16")}
VULKAN_DTYPES = ("bool", "uint8", "int8", "int32", "float16", "float32", "float64", "int64")
VULKAN_TENSOR = 5

Described = Iterator[tuple[int, Weight]]  # each with its index in the blob's list of constants


def _xnnpack_weights(graph: Node) -> Described:
    users: dict[int, str] = {}
    for node in graph.children(1):
        name, fields = XNNPACK_USERS.get(node.number(0, BYTE), ("", ()))
        for field in fields:
            users.setdefault(node.required(1).number(field), f"XNNPACK {name}")
    for value in graph.children(2):
        outer = value.required(1)
        is_quantized = value.number(0, BYTE) == XNNPACK_QUANTIZED
        tensor = outer.required(0) if is_quantized else outer
        user = users.get(tensor.number(6), "XNNPACK")
        if index := tensor.number(3):
            dtype = XNNPACK_DTYPES.get(tensor.number(0, UINT16), "")
            yield index, Weight(0, dtype, tensor.shape(2), user=user)
        if is_quantized and (scales := XNNPACK_SCALES.get(outer.number(1, BYTE))):
            (field, dtype), table = scales, outer.required(2)
            shape = (table.number(field + 1),)
            yield table.number(field), Weight(0, dtype, shape, user=f"{user} scales")


def _vulkan_weights(graph: Node) -> Described:
    users: dict[int, str] = {}
    for call in graph.children(1):
        name = call.text(1).removesuffix(".default")
        for index in call.numbers(2, "I"):
            users.setdefault(index, f"Vulkan {name}")
    dtypes = dict(enumerate(VULKAN_DTYPES))
    for position, value in enumerate(graph.children(2)):
        if value.number(0, BYTE) == VULKAN_TENSOR:
            tensor = value.required(1)
            if (index := tensor.number(2, INT32)) >= 0:
                dtype, user = dtypes.get(tensor.number(0, BYTE), ""), users.get(position, "Vulkan")
                yield index, Weight(0, dtype, tensor.shape(1), user=user)


class BlobFormat(NamedTuple):
    constants: int  # the graph's field that lists them, each as an offset, a size and a key
    weights: Callable[[Node], Described]


FORMATS = {XNNPACK_MAGIC: BlobFormat(8, _xnnpack_weights), b"VH00": BlobFormat(5, _vulkan_weights)}


def claim_blob(content: memoryview, blob: Span, backend: str, layout: FileLayout) -> int:
    """Returns the size of the blob without its weights."""
    header = bytes(content[blob.start : blob.start + min(blob.size, BLOB_HEADER.size)])
    magic, graph, graph_size, offset, size = BLOB_HEADER.unpack(header.ljust(BLOB_HEADER.size))
    if magic in FORMATS and graph + graph_size <= blob.size:
        # Releases before named data put the weights at the end of the blob.
        inside = Span(blob.start + offset, size if offset + size <= blob.size else 0)
        start = blob.start + graph
        # XNNPACK's list must be readable, since it tells which .ptd files the program needs.
        with contextlib.suppress(*([] if magic == XNNPACK_MAGIC else [DamageError])):
            _describe(Flatbuffer(content, start, start + graph_size), magic, inside, layout)
        layout.claim_rest(inside, "weights")
        blob = Span(blob.start, offset) if inside.size else blob
    layout.claim(blob, f"delegate:{backend}")
    return blob.size


def _describe(buffer: Flatbuffer, magic: bytes, inside: Span, layout: FileLayout) -> None:
    graph, form = buffer.root(), FORMATS[magic]
    places: list[Span | str] = [
        entry.text(2) or Span(inside.start + entry.number(0, UINT64), entry.number(1, UINT64))
        for entry in graph.children(form.constants)
    ]
    if magic == XNNPACK_MAGIC:
        layout.wanted_keys.update(place for place in places if isinstance(place, str))
    with contextlib.suppress(DamageError):  # its weights are then listed as not known
        for index, weight in form.weights(graph):
            if index < len(places):
                layout.described.setdefault(places[index], weight)
    for place in places:
        if isinstance(place, Span) and place.end <= inside.end:
            layout.claim(place, "weights")
