"""Measures a .pte file and its .ptd files, without torch and in constant memory."""

import hashlib
import mmap
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.run import Pte
from bot.formats.files import reading, refuse_lfs_pointer
from bot.formats.pte import parser
from bot.formats.pte.flatbuffer import DamageError
from bot.formats.pte.layout import FileLayout, Span
from bot.formats.pte.parser import BUNDLE_MAGIC, PTD_MAGIC, PTE_MAGIC

CHUNK_BYTES = 2**20
SAMPLE_BYTES = 256
FORMATS = {
    PTE_MAGIC: ("PTE", {PTE_MAGIC: parser.program_layout, BUNDLE_MAGIC: parser.bundle_layout}),
    PTD_MAGIC: ("PTD", {PTD_MAGIC: parser.data_layout}),
}


def read_pte(path: Path, data_files: Sequence[Path] = ()) -> Pte:
    """The facts of a program, over all its methods, with the bytes of its data files added."""
    layouts = {path: read_layout(path, PTE_MAGIC)}
    layouts |= {file: read_layout(file, PTD_MAGIC) for file in data_files}
    return measure(layouts)


def read_layout(path: Path, magic: bytes) -> FileLayout:
    kind, parsers = FORMATS[magic]
    with reading(path):
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path} is not a regular file. Name a {kind} file on disk.")
        with path.open("rb") as file:
            start = file.read(SAMPLE_BYTES)
            if not (parse := parsers.get(start[4:8])):
                refuse_lfs_pointer(path, start)
                raise InputError(f"{path} {_why_unreadable(start[4:8], magic)}")
            try:
                with (
                    mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
                    memoryview(mapped) as content,
                ):
                    layout = parse(content)
                layout.parts()
            except DamageError as error:
                message = f"{path} is cut off or damaged: {error}. Copy or export it again."
                raise InputError(message) from None
    return layout


def _why_unreadable(found: bytes, magic: bytes) -> str:
    kind, parsers = FORMATS[magic]
    for known in parsers:
        if re.fullmatch(known[:2] + rb"\d\d", found):
            return (
                f"is a {kind} of format {found.decode()}, and this drpte reads {known.decode()}. "
                "Upgrade drpte, or export the model again."
            )
    return f"is not a {kind} file: it lacks the mark {magic.decode()}. Export it again."


def measure(layouts: Mapping[Path, FileLayout]) -> Pte:
    methods = {name: each for layout in layouts.values() for name, each in layout.methods.items()}
    parts = _total(layout.parts() for layout in layouts.values())
    digests = [_digest(path, [Span(each.start, each.size)])[0] for path, each in layouts.items()]
    joined = hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()
    pte = Pte(
        size=sum(layout.size for layout in layouts.values()),
        digest=digests[0] if len(digests) == 1 else joined,
        parts=parts,
        duplicate_bytes=_duplicate_bytes(layouts),
    )
    if not methods:
        return pte
    return replace(
        pte,
        planned_memory=sum(method.planned_memory for method in methods.values()),
        kernel_calls=_total(method.kernel_calls for method in methods.values()),
        delegate_calls=_total(method.delegate_calls for method in methods.values()),
        methods=methods,
    )


def _total(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for count in counts:
        total.update(count)
    return dict(sorted((+total).items()))


def _duplicate_bytes(layouts: Mapping[Path, FileLayout]) -> int:
    """The bytes of every copy of a weight but the first."""
    # Size and first bytes tell most weights apart, which spares reading them a second time.
    alike: dict[tuple[int, str], list[tuple[Path, Span]]] = defaultdict(list)
    for path, layout in layouts.items():
        weights = [
            Span(layout.start + span.start, span.size)
            for span, part in layout.spans.items()
            if part == "weights"
        ]
        samples = [Span(span.start, min(span.size, SAMPLE_BYTES)) for span in weights]
        for span, sample in zip(weights, _digest(path, samples), strict=True):
            alike[span.size, sample].append((path, span))
    return sum(
        size * (len(copies) - len({_digest(path, [span])[0] for path, span in copies}))
        for (size, _), copies in alike.items()
        if len(copies) > 1
    )


def _digest(path: Path, spans: Iterable[Span]) -> list[str]:
    """The SHA-256 of each span. Avoids mmap, whose pages would count as resident memory."""
    digests = []
    with reading(path), path.open("rb", buffering=0) as file:
        for span in spans:
            digest = hashlib.sha256()
            file.seek(span.start)
            for start in range(span.start, span.end, CHUNK_BYTES):
                digest.update(file.read(min(CHUNK_BYTES, span.end - start)))
            digests.append(digest.hexdigest())
    return digests
