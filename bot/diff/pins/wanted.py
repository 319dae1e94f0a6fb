"""Finds what a commit asks to have installed, and whether its side really runs on that."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from bot.core.errors import InputError
from bot.core.run import Pin
from bot.diff.git import Commit
from bot.diff.native import BUILD_SCRIPTS
from bot.diff.package_layout import PackageLayout
from bot.diff.pins.package_sources import index_lines, with_sources
from bot.diff.pins.requirements import (
    NEVER_LOOKED_UP,
    OTHER_MANIFEST,
    VERSION_FILE,
    Line,
    mentions,
    parse_line,
    read_requirements,
    text_of,
)
from bot.system.redaction import without_passwords

PINNED = ("executorch", "torch")
LOCK_FILE = re.compile(r"(^|/)(uv|poetry|pdm)\.lock$")
MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|[\w.-]*(requirements|constraints)[\w.-]*\.txt"
    r"|requirements/[\w.-]+\.txt)$"
)
Asked = list[tuple[str, Line]]  # each line with its file


@dataclass(frozen=True)
class Pins:
    wanted: tuple[tuple[str, Line], ...] = ()  # what uv is to install, each line with its file
    noticed: tuple[tuple[str, Line], ...] = ()  # pins that uv is not given, but a model may need

    @property
    def requirements(self) -> tuple[Line, ...]:
        """The options keep their order, since the first index that has a name gives it."""
        lines = dict.fromkeys(line for _, line in self.wanted)
        return tuple(sorted(lines, key=lambda line: "" if line.option else repr(line)))

    def met_by(self, versions: Mapping[str, str]) -> bool:
        return all(_admits(line, versions) for line in self.requirements)

    def unmoved_since(self, other: "Pins") -> set[str]:
        """The packages whose pins did not change. All torch packages move with executorch."""
        moved = {line.name for line in {*self.requirements} ^ {*other.requirements}}
        names = {line.name for line in self.requirements} | {*PINNED}
        if moved & {*PINNED}:
            moved |= {name for name in names if "torch" in name}
        return set() if "" in moved else names - moved - {""}

    def recorded(
        self, versions: Mapping[str, str], *, installed: bool = False, read: Collection[str] = ()
    ) -> tuple[Pin, ...]:
        """`installed`: uv made the environment from these. `read`: the files that `build` read."""
        pins = set()
        for lines, by_uv in ((self.wanted, installed), (self.noticed, False)):
            for file, line in lines:
                is_exact = re.fullmatch(r"==[^,*]+", line.specifier) and not line.is_direct
                is_followed = by_uv or file in read or not line.applies
                met = by_uv or bool((is_followed or is_exact) and _admits(line, versions))
                text = line.text + (f" (contents {line.contents[:7]})" if line.contents else "")
                text = without_passwords(text)
                pins.add(Pin(file, line.name, text, versions.get(line.name, ""), met, is_followed))
        return tuple(sorted(pins, key=repr))


def _admits(line: Line, versions: Mapping[str, str]) -> bool:
    if not (line.name and line.applies):
        return True
    with suppress(KeyError, InvalidSpecifier):
        version = versions[line.name]
        # A nightly build stands for the release that it leads to.
        candidates = (version, version.partition(".dev")[0])
        return any(SpecifierSet(line.specifier).contains(each, True) for each in candidates)
    return False


def pins_of(commit: Commit, layout: PackageLayout | None = None) -> Pins:
    patterns = (MANIFEST, OTHER_MANIFEST, LOCK_FILE, VERSION_FILE)
    paths = [p for p in commit.entries if not layout or BUILD_SCRIPTS.match(p, len(layout.root))]
    paths = [path for path in paths if any(pattern.search(path) for pattern in patterns)]
    texts = {path: text_of(content) for path, content in commit.read(paths)}
    if layout:
        found = [(path, line) for path in texts for line in mentions(path, texts[path])]
        return Pins(noticed=tuple(pin for pin in found if "torch" in pin[1].name))

    asked: dict[str, Asked] = {}
    others: Asked = []
    locks = {path: _toml(path, text) for path, text in texts.items() if LOCK_FILE.search(path)}
    for path, text in texts.items():
        if path.endswith("pyproject.toml"):
            needed, optional = _project_lines(commit, path, _toml(path, text))
            asked[path] = [(path, line) for line in needed]
            others += [(path, line) for line in optional]
        elif MANIFEST.search(path):
            asked[path] = list(read_requirements(commit, path, set()))
        elif path not in locks:
            others += [(path, line) for line in mentions(path, text)]

    # An example or a tool deeper in the tree can pin something else.
    relevant = [p for p, lines in asked.items() if any(line.name in PINNED for _, line in lines)]
    relevant += [path for path in locks if re.search(r'name = "(execu)?torch"', texts[path])]
    depth = min((path.count("/") for path in relevant), default=0)
    topmost = [path for path in relevant if path.count("/") == depth]
    ours = [pin for path in topmost for pin in _sourced(commit, path, asked.pop(path, []), texts)]
    if any(line.option == NEVER_LOOKED_UP or line.text == "-e ." for _, line in ours):
        ours += asked.pop("pyproject.toml", [])  # what the root's own package depends on
    own = {line.value for _, line in ours if line.option == NEVER_LOOKED_UP}
    ours = [pin for pin in ours if pin[1].name not in own] + _indexes_for(commit, topmost)
    others += [pin for lines in asked.values() for pin in lines if pin not in ours]
    needs = {line.name for _, line in ours if line.applies and not line.is_direct}
    needs |= {*PINNED, "numpy", "torchao"}
    for path, lock in locks.items():
        for line in _locked(lock):
            (ours if path in topmost and line.name in needs else others).append((path, line))
    noticed = [pin for pin in ours if not pin[1].is_installable] + _used(commit, others)
    return Pins(tuple(pin for pin in ours if pin[1].is_installable), tuple(noticed))


def _sourced(commit: Commit, manifest: str, pins: Asked, texts: Mapping[str, str]) -> Asked:
    """A requirements file takes the sources of the pyproject.toml beside it, or at the root."""
    if manifest.endswith(".txt"):
        beside = posixpath.join(posixpath.dirname(manifest), "pyproject.toml")
        for path in filter(texts.__contains__, dict.fromkeys([beside, "pyproject.toml"])):
            project = _toml(path, texts[path])
            pins = [
                (file, sourced)
                for file, group in groupby(pins, key=lambda pin: pin[0])
                for sourced in with_sources(commit, path, project, [line for _, line in group])
            ]
    return pins


def _indexes_for(commit: Commit, manifests: list[str]) -> Asked:
    """The indexes that TOML files name, beside these manifests or at the root."""
    folders = dict.fromkeys([*map(posixpath.dirname, manifests), ""] if manifests else [])
    paths = [
        posixpath.join(each, name) for each in folders for name in ("uv.toml", "pyproject.toml")
    ]
    return [
        (path, line)
        for path, content in commit.read([path for path in paths if path in commit.entries])
        for line in index_lines(commit, path, _toml(path, text_of(content)))
    ]


def _used(commit: Commit, pins: Asked) -> Asked:
    """The lines that a model can depend on: torch packages, and those that are imported."""
    imported = {"numpy"}
    if pins:
        search = ("grep", "-hIoE", r"^\s*(import|from) \w+", commit.sha, "--", "*.py", ":!docs")
        imported.update((commit.repository.ask(*search) or "").lower().split())
    imported -= {"pytest", "setuptools"}
    return [
        (file, line)
        for file, line in pins
        if "torch" in (line.name or line.text.lower()) or line.name.replace("-", "_") in imported
        if not file.startswith("docs/")
    ]


def _toml(path: str, text: str) -> dict[str, Any]:
    try:
        return msgspec.toml.decode(text, type=dict[str, Any])
    except msgspec.DecodeError as error:
        if "torch" not in text.lower():
            return {}  # such as a template for other projects
        raise InputError(f"{path} is not valid TOML: {error}. Fix that file.") from None


def _project_lines(
    commit: Commit, path: str, pyproject: dict[str, Any]
) -> tuple[list[Line], list[Line]]:
    """The lines to install, and the others."""
    project = pyproject.get("project", {})
    extras = project.get("optional-dependencies", {})
    groups = pyproject.get("dependency-groups", {})
    needed, optional = list(project.get("dependencies", [])), list[str]()
    for group in (*extras.values(), *groups.values()):
        (needed if "executorch" in str(group) else optional).extend(group)

    def parsed(lines: list[Any]) -> list[Line]:
        return [parse_line(line, commit, path) for line in lines if type(line) is str]

    tool = pyproject.get("tool", {})
    sources = [
        Line(f"{name} {source}", canonicalize_name(name), is_direct=True)
        for table in (tool.get("uv", {}).get("sources"), tool.get("poetry", {}).get("dependencies"))
        for name, source in (table or {}).items()
        if isinstance(source, list) or (isinstance(source, dict) and "version" not in source)
    ]
    rest = mentions(path, repr([tool, pyproject.get("build-system")]))
    wanted = with_sources(commit, path, pyproject, parsed(needed))
    followed = {line.name for line in wanted if line.is_direct}
    return wanted, [*parsed(optional), *(s for s in sources if s.name not in followed), *rest]


def _locked(lock: dict[str, Any]) -> Iterator[Line]:
    versions = defaultdict(set)
    for package in lock.get("package", []):
        name, source = canonicalize_name(package["name"]), package.get("source", {})
        if source and "registry" not in source and source.get("type") != "legacy":
            yield Line(f"{name} {source}", name, is_direct=True, is_installable=False)
        elif "version" in package:
            versions[name].add(package["version"].partition("+")[0])
    for name, found in versions.items():
        # If the lock has a version for each platform, we cannot tell which to install.
        for version in sorted(found):
            yield Line(f"{name}=={version}", name, f"=={version}", is_installable=len(found) == 1)
