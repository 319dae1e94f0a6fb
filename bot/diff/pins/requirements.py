"""Finds the lines that ask for a package, in requirements files and in scripts."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from bot.core.digests import digest
from bot.diff.git import SUBMODULE, Commit
from bot.formats.files import as_utf8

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
OPTION = re.compile(r"(--[a-z-]+|-[if])[ =]*[\"']?([^\s\"']*)[\"']?")
NEXT_OPTION = re.compile(r"\s+(?=--[a-z]|-[cfir])")
# The variable through which uv takes each option about where packages come from.
OPTION_VARIABLES = {
    **dict.fromkeys(("-i", "--index-url", "--default-index"), "UV_DEFAULT_INDEX"),
    **dict.fromkeys(("--extra-index-url", "--extra-index", "--index"), "UV_INDEX"),
    "--index-strategy": "UV_INDEX_STRATEGY",
    "--trusted-host": "UV_INSECURE_HOST",
    "--pre": "UV_PRERELEASE",
}
PINNED_INDEX, NEVER_LOOKED_UP = "pinned index", "never looked up"
COMPILED_PROJECTS = ("executorch", "torch", "pytorch", "torchao", "ao")
FOLDER = re.compile(r"(?:[\w.-]+\s*@\s*)?(?:file:)?([\w./-]+)(\[[\w, -]*\])?(?:#egg=\S+)?")
PROJECT_FILE = re.compile(r"(^|/)(pyproject\.toml|setup\.(py|cfg))$")
PROJECT_NAME = re.compile(rb"""(?m)(?:^\s*|setup\(\s*)name\s*=\s*["']?([\w.-]+)""")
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


@dataclass(frozen=True)
class Line:
    text: str  # as uv is given it
    name: str = ""  # empty if the line does not tell
    specifier: str = ""
    is_direct: bool = False  # it gives a location, so a version does not identify it
    contents: str = ""  # a digest of the commit's files that it installs
    is_installable: bool = True
    applies: bool = True  # whether its marker holds on this machine
    option: str = ""  # if it only says where packages come from: uv's variable, or one of ours
    value: str = ""  # of the option


def requirement(name: str, specifier: str = "") -> Line:
    return Line(name + specifier, name, specifier)


def never_looked_up(name: str) -> Line:
    """The name of a commit's own package may belong to a stranger on a public index."""
    return Line(f"{name} from the checkout", option=NEVER_LOOKED_UP, value=name)


def project_name(commit: Commit, folder: str) -> str:
    """Returns nothing if the folder holds no project, or its files do not spell out a name."""
    for path, content in commit.read(_project_files(commit, folder)):
        if path.endswith(".toml"):
            with suppress(msgspec.DecodeError, KeyError, TypeError):
                tables = msgspec.toml.decode(text_of(content))
                return canonicalize_name(
                    str((tables.get("project") or tables["tool"]["poetry"])["name"])
                )
        elif (name := PROJECT_NAME.search(content or b"")) and (
            path.endswith(".cfg") or re.search(rb"[\"']", name[0])
        ):
            return canonicalize_name(name[1].decode())
    return ""


def _project_files(commit: Commit, folder: str) -> list[str]:
    names = ("pyproject.toml", "setup.cfg", "setup.py")
    return [p for name in names if (p := posixpath.normpath(f"{folder}/{name}")) in commit.entries]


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
    for text in (each for line in lines_in(text_of(content)) for each in _options_apart(line)):
        include = INCLUDE.fullmatch(text)
        included = _beside(path, include[1]) if include else ""
        if included not in commit.entries:
            yield path, parse_line(text, commit, path)
        elif included not in seen:
            yield from read_requirements(commit, included, seen)


def _options_apart(line: str) -> list[str]:
    """pip takes several options on one line. Those after `-e` belong to that package."""
    return NEXT_OPTION.split(line) if line[0] == "-" and not EDITABLE.match(line) else [line]


def parse_line(text: str, commit: Commit, file: str) -> Line:
    if links := FIND_LINKS.fullmatch(text):
        location, contents = _locate(links[1], commit, file)
        if contents or Path(location).is_dir():
            return Line(f"--find-links {location}", is_direct=True, contents=contents)
    if option := OPTION.fullmatch(text):
        if variable := OPTION_VARIABLES.get(option[1]):
            return Line(text, is_direct=True, option=variable, value=option[2] or "allow")
        if option[1] == "--no-index" or (
            option[1] in ("-f", "--find-links") and REMOTE.search(text)
        ):
            return Line(f"--find-links {option[2]}" if option[2] else text, is_direct=True)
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
        folder = _folder_line(bare, commit, file)
        return folder or Line(text, name, is_direct=True, is_installable=False)
    contents = ""
    if archive:
        with suppress(ValueError):
            name, version, *_ = parse_wheel_filename(posixpath.basename(archive["path"]))
            specifier = f"=={version}"
        if not is_remote:
            location, contents = _locate(archive["path"], commit, file)
            bare = bare.replace(archive["location"], location)
    return Line(bare, name, specifier, True, contents, applies=applies)


def _folder_line(text: str, commit: Commit, file: str) -> Line | None:
    """Reads a project's folder. The root needs no install, and torch's projects need `build`."""
    if not (match := FOLDER.fullmatch(text)):
        return None
    for folder in (posixpath.normpath(match[1]), _beside(file, match[1])):
        entry, files = commit.entries.get(folder), _project_files(commit, folder)
        name = project_name(commit, folder)
        if (name or posixpath.basename(folder)) in COMPILED_PROJECTS:
            return None
        if files and folder == ".":
            return never_looked_up(name) if name else None
        if files or (entry and entry.mode == SUBMODULE and commit.submodules()[folder]):
            # Each side imports its own commit's copy of a package that is known by name.
            inside = (path for path in commit.entries if f"{path}/".startswith(f"{folder}/"))
            contents = digest(
                f"{p} {commit.entries[p].object}" for p in (files if name else inside)
            )
            return Line(f"./{folder}{match[2] or ''}", name, is_direct=True, contents=contents)
    return None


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
        yield requirement(name, specifier)
    for location in LOCATION.findall(code):
        yield Line(location, is_direct=True)
