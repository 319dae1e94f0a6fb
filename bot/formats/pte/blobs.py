"""What delegates' blobs tell: XNNPACK's and Vulkan's weights, and the OS that Core ML needs."""

import contextlib
import re
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bot.core.pte import Weight
from bot.formats.pte.flatbuffer import DamageError, Flatbuffer, Node, dtype_name, fields_of
from bot.formats.pte.layout import FileLayout, Span
from bot.formats.pte.schemas import VULKAN_DTYPES, XNNPACK_DTYPES

# Magic, then the offset and size of the graph, and those of any weights inside the blob.
BLOB_HEADER = struct.Struct("<4x4s2xIIIQ")
XNNPACK_MAGIC = b"XH00"
SCALE_DTYPES = {"PerChannelQuant": "float32", "PerChannelGroupQuant": "bfloat16"}
# As a model's protobuf names it, and as the text of a compiled model does.
CORE_ML_OPSET = re.compile(rb"\x12\x07CoreML(\d)|func \w+<ios(\d\d)>")
IOS_OF_OPSETS = {b"5": 15, b"6": 16, b"7": 17, b"8": 18, b"9": 26}

Described = Iterator[tuple[int, Weight]]  # each with its index in the blob's list of constants


def _xnnpack_weights(graph: Node) -> Described:
    users: dict[int, str] = {}
    for name, node in (each.union("xnode_union") for each in graph.children("xnodes", "XNode")):
        # The fields of a node that are read are those that can hold a weight.
        for field, (_, code) in fields_of(node.table).items() if name else ():
            if code:
                users.setdefault(node.number(field), f"XNNPACK {name.removeprefix('XNN')}")
    for kind, value in (each.union("xvalue_union") for each in graph.children("xvalues", "XValue")):
        if not kind:
            continue
        is_quantized = kind == "XNNQuantizedTensorValue"
        tensor = value.required("tensor_value", "XNNTensorValue") if is_quantized else value
        user = users.get(tensor.number("id_out"), "XNNPACK")
        if index := tensor.number("constant_buffer_idx"):
            dtype = dtype_name(XNNPACK_DTYPES, tensor.number("datatype"))
            yield index, Weight(0, dtype, tensor.shape("dims"), user=user)
        scheme, scales = value.union("quant_params") if is_quantized else ("", value)
        if scheme:
            shape, user = (scales.number("num_scales"),), f"{user} scales"
            yield (
                scales.number("scale_buffer_idx"),
                Weight(0, SCALE_DTYPES[scheme], shape, "", user),
            )


def _vulkan_weights(graph: Node) -> Described:
    users: dict[int, str] = {}
    for call in graph.children("chain", "OperatorCall"):
        name = call.text("name").removesuffix(".default")
        for index in call.numbers("args"):
            users.setdefault(index, f"Vulkan {name}")
    for position, value in enumerate(graph.children("values", "VkValue")):
        kind, tensor = value.union("value")
        if kind and (index := tensor.number("constant_id")) >= 0:
            dtype = dtype_name(VULKAN_DTYPES, tensor.number("datatype"))
            yield index, Weight(0, dtype, tensor.shape("dims"), user=users.get(position, "Vulkan"))


class BlobFormat(NamedTuple):
    graph: str
    constants: tuple[str, str]  # the graph's field that lists them, and their table
    size: str  # that table's field
    weights: Callable[[Node], Described]


FORMATS = {
    XNNPACK_MAGIC: BlobFormat(
        "XNNGraph", ("constant_data", "ConstantDataOffset"), "size", _xnnpack_weights
    ),
    b"VH00": BlobFormat("VkGraph", ("constants", "VkBytes"), "length", _vulkan_weights),
}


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


def minimum_ios(content: memoryview) -> int | None:
    """Goes by the op sets in the models, since an export that names no target still gets one."""
    found = [
        int(ios) if ios else IOS_OF_OPSETS.get(opset, 0)
        for opset, ios in CORE_ML_OPSET.findall(content)
    ]
    return max(found, default=0) or None


def _describe(buffer: Flatbuffer, magic: bytes, inside: Span, layout: FileLayout) -> None:
    form = FORMATS[magic]
    graph = buffer.root(form.graph)
    places: list[Span | str] = [
        each.text("named_key") or Span(inside.start + each.number("offset"), each.number(form.size))
        for each in graph.children(*form.constants)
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
