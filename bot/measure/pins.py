"""Finds what an application's commit asks to have installed."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bot.core.errors import InputError
from bot.measure.git import Commit

PINNED = ("executorch", "torch")
LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")
MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|(uv|poetry|pdm)\.lock|[\w.-]*(requirements|constraints)[\w.-]*\.txt"
    r"|requirements/[\w.-]+\.txt)$"
)
# Other files that can hold a pin. We cannot install from them, but must notice when they move it.
OTHER_MANIFEST = re.compile(
    r"(^|/)(setup\.(py|cfg)|environment\.ya?ml|Pipfile|pixi\.toml|Makefile|Dockerfile[\w.-]*)$"
    r"|\.sh$|^\.github/workflows/"
)
ANY_PIN = re.compile(r"torch\w*(\[[\w,]*\])?\s*[=<>~!]+[^\d\n]{0,20}\d.*")
INCLUDE = re.compile(r"\s*(?:-r|-c|--requirement|--constraint)[ =]*(\S+)")


@dataclass(frozen=True)
class Pins:
    requirements: tuple[str, ...] = ()  # all that the files which name executorch ask for
    unreadable: tuple[str, ...] = ()  # torch and executorch pins in any other file

    def met_by(self, versions: dict[str, str]) -> bool:
        return all(
            _name(each) in versions and each.specifier.contains(versions[_name(each)], True)
            for each in map(Requirement, self.requirements)
            if not each.marker or each.marker.evaluate()
        )

    def unmoved_since(self, other: "Pins") -> set[str]:
        """The packages that both ask for alike. torch and its kin move with executorch."""
        moved = {_name(Requirement(each)) for each in {*self.requirements} ^ {*other.requirements}}
        names = {_name(Requirement(each)) for each in self.requirements} | {*PINNED}
        if moved & {*PINNED}:
            moved |= {name for name in names if "torch" in name}
        return names - moved


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def pins_of(commit: Commit) -> Pins:
    manifests = [p for p in commit.entries if MANIFEST.search(p) or OTHER_MANIFEST.search(p)]
    wanted: dict[str, list[Requirement]] = {}
    locked: dict[str, set[str]] = defaultdict(set)
    unreadable = []
    for path, content in commit.read(manifests):
        text = _text(content)
        if "torch" not in text.lower() and not path.endswith(".txt"):
            continue
        if posixpath.basename(path) in LOCK_FILES:
            for package in _toml(path, text).get("package", []):
                version = package.get("version", "").partition("+")[0]
                locked[canonicalize_name(package["name"])].add(version)
            continue
        lines = _lines(text)
        if path.endswith("pyproject.toml"):
            wanted[path] = list(_parse(_project_lines(_toml(path, text))))
        elif MANIFEST.search(path):
            wanted[path] = list(_parse(_with_includes(commit, path, set())))
        if not any(_name(each) in PINNED for each in wanted.get(path, [])):
            unreadable += [pin[0] for pin in map(ANY_PIN.search, lines) if pin]

    # An example or a tool deeper in the tree can pin something else.
    relevant = {p: found for p, found in wanted.items() if any(_name(r) in PINNED for r in found)}
    depth = min((path.count("/") for path in relevant), default=0)
    requirements: set[str] = set()
    for path, found in relevant.items():
        if path.count("/") == depth:
            requirements.update(map(str, found))
        else:
            unreadable += [str(each) for each in found if _name(each) in PINNED]
    everywhere = {_name(each) for each in map(Requirement, requirements) if not each.marker}
    for name in locked.keys() & {*PINNED, *everywhere}:
        versions = sorted(locked[name] - {""})
        if len(versions) == 1:
            requirements.add(f"{name}=={versions[0]}")
        elif name in PINNED:  # a version for each platform
            unreadable += [f"{name}=={version}" for version in versions]
    return Pins(tuple(sorted(requirements)), tuple(unreadable))


def _text(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", errors="replace")


def _lines(text: str) -> list[str]:
    return re.sub(r"\\\r?\n", "", text).splitlines()


def _with_includes(commit: Commit, path: str, seen: set[str]) -> list[str]:
    if path in seen or path not in commit.entries:
        return []
    seen.add(path)
    ((_, content),) = commit.read([path])
    lines = _lines(_text(content))
    for include in filter(None, map(INCLUDE.match, list(lines))):
        included = posixpath.normpath(posixpath.join(posixpath.dirname(path), include[1]))
        lines += _with_includes(commit, included, seen)
    return lines


def _toml(path: str, text: str) -> dict[str, Any]:
    try:
        return msgspec.toml.decode(text, type=dict[str, Any])
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Fix that file.") from None


def _project_lines(pyproject: dict[str, Any]) -> list[str]:
    project = pyproject.get("project", {})
    groups = [
        *project.get("optional-dependencies", {}).values(),
        *pyproject.get("dependency-groups", {}).values(),
    ]
    with_executorch = [line for group in groups if "executorch" in str(group) for line in group]
    return [line for line in project.get("dependencies", []) + with_executorch if type(line) is str]


def _parse(lines: list[str]) -> Iterator[Requirement]:
    for line in lines:
        try:
            yield Requirement(re.split(r"\s+(?:#|--hash)", line.strip())[0])
        except InvalidRequirement:
            continue  # a comment, an option of pip's, or a local path
