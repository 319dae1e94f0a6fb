"""Measures an ELF or Mach-O file, or a static library, less debug information and build paths."""

import hashlib
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bot.core.binary import STRINGS, Binary
from bot.core.errors import InputError
from bot.formats.native.containers import UNIVERSAL, damaged, objects, unsupported
from bot.formats.native.names import group_of

ELF, MACH_O = re.compile(rb"\x7fELF"), re.compile(rb"[\xce\xcf]\xfa\xed\xfe")
MACH_O_HEADER_BYTES = 32
BITCODE = re.compile(rb"BC\xc0\xde|\xde\xc0\x17\x0b")
NATIVE_START = re.compile(
    b"|".join([rb"!<(arch|thin)>\n", *(each.pattern for each in (ELF, MACH_O, BITCODE, UNIVERSAL))])
)
LTO, APPENDED, OTHER = "(LTO code)", "(appended data)", "(other members)"
# These sections and types serve only a debugger or the linker. All others ship, loaded or not.
FOR_DEBUGGING = re.compile(
    r"\.(z?debug|stab|gdb_index|comment$|gnu[._](debug(lto|link|altlink)|build\.attr)|GCC\.command)"
)
FOR_LINKING = re.compile(r"SHT_NULL|SYMTAB|STRTAB|C?RELA?$|GROUP|LLVM_ADDRSIG")
MOST_BYTES = 2**48
# __FILE__ leaves the folders of a source file's path among the strings.
SOURCE_FOLDER = re.compile(
    rb"(?<![\w./+@-])(?:[\w.+@-]*/)+(?=[\w.+-]+\.(?:[ch](?:c|pp|xx)?|mm?|inc|cu)\b)"
)
# This matches a search path, and the Xs or zeros that patchelf and CMake leave of an earlier one.
SEARCH_PATH = re.compile(rb"(?<=\0)(?:[^\0/$]*[/$][^\0]*|X{4,})?\0")
# An object file has a section for each function.
OWN_SECTION = re.compile(r"(\.(?:text|rodata|data\.rel\.ro|data|bss|gcc_except_table))(\..*)?$")
SYMBOL_TYPES = ("FUNC", "OBJECT", "TLS", "GNU_IFUNC")


class Piece(NamedTuple):
    section: str
    size: int
    symbol: str = ""  # demangled; empty for a whole section


def measure_binary(content: bytes, path: Path, depth: int = 0) -> Binary:
    """`depth` is how many archives or packages are around the file."""
    sections: Counter[str] = Counter()
    named: dict[str, Counter[str]] = defaultdict(Counter)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # LIEF warns of each type that it does not know.
            parts = objects(content, path, depth)
            pieces = [(cpu, piece) for cpu, each in parts for piece in _pieces(each, path)]
    except UnicodeDecodeError:
        raise damaged(path) from None
    if sum(piece.size for _, piece in pieces) > MOST_BYTES:
        raise damaged(path)
    if {piece.section for _, piece in pieces} == {OTHER}:
        raise unsupported(path)
    for cpu, (section, size, symbol) in pieces:
        if not symbol:
            sections[cpu + section] += size
        elif cpu + section in sections and (group := group_of(symbol)):
            named[cpu + section][group] += size
    is_stripped = not named and not any(name.endswith(LTO) for name in sections)
    symbols = None if is_stripped else _with_the_unnamed(named, sections)
    digest = hashlib.sha256(content).hexdigest()
    return Binary((+sections).total(), digest, dict(+sections), symbols, len(content))


def _section(name: str, section: Any) -> Piece:
    """Leaves out the paths in it, which depend on where it was built."""
    pattern = SOURCE_FOLDER if STRINGS.search(name) else name == ".dynstr" and SEARCH_PATH
    paths = pattern.findall(bytes(section.content)) if pattern else []
    return Piece(name, section.size - sum(map(len, paths)))


def _pieces(content: bytes, path: Path) -> Iterator[Piece]:
    """The sections of one object file, and then its symbols."""
    import lief  # It takes longer to import than all of drpte.

    lief.logging.disable()
    if ELF.match(content):
        if not (elf := lief.ELF.parse(content)) or (end := _end_of_elf(elf)) > len(content):
            raise damaged(path)
        if not elf.sections:
            raise InputError(f"{path} is cut off, or has no section table. Build it again.")
        yield from (*_elf_sections(elf), *_elf_symbols(elf))
    elif MACH_O.match(content):
        whole: Any = lief.MachO.parse(content)  # Its slice is freed with it, so it keeps a name.
        if not whole or (end := _end_of_mach_o(binary := whole.at(0))) > len(content):
            raise damaged(path)
        if len(binary.commands) < binary.header.nb_cmds:  # LIEF drops those it cannot read.
            raise damaged(path)
        yield from (*_mach_o_sections(binary), *_mach_o_symbols(binary))
    else:
        end = len(content)
        yield Piece(LTO if BITCODE.match(content) else OTHER, end)
    # An archive pads each member to 8 bytes.
    if len(content) - end >= 8:
        yield Piece(APPENDED, len(content) - end)


