"""Steps that would make a program smaller, each with the bytes that it would save."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from bot.core.pte import Pte, Weight, data_path
from bot.core.record import Record
from bot.core.weights import duplicates, name_of_weight
from bot.core.words import counted, listed, named, size

LEAST_BYTES, LEAST_SHARE = 1024, 0.01  # a smaller saving is not worth a reader's time
QUANTIZED = ("int8", "uint8", "int4")
HALVES = ("float16", "bfloat16")
LEAST_ALIGNMENT, SCALE_BYTES = 16, 4


class Advice(Record, frozen=True):
    kind: Literal["duplicate", "float_embedding", "float32", "padding", "dynamic_bound"]
    saves: int
    words: str  # with names in backticks

    @property
    def sentence(self) -> str:
        what = " of planned memory" if self.kind == "dynamic_bound" else ""
        about = "about " if self.kind in ("padding", "dynamic_bound") else ""
        return f"{self.words} saves {about}{size(self.saves)}{what}."


def advice_on(pte: Pte) -> list[Advice]:
    """The largest saving first."""
    tensors = pte.tensors or ()
    on_size = [*_duplicates(tensors), *_embeddings(tensors), *_float32(pte), *_padding(pte)]
    found = [each for each in on_size if _is_worth(each.saves, pte.size)]
    found += [each for each in _bounds(pte) if _is_worth(each.saves, pte.planned_memory or 0)]
    return sorted(found, key=lambda each: -each.saves)


def advice_across(programs: Mapping[str, Pte]) -> Advice | None:
    """On weights that several files store. Programs that share a .ptd file store it once."""
    holders: dict[tuple[int, str], list[str]] = defaultdict(list)
    data_files: set[str] = set()
    for path, pte in programs.items():
        own = {data_path(path, name) for name in pte.data_files or ()}
        if data_files.isdisjoint(own):
            for weight in {(each.size, each.digest) for each in pte.tensors or () if each.digest}:
                holders[weight].append(path)
        data_files |= own
    saves = sum(size * (len(paths) - 1) for (size, _), paths in holders.items())
    if not _is_worth(saves, sum(pte.size for pte in programs.values())):
        return None
    repeated: Counter[str] = Counter()
    for (length, _), paths in holders.items():
        repeated.update(dict.fromkeys(paths if paths[1:] else (), length))
    files = listed(sorted(repeated, key=lambda path: (-repeated[path], path)))
    words = "One program with a method for each, or one `.ptd` file for all,"
    return Advice("duplicate", saves, f"{files} repeat each other's weights. {words}")


def _is_worth(saving: int, whole: int) -> bool:
    return saving >= max(LEAST_BYTES, LEAST_SHARE * whole)


def _names(weights: Sequence[Weight]) -> str:
    largest_first = sorted(weights, key=lambda each: -each.size)
    return listed(dict.fromkeys(map(name_of_weight, largest_first)), 2)


def _duplicates(tensors: Sequence[Weight]) -> Iterator[Advice]:
    if groups := duplicates(tensors):
        first, saves = groups[0], sum(copy.size for copies in groups for copy in copies[1:])
        readers = dict.fromkeys(each.user for each in first if each.user)
        words = f"{named(name_of_weight(first[0]))} is stored "
        words += "twice" if len(first) == 2 else f"{len(first):,} times"
        words += f", for {listed(readers)}" if len(readers) > 1 else ""
        if len(groups) > 1:
            words += f", and {counted(len(groups) - 1, 'other weight')} more than once"
        yield Advice("duplicate", saves, f"{words}. Storing one copy")


def _embeddings(tensors: Sequence[Weight]) -> Iterator[Advice]:
    tables = [each for each in tensors if _is_embedding(each) and "float" in each.dtype]
    others = [each for each in tensors if not _is_embedding(each)]
    quantized = sum(each.size for each in others if each.dtype in QUANTIZED)
    if tables and 2 * quantized > sum(each.size for each in others):
        shapes = [each.shape or (0,) for each in tables]
        after = sum(math.prod(shape) + SCALE_BYTES * shape[0] for shape in shapes)
        words = f"The model is quantized, but its embeddings are float: {_names(tables)}."
        yield Advice(
            "float_embedding", sum(t.size for t in tables) - after, f"{words} Storing them as int8"
        )


def _is_embedding(weight: Weight) -> bool:
    return weight.user.removeprefix("Vulkan ").replace(".", "::") == "aten::embedding"


def _float32(pte: Pte) -> Iterator[Advice]:
    tensors, methods = pte.tensors or (), (pte.methods or {}).values()
    slots = (slot for each in methods for slot in (*(each.inputs or ()), *(each.outputs or ())))
    dtypes = {each.dtype for each in tensors} | {slot.dtype for slot in slots}
    wide = [each for each in tensors if each.dtype == "float32"]
    if wide and dtypes & {*HALVES} and not dtypes & {*QUANTIZED} - {"uint8"}:
        reader = max(wide, key=lambda each: each.size).user
        words = f"Part of the model is 16-bit, but {counted(len(wide), 'weight is', 'weights are')}"
        words += f" still float32: {_names(wide)}"
        words += f". The largest is read by {named(reader)}" if reader else ""
        if reader.startswith("XNNPACK") and "Conv" in reader:
            words += ", for which XNNPACK keeps float32 weights even in a 16-bit model"
        yield Advice(
            "float32", sum(each.size for each in wide) // 2, f"{words}. Storing them as float16"
        )


def _padding(pte: Pte) -> Iterator[Advice]:
    padding = (pte.parts or {}).get("padding", 0)
    needed = sum(-each.size % LEAST_ALIGNMENT for each in pte.tensors or ())
    words = f"{size(padding)} is padding. A `segment_alignment` of {LEAST_ALIGNMENT}"
    yield Advice("padding", padding - needed, f"{words}, if the app does not map pages,")


def _bounds(pte: Pte) -> Iterator[Advice]:
    for name, method in (pte.methods or {}).items():
        if dynamic := [slot for slot in method.inputs or () if slot.is_dynamic]:
            share = f"{size(method.dynamic_memory)} of the memory of {named(name)}"
            words = f"{share} is planned for its largest input, {named(dynamic[0].words)}."
            yield Advice("dynamic_bound", method.dynamic_memory // 2, f"{words} Half that bound")
