"""Finds what a commit asks to have installed, and whether its side really runs on that."""

import posixpath
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from bot.core.run import Pin
from bot.diff.git import Commit
from bot.diff.native import BUILD_SCRIPTS
from bot.diff.package_layout import layout_of
from bot.diff.pins.requirements import (
    NEVER_LOOKED_UP,
    OTHER_MANIFEST,
    VERSION_FILE,
    Line,
    mentions,
    read_requirements,
    text_of,
)
from bot.diff.pins.toml_files import TomlFile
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

    @property
    def files(self) -> list[str]:
        return sorted({file for file, _ in self.wanted + self.noticed})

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
        """`installed` says that uv installed these pins, and `read` which files `build` read."""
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


@lru_cache(4)
def pins_of(commit: Commit) -> Pins:
    layout, patterns = layout_of(commit), (MANIFEST, OTHER_MANIFEST, LOCK_FILE, VERSION_FILE)
    paths = [p for p in commit.entries if not layout or BUILD_SCRIPTS.match(p, len(layout.root))]
    paths = [path for path in paths if any(pattern.search(path) for pattern in patterns)]
    texts = {path: text_of(content) for path, content in commit.read(paths)}
    if not layout:
        return _pins_of_application(commit, texts)
    found = [(path, line) for path in texts for line in mentions(path, texts[path])]
    return Pins(noticed=tuple(pin for pin in found if "torch" in pin[1].name))


def _pins_of_application(commit: Commit, texts: Mapping[str, str]) -> Pins:
    asked: dict[str, Asked] = {}
    others: Asked = []
    locks = [path for path in texts if LOCK_FILE.search(path)]
    for path, text in texts.items():
        if path.endswith("pyproject.toml"):
            needed, optional = TomlFile(commit, path, text).dependencies()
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
    ours = [pin for path in topmost for pin in _with_sources(commit, path, asked.pop(path, []))]
    if any(line.option == NEVER_LOOKED_UP or line.text == "-e ." for _, line in ours):
        ours += asked.pop("pyproject.toml", [])  # The root's own package depends on these.
    own = {line.value for _, line in ours if line.option == NEVER_LOOKED_UP}
    ours = [pin for pin in ours if pin[1].name not in own]
    for path, file in _toml_files_near(commit, topmost, "uv.toml", "pyproject.toml"):
        ours += [(path, line) for line in file.index_lines()]
    others += [pin for lines in asked.values() for pin in lines if pin not in ours]
    needs = {line.name for _, line in ours if line.applies and not line.is_direct}
    needs |= {*PINNED, "numpy", "torchao"}
    for path in locks:
        for line in TomlFile(commit, path, texts[path]).locked():
            (ours if path in topmost and line.name in needs else others).append((path, line))
    noticed = [pin for pin in ours if not pin[1].is_installable] + _used(commit, others)
    return Pins(tuple(pin for pin in ours if pin[1].is_installable), tuple(noticed))


def _with_sources(commit: Commit, manifest: str, pins: Asked) -> Asked:
    """A requirements file takes the sources of a pyproject.toml near it."""
    if manifest.endswith(".txt"):
        for _, project in _toml_files_near(commit, [manifest], "pyproject.toml"):
            pins = [(file, each) for file, line in pins for each in project.with_source(line)]
    return pins


def _toml_files_near(commit: Commit, paths: list[str], *names: str) -> list[tuple[str, TomlFile]]:
    """Those beside the paths come first, and then those at the root."""
    folders = dict.fromkeys([*map(posixpath.dirname, paths), ""] if paths else [])
    files = [posixpath.join(folder, name) for folder in folders for name in names]
    contents = commit.read([file for file in files if file in commit.entries])
    return [(file, TomlFile(commit, file, text_of(content))) for file, content in contents]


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
