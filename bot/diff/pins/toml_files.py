"""Reads what a project's TOML files ask for, and where they say that it comes from."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec
from packaging.markers import InvalidMarker, Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bot.core.errors import InputError
from bot.diff.git import Commit
from bot.diff.pins.requirements import (
    PINNED_INDEX,
    PROJECT_FILE,
    Line,
    mentions,
    never_looked_up,
    parse_line,
    project_name,
)

Toml = dict[str, Any]


class TomlFile:
    """A pyproject.toml, a uv.toml or a lock file."""

    def __init__(self, commit: Commit, path: str, text: str) -> None:
        self._commit, self._path = commit, path
        try:
            self._content = msgspec.toml.decode(text, type=Toml)
        except msgspec.DecodeError as error:
            if "torch" in text.lower():
                raise InputError(f"{path} is not valid TOML: {error}. Fix that file.") from None
            self._content = {}  # It may be a template for other projects.
        self._uv = self._table() if path.endswith("uv.toml") else self._table("tool", "uv")
        sources = self._table("tool", "poetry", "dependencies") | self._table(
            "tool", "uv", "sources"
        )
        self._sources: Toml = {canonicalize_name(name): each for name, each in sources.items()}

    @cached_property
    def _own_name(self) -> str:
        return project_name(self._commit, posixpath.dirname(self._path) or ".")

    def dependencies(self) -> tuple[list[Line], list[Line]]:
        """Returns the lines to install, and the others that name a package."""
        needed, optional = _listed(self._table("project").get("dependencies")), list[Any]()
        extras = self._table("project", "optional-dependencies")
        for group in (*extras.values(), *self._table("dependency-groups").values()):
            (needed if "executorch" in str(group) else optional).extend(group)
        wanted = [each for line in self._parsed(needed) for each in self.with_source(line)]
        followed = {line.name for line in wanted if line.is_direct}
        sources = [
            Line(f"{name} {source}", name, is_direct=True)
            for name, source in self._sources.items()
            if isinstance(source, list) or (isinstance(source, dict) and "version" not in source)
            if name not in followed
        ]
        rest = mentions(self._path, repr([self._table("tool"), self._table("build-system")]))
        return wanted, [*self._parsed(optional), *sources, *rest]

    def index_lines(self) -> list[Line]:
        """They are in order of priority."""
        options = []
        for index in self._indexes():
            if index.get("format") == "flat" and not index.get("explicit"):
                options.append(f"--find-links {index['url']}")
            elif index.get("default") or not index.get("explicit"):
                option = "--default-index" if index.get("default") else "--index"
                address = "=".join(filter(None, [index.get("name"), index["url"]]))
                options.append(f"{option} {address}")
        for table in (*_tables(self._uv.get("pip")), self._uv):
            for key in ("index-url", "extra-index-url", "find-links", "index-strategy"):
                options += [f"--{key} {value}" for value in _listed(table.get(key))]
            options += ["--no-index"] if table.get("no-index") else []
        return self._parsed(options)

    def locked(self) -> Iterator[Line]:
        versions = defaultdict(set)
        for package in self._content.get("package", []):
            name, source = canonicalize_name(package["name"]), package.get("source", {})
            if source and "registry" not in source and source.get("type") != "legacy":
                yield Line(f"{name} {source}", name, is_direct=True, is_installable=False)
            elif "version" in package:
                versions[name].add(package["version"].partition("+")[0])
        for name, found in versions.items():
            # If the lock has a version for each platform, we cannot tell which to install.
            for each in sorted(found):
                yield Line(f"{name}=={each}", name, f"=={each}", is_installable=len(found) == 1)

    def with_source(self, line: Line) -> list[Line]:
        """Gives a line the source that it has here, so that its name is not looked up elsewhere."""
        source = next(filter(_applies, _tables(self._sources.get(line.name))), None)
        if line.name and line.name == self._own_name:  # One extra can name another in this way.
            return [never_looked_up(line.name)]
        if not source or not line.applies or line.is_direct:
            return [line]
        if name := source.get("index") or source.get("source"):
            return [line, *self._pinned_to(name, line.name)]
        extras = ",".join(sorted(Requirement(line.text).extras))
        extras = extras and f"[{extras}]"
        url = source.get("url")
        if "git" in source:
            ref = next((f"@{source[key]}" for key in ("rev", "tag", "branch") if key in source), "")
            url = f"git+{str(source['git']).removeprefix('git+')}{ref}"
        if url:
            inside = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
            return self._parsed([f"{line.name}{extras} @ {url}{inside}"])
        if not source.keys() & {"path", "workspace"}:
            return [line]
        beside = posixpath.join(posixpath.dirname(self._path), str(source.get("path", "")))
        location = beside if "path" in source else self._member(line.name)
        (local,) = self._parsed([f"{posixpath.join('.', location)}{extras}"])
        if local.is_installable and location:
            return [local]
        # ExecuTorch and torch must be installed, and their names are public anyway.
        return [line if "torch" in line.name else never_looked_up(line.name)]

    def _pinned_to(self, name: str, package: str) -> Iterator[Line]:
        if index := next((each for each in self._indexes() if each.get("name") == name), None):
            table = json.dumps({k: index[k] for k in ("name", "url", "format") if k in index})
            text = f"{package} from {index['url']}"
            yield Line(text, package, is_direct=True, option=PINNED_INDEX, value=table)
        elif str(name).lower() != "pypi":
            raise InputError(f"{self._path} takes {package} from an index {name!r} that it lacks.")

    def _member(self, name: str) -> str:
        folders = map(posixpath.dirname, filter(PROJECT_FILE.search, self._commit.entries))
        return next((f for f in folders if f and project_name(self._commit, f) == name), "")

    def _indexes(self) -> list[Toml]:
        """Poetry's and PDM's come in uv's form too. In PDM, one named pypi replaces the default."""
        found = _tables(self._uv.get("index")) + [
            dict(
                each,
                explicit=each.get("priority") == "explicit",
                default=each.get("name") == "pypi",
            )
            for tool in ("poetry", "pdm")
            for each in _tables(self._table("tool", tool).get("source"))
        ]
        return [each for each in found if isinstance(each.get("url"), str)]

    def _parsed(self, texts: list[Any]) -> list[Line]:
        return [parse_line(text, self._commit, self._path) for text in texts if type(text) is str]

    def _table(self, *keys: str) -> Toml:
        table = self._content
        for key in keys:
            table = table[key] if isinstance(table.get(key), dict) else {}
        return table


def _applies(source: Toml) -> bool:
    marker = source.get("marker") or source.get("markers")
    try:
        return not marker or Marker(str(marker)).evaluate()
    except InvalidMarker:
        raise InputError(f"A package's source has the invalid marker {marker!r}.") from None


def _tables(value: Any) -> list[Toml]:
    return [each for each in _listed(value) if isinstance(each, dict)]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value] if value else []
