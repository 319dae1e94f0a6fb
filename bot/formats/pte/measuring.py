"""Measures a .pte file and its .ptd files, without torch and in constant memory."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from bot.core.pte import Pte, Weight
from bot.core.weights import duplicates
from bot.formats.files import name_of, reading
from bot.formats.pte.layout import FileLayout, Span
from bot.formats.pte.parser import PTD_MAGIC, PTE_MAGIC
from bot.formats.pte.reader import read_layout

CHUNK_BYTES = 2**20
HASHED_KEY = re.compile(r"(\w+_)?[0-9a-f]{64}")  # as XNNPACK and Vulkan name their weights
SHORT_DIGEST = 16

Layouts = dict[Path, FileLayout]  # A program comes before its data files.


def read_pte(path: Path, data_files: Sequence[Path] = ()) -> Pte:
    """The facts of a program, over all its methods, with the bytes of its data files added."""
    return measure(layouts_with(path, data_files))


def layouts_with(path: Path, data_files: Sequence[Path]) -> Layouts:
    layouts = {path: read_layout(path, PTE_MAGIC)}
    return layouts | {file: read_layout(file, PTD_MAGIC) for file in data_files}


def measure(layouts: Layouts, names: Mapping[str, str] | None = None) -> Pte:
    """`names` holds the tensors' names that an export saw, by each weight's key or SHA-256."""
    methods = {name: each for layout in layouts.values() for name, each in layout.methods.items()}
    digests = file_digests(layouts)
    joined = hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()
    tensors = tuple(_weights(layouts, names or {}))
    pte = Pte(
        size=sum(layout.size for layout in layouts.values()),
        digest=digests[0] if len(digests) == 1 else joined,
        parts=_total(layout.parts() for layout in layouts.values()),
        duplicate_bytes=sum(copy.size for copies in duplicates(tensors) for copy in copies[1:]),
        tensors=tensors,
    )
    if not methods:
        return pte
    program, *data = layouts
    places = {name_of(Path(os.path.relpath(file, program.parent))): file for file in data}
    return replace(
        pte,
        planned_memory=sum(method.planned_memory for method in methods.values()),
        kernel_calls=_total(method.kernel_calls for method in methods.values()),
        delegate_calls=_total(method.delegate_calls for method in methods.values()),
        methods=methods,
        minimum_ios=layouts[program].minimum_ios,
        data_files={name: layouts[file].size for name, file in sorted(places.items())},
    )


def file_digests(layouts: Layouts) -> list[str]:
    """Hashes each file and its weights, once however many programs share it."""
    for path, layout in layouts.items():
        if not layout.digests:
            whole = Span(0, layout.size)
            with ThreadPoolExecutor(1) as pool:  # Hashing releases the interpreter's lock.
                of_whole = pool.submit(span_digests, path, layout.start, [whole])
                layout.digests = span_digests(path, layout.start, layout.weights())
                layout.digests |= of_whole.result()
    return [layout.digests[Span(0, layout.size)] for layout in layouts.values()]


def _weights(layouts: Layouts, names: Mapping[str, str]) -> Iterator[Weight]:
    program = next(iter(layouts.values()))
    for layout in layouts.values():
        keys = {span: key for key, span in reversed(layout.keys.items())}
        for span in layout.weights():
            key, digest = keys.get(span, ""), layout.digests[span]
            described = program.described.get(key) or layout.described.get(key or span, Weight(0))
            own_name = "" if HASHED_KEY.fullmatch(key) else key
            name = names.get(f"key:{key}" if key else digest, own_name)
            yield replace(described, size=span.size, name=name, digest=digest[:SHORT_DIGEST])


def _total(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    return dict(sorted(sum(map(Counter, counts), Counter[str]()).items()))


def span_digests(path: Path, origin: int, spans: Iterable[Span]) -> dict[Span, str]:
    """The SHA-256 of each span. Avoids mmap, whose pages would count as resident memory."""
    digests = {}
    with reading(path), path.open("rb", buffering=0) as file:
        for span in spans:
            digest = hashlib.sha256()
            file.seek(origin + span.start)
            for start in range(span.start, span.end, CHUNK_BYTES):
                digest.update(file.read(min(CHUNK_BYTES, span.end - start)))
            digests[span] = digest.hexdigest()
    return digests
