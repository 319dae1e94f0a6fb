"""Finds the lines that ask for a package, in requirements files and in scripts."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from bot.core.digests import digest
from bot.formats.files import as_utf8
from bot.measure.source.git import Commit

OTHER_MANIFEST = re.compile(
    r"(^|/)(setup\.(py|cfg)|environment\.ya?ml|Pipfile|pixi\.toml|Makefile|Dockerfile[\w.-]*"
    r"|requirements[\w.-]*\.in|torch_pin\.py|install_\w+\.py)$|\.sh$|^\.github/workflows/"
)
# A file that holds nothing but a version or a commit.
VERSION_FILE = re.compile(r"pins/(?:py)?(\w*torch)\.txt$|(?:^|/)\.?(\w*torch)[_-]version(\.txt)?$")
VERSIONS = r"(\d[\w.+*]*(?:\s*,\s*[=<>~!]+\s*\d[\w.*]*)*)"
REQUIREMENT = re.compile(rf"\b([a-z][\w-]*)(?:\[[\w,-]*\])?\s*([=<>~!]=|[<>])\s*{VERSIONS}", re.I)
# As in `TORCH_VERSION = "2.1"`, `pytorch:2.1` or `torch = {version = "^2.1"}`.
TORCH_SETTING = re.compile(
    rf"""\b(?:py)?((?:execu)?torch[a-z]*)(?:[_-](?:nightly[_-])?version)?["']?\s*(?:[:?]?=|:)\s*
    (?:\{{.*?version\W*?[=:]\s*)?["'v]*((?<=["'])[=<>~^]+)?\s*{VERSIONS}""",
    re.VERBOSE | re.IGNORECASE,
)
LOCATION = re.compile(
    r"[^\s\"']*torch[^\s\"'/]*\.whl|git\+\S*/(?:[\w-]*torch[\w-]*|ao)(?![\w/-])[^\s\"']*"
    r"|\w*torch_(?:ref|commit|tag)\W+\w[\w./-]*|\w*torch\w*==\$\S+",
    re.IGNORECASE,
)
INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[ =]*[\"']?([^\"']+)[\"']?")
EDITABLE = re.compile(r"^(?:-e|--editable)[ =]*")
FIND_LINKS = re.compile(r"(?:-f|--find-links)[ =]*(?:file:)?([^:]+)")
REMOTE = re.compile(r"(?<![\w+])(?!file:)[a-z+]+://\S+")
NAME_HINTS = (
    r"[#&]egg=([\w.-]+)",
    r"^([\w.-]+)(?:\[.*?\])?\s*@",
    r"/((?:execu)?torch)(?:\.git|[@\[]|-\d|/?$)",
)
ARCHIVE = re.compile(
    r"(?:[\w.\[\], -]+@\s*)?(?P<location>(?:file:(?://)?)?(?:\$\{PROJECT_ROOT\}/)?"
    r"(?P<path>[^;]+\.(?:whl|zip|tgz|tar\.\w+)))"
)


@dataclass(frozen=True, order=True)
class Line:
    text: str  # as uv is given it
    name: str = ""  # empty if the line does not tell
    specifier: str = ""
    is_direct: bool = False  # it gives a location, so a version does not identify it
    contents: str = ""  # a digest of the commit's files that it installs
    is_installable: bool = True
    applies: bool = True  # whether its marker holds on this machine


def text_of(content: bytes | None) -> str:
    return as_utf8(content or b"").decode(errors="backslashreplace")


def lines_in(text: str) -> list[str]:
    """The non-empty lines, without comments or hashes."""
    uncommented = "\n".join(re.sub(r"(^|\s)#.*", "", line) for line in text.splitlines())
    lines = uncommented.replace("\\\n", "").splitlines()
    return [kept for line in lines if (kept := re.sub(r"\s--hash[ =]\S+", "", line).strip())]


def read_requirements(commit: Commit, path: str, seen: set[str]) -> Iterator[tuple[str, Line]]:
    """Each line with its file, through every file that `path` includes."""
    seen.add(path)
    ((_, content),) = commit.read([path])
    for text in lines_in(text_of(content)):
        include = INCLUDE.fullmatch(text)
        included = _beside(path, include[1]) if include else ""
        if included not in commit.entries:
            yield path, parse_line(text, commit, path)
        elif included not in seen:
            yield from read_requirements(commit, included, seen)


def parse_line(text: str, commit: Commit, file: str) -> Line:
    if links := FIND_LINKS.fullmatch(text):
        location, contents = _locate(links[1], commit, file)
        if contents or Path(location).is_dir():
            return Line(f"--find-links {location}", is_direct=True, contents=contents)
    bare = EDITABLE.sub("", text)
    name, specifier, applies = _name_in(bare), "", True
    archive, is_remote = ARCHIVE.match(bare), REMOTE.search(bare)
    with suppress(InvalidRequirement):
        parsed = Requirement(bare)
        applies = not parsed.marker or parsed.marker.evaluate()
        if not (parsed.url or archive or bare != text):
            parsed.name = canonicalize_name(parsed.name)
            return Line(str(parsed), parsed.name, str(parsed.specifier), applies=applies)
    if bare.startswith("-") or not (archive or is_remote):
        # Skip options (the user chooses the index) and folders (already on the import path).
        return Line(text, name, is_direct=True, is_installable=False)
    contents = ""
    if archive:
        with suppress(ValueError):
            name, version, *_ = parse_wheel_filename(posixpath.basename(archive["path"]))
            specifier = f"=={version}"
        if not is_remote:
            location, contents = _locate(archive["path"], commit, file)
            bare = bare.replace(archive["location"], location)
    return Line(bare, name, specifier, True, contents, applies=applies)


def _name_in(text: str) -> str:
    found = next(filter(None, (re.search(pattern, text) for pattern in NAME_HINTS)), None)
    return canonicalize_name(found[1]) if found else ""


def _locate(path: str, commit: Commit, file: str) -> tuple[str, str]:
    """Where uv finds a local path from a checkout's root, and a digest of what is there."""
    path = path.strip().replace("\\", "/")
    for inside in (posixpath.normpath(path), _beside(file, path)):
        held = [
            f"{name} {entry.object}"
            for name, entry in commit.entries.items()
            if inside in (name, posixpath.dirname(name) or ".") and ARCHIVE.fullmatch(name)
        ]
        if held:
            return f"./{inside}", digest(held)
    return str(commit.repository.root / path), ""


def _beside(file: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), path.replace("\\", "/")))


def mentions(path: str, text: str) -> Iterator[Line]:
    code = "\n".join(lines_in(text))
    if named := VERSION_FILE.search(path):
        name = named[1] or named[2]
        yield Line(f"{name} {code}", name, is_direct=True)
        return
    for written, operator, versions in REQUIREMENT.findall(code) + TORCH_SETTING.findall(code):
        name, specifier = canonicalize_name(written), (operator or "==") + versions
        with suppress(InvalidSpecifier):
            specifier = str(SpecifierSet(specifier))
        yield Line(name + specifier, name, specifier)
    for location in LOCATION.findall(code):
        yield Line(location, is_direct=True)