def _with_the_unnamed(named: dict[str, Counter[str]], sections: Counter[str]) -> dict[str, int]:
    symbols: Counter[str] = Counter()
    for section, size in sections.items():
        symbols.update(named[section])
        symbols[f"(unnamed, in {section})"] = size - named[section].total()
    return dict(+symbols)


def _end_of_elf(elf: Any) -> int:
    header = elf.header
    count = max(header.numberof_sections, len(elf.sections))  # The header's is 0 past 65,279.
    stored = (each.offset + each.size for each in elf.sections if _kind(each.type) != "NOBITS")
    loaded = (each.file_offset + each.physical_size for each in elf.segments)
    table = header.section_header_offset + count * header.section_header_size
    return int(max([table, *stored, *loaded]))


def _elf_name(section: Any) -> str:
    name = _text(section.name)
    if name.startswith((".gnu.lto_", ".llvm.lto")):  # GCC's names end in a random number.
        return LTO
    return found[1] if (found := OWN_SECTION.match(name)) else name


def _kind(value: object) -> str:
    """LIEF gives a bare number for a type that it does not know."""
    return getattr(value, "name", "")


def _text(name: str | bytes) -> str:
    return name.decode(errors="replace") if isinstance(name, bytes) else name


def _elf_sections(elf: Any) -> Iterator[Piece]:
    """A file of debug information lists its program's sections, but does not hold the code."""
    holds_no_code = any(s.name == ".text" and _kind(s.type) == "NOBITS" for s in elf.sections)
    for section in () if holds_no_code else elf.sections:
        name, is_loaded = _elf_name(section), section.flags & 2
        if is_loaded or not (FOR_DEBUGGING.match(name) or FOR_LINKING.match(_kind(section.type))):
            yield _section(name, section)


def _elf_symbols(elf: Any) -> Iterator[Piece]:
    """Counts each place once, since a function such as a constructor can have two names."""
    sections = dict(enumerate(map(_elf_name, elf.sections)))
    places: dict[tuple[int, int], Any] = {}
    for symbol in elf.symtab_symbols:
        if symbol.size and symbol.shndx in sections and _kind(symbol.type) in SYMBOL_TYPES:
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


def _end_of_mach_o(binary: Any) -> int:
    """An object file's relocations and symbols lie outside its segment, with their names last."""
    ends = [MACH_O_HEADER_BYTES, *(each.file_offset + each.file_size for each in binary.segments)]
    if table := binary.symbol_command:
        ends.append(table.strings_offset + table.strings_size)
    return int(max(ends))


def _mach_o_sections(binary: Any) -> Iterator[Piece]:
    """A dSYM file lists its program's sections, but holds only debug information."""
    for section in () if _kind(binary.header.file_type) == "DSYM" else binary.sections:
        if section.segment_name not in ("__DWARF", "__LD"):
            yield _section(_mach_o_name(section), section)


def _mach_o_symbols(binary: Any) -> Iterator[Piece]:
    """Mach-O stores no sizes, so a symbol runs to the next one."""
    starts: dict[int, dict[int, str]] = defaultdict(dict)
    has_locals = False
    for symbol in binary.symbols:
        if symbol.raw_type & 0xEE == 0x0E:  # It is in a section, and is not for a debugger.
            has_locals |= not symbol.raw_type & 1
            name = _demangled(_text(symbol.name).removeprefix("_"))
            places = starts[symbol.numberof_sections]
            places[symbol.value] = min(
                name, places.get(symbol.value, name), key=lambda n: (not group_of(n), n)
            )
    # Stripping leaves the exported names, each of which would take the bytes that follow it.
    is_stripped = not has_locals and _kind(binary.header.file_type) != "OBJECT"
    for number, section in enumerate(() if is_stripped else binary.sections, 1):
        end = section.virtual_address + section.size
        for start, name in sorted(starts[number].items(), reverse=True):
            if section.virtual_address <= start < end:
                yield Piece(_mach_o_name(section), end - start, name)
                end = start
