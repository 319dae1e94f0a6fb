"""Measures an ELF or Mach-O file, or a static library, less debug information and build paths."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bot.core.binary import STRINGS, Binary
from bot.core.errors import InputError
from bot.formats.files import reading
from bot.formats.native.archives import ARCHIVE, members
from bot.formats.native.names import group_of

ELF, UNIVERSAL = b"\x7fELF", b"\xca\xfe\xba\xbe"
MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
MOST_BYTES = 4 * 2**30
# The folders in a source file's path, as __FILE__ leaves them.
SOURCE_FOLDER = re.compile(
    rb"(?<![\w./+@-])(?:[\w.+@-]*/)+(?=[\w.+-]+\.(?:[ch](?:c|pp|xx)?|mm?|inc|cu)\b)"
)
# A library's search path, and the Xs or zeros that patchelf and CMake leave of an earlier one.
SEARCH_PATH = re.compile(rb"(?<=\0)(?:[^\0/$]*[/$][^\0]*|X{4,})?\0")
# An object file has a section for each function.
OWN_SECTION = re.compile(r"(\.(?:text|rodata|data\.rel\.ro|data|bss|gcc_except_table))(\..*)?$")
SYMBOL_TYPES = ("FUNC", "OBJECT", "TLS", "GNU_IFUNC")


class Piece(NamedTuple):
    section: str
    size: int
    symbol: str = ""  # demangled; empty for a whole section


def is_native(path: Path) -> bool:
    with reading(path):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(8)
    # A Java class starts as a universal binary does, and then has a version of 45 or more.
    is_universal = start[:4] == UNIVERSAL and int.from_bytes(start[4:], "big") < 32
    return start[:4] in (ELF, *MACH_O) or is_universal or start == ARCHIVE


def _parsed(path: Path) -> Iterator[tuple[Any, bool, str]]:
    """Each object or slice, whether it is ELF, and a prefix for its sections."""
    import lief  # which takes longer to import than all of drpte

    lief.logging.disable()
    with path.open("rb") as file:
        start = file.read(8)
    sources: Iterable[Any] = members(path) if start == ARCHIVE else [path]
    for source in sources:
        head, size = (start, path.stat().st_size) if source is path else (source, len(source))
        is_elf = head.startswith(ELF)
        # The slices of a Mach-O file are freed with it, so it keeps a name.
        whole: Any = (lief.ELF if is_elf else lief.MachO).parse(source)
        if not whole or (is_elf and _end_of_table(whole.header) > size):
            raise InputError(f"{path} is cut off, damaged or not machine code. Build it again.")
        slices = [whole] if is_elf else list(whole)
        for each in slices:
            yield each, is_elf, f"{each.header.cpu_type.name.lower()} " if len(slices) > 1 else ""


def read_binary(path: Path) -> Binary:
    with reading(path):
        if (file_size := path.stat().st_size) > MOST_BYTES:
            raise InputError(f"{path} is over {MOST_BYTES >> 30} GiB. Strip its debug information.")
        return _measured(path, file_size)


def _measured(path: Path, file_size: int) -> Binary:
    sections: Counter[str] = Counter()
    named: dict[str, Counter[str]] = defaultdict(Counter)
    digest = hashlib.sha256()
    for each, is_elf, prefix in _parsed(path):
        for section, name in _elf_sections(each) if is_elf else _mach_o_sections(each):
            content = bytes(section.content)
            if len(content) < section.size and section.offset and section.type.name != "NOBITS":
                raise InputError(f"{path} is cut off or damaged. Build or copy it again.")
            digest.update(content)
            pattern = SOURCE_FOLDER if STRINGS.search(name) else name == ".dynstr" and SEARCH_PATH
            paths = pattern.findall(content) if pattern else []
            sections[prefix + name] += section.size - sum(map(len, paths))
        for piece in _elf_symbols(each) if is_elf else _mach_o_symbols(each):
            if prefix + piece.section in sections and (group := group_of(piece.symbol)):
                named[prefix + piece.section][group] += piece.size
    if not +sections:
        causes = "It is cut off, has no section table, or is an object for link-time optimization"
        raise InputError(f"{path} has no loaded section. {causes}.")
    symbols = _with_the_unnamed(named, sections) if named else None
    return Binary((+sections).total(), digest.hexdigest(), dict(+sections), symbols, file_size)


def _with_the_unnamed(named: dict[str, Counter[str]], sections: Counter[str]) -> dict[str, int]:
    symbols: Counter[str] = Counter()
    for section, size in sections.items():
        symbols.update(named[section])
        symbols[f"(unnamed, in {section})"] = size - named[section].total()
    return dict(+symbols)


def _end_of_table(header: Any) -> int:
    return int(header.section_header_offset + header.numberof_sections * header.section_header_size)


def _elf_name(section: Any) -> str:
    name = _text(section.name)
    return found[1] if (found := OWN_SECTION.match(name)) else name


def _text(name: str | bytes) -> str:
    return name.decode(errors="replace") if isinstance(name, bytes) else name


def _elf_sections(elf: Any) -> Iterator[tuple[Any, str]]:
    loaded = (section for section in elf.sections if section.flags & 2)  # SHF_ALLOC
    return ((section, _elf_name(section)) for section in loaded)


def _elf_symbols(elf: Any) -> Iterator[Piece]:
    """Each place once, since a constructor, for one, has two names."""
    sections = dict(enumerate(map(_elf_name, elf.sections)))
    places: dict[tuple[int, int], Any] = {}
    for symbol in elf.symtab_symbols:
        if symbol.size and symbol.shndx in sections and symbol.type.name in SYMBOL_TYPES:
            known = places.setdefault((symbol.shndx, symbol.value), symbol)
            if (-symbol.size, _text(symbol.name)) < (-known.size, _text(known.name)):
                places[symbol.shndx, symbol.value] = symbol
    for (index, _), symbol in places.items():
        yield Piece(sections[index], symbol.size, _text(symbol.demangled_name or symbol.name))


def _demangled(name: str) -> str:
    """LIEF demangles only for ELF, whose scheme is the same."""
    import lief

    symbol = lief.ELF.Symbol()
    symbol.name = name
    return _text(symbol.demangled_name) or name


def _mach_o_name(section: Any) -> str:
    return f"{_text(section.segment_name)},{_text(section.name)}"


def _mach_o_sections(binary: Any) -> Iterator[tuple[Any, str]]:
    loaded = (each for each in binary.sections if each.segment_name not in ("__DWARF", "__LD"))
    return ((section, _mach_o_name(section)) for section in loaded)


def _mach_o_symbols(binary: Any) -> Iterator[Piece]:
    """Mach-O stores no sizes, so a symbol runs to the next one."""
    starts: dict[int, dict[int, str]] = defaultdict(dict)
    has_locals = False
    for symbol in binary.symbols:
        if symbol.raw_type & 0xEE == 0x0E:  # defined in a section, and no debugger's entry
            has_locals |= not symbol.raw_type & 1
            name = _demangled(_text(symbol.name).removeprefix("_"))
            places = starts[symbol.numberof_sections]
            places[symbol.value] = min(
                name, places.get(symbol.value, name), key=lambda n: (not group_of(n), n)
            )
    # Stripping leaves the exported names, each of which would take the bytes that follow it.
    is_stripped = not has_locals and binary.header.file_type.name != "OBJECT"
    for number, section in enumerate(() if is_stripped else binary.sections, 1):
        end = section.virtual_address + section.size
        for start, name in sorted(starts[number].items(), reverse=True):
            if section.virtual_address <= start < end:
                yield Piece(_mach_o_name(section), end - start, name)
                end = start
