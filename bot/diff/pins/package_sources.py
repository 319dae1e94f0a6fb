"""Reads where a project's TOML files say that its packages come from."""

import json
import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bot.core.errors import InputError
from bot.diff.git import Commit
from bot.diff.pins.requirements import (
    PINNED_INDEX,
    PROJECT_FILE,
    Line,
    never_looked_up,
    parse_line,
    project_name,
)

Toml = dict[str, Any]


def index_lines(commit: Commit, path: str, content: Toml) -> list[Line]:
    """From a pyproject.toml or a uv.toml, in order of priority."""
    uv = content if path.endswith("uv.toml") else _table(content, "tool", "uv")
    options = []
    for index in _indexes(content, uv):
        if index.get("format") == "flat" and not index.get("explicit"):
            options.append(f"--find-links {index['url']}")
        elif index.get("default") or not index.get("explicit"):
            option = "--default-index" if index.get("default") else "--index"
            options.append(f"{option} {'='.join(filter(None, [index.get('name'), index['url']]))}")
    for table in (_table(uv, "pip"), uv):
        for key in ("index-url", "extra-index-url", "find-links", "index-strategy"):
            options += [f"--{key} {value}" for value in _listed(table.get(key))]
        options += ["--no-index"] if table.get("no-index") else []
    return [parse_line(option, commit, path) for option in options]


def with_sources(commit: Commit, path: str, pyproject: Toml, lines: Sequence[Line]) -> list[Line]:
    """Gives each line that has a source its source, so that its name is not looked up elsewhere."""
    tables = (("poetry", "dependencies"), ("uv", "sources"))
    sources: Toml = {
        canonicalize_name(name): source
        for keys in tables
        for name, source in _table(pyproject, "tool", *keys).items()
    }
    own_name, found = project_name(commit, posixpath.dirname(path) or "."), list[Line]()
    for line in lines:
        source: Toml = next((s for s in _listed(sources.get(line.name)) if _applies(s)), {})
        if line.name and line.name == own_name:  # as in an extra that names another
            found.append(never_looked_up(own_name))
        elif source and line.applies and not line.is_direct:
            found += _from_source(commit, path, pyproject, line, source)
        else:
            found.append(line)
    return found


def _from_source(
    commit: Commit, path: str, pyproject: Toml, line: Line, source: Toml
) -> Iterator[Line]:
    extras = ",".join(sorted(Requirement(line.text).extras))
    extras = extras and f"[{extras}]"
    inside = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
    if name := source.get("index") or source.get("source"):
        indexes = _indexes(pyproject, _table(pyproject, "tool", "uv"))
        index = next((each for each in indexes if each.get("name") == name), None)
        yield line
        if index:
            table = json.dumps(
                {key: index[key] for key in ("name", "url", "format") if key in index}
            )
            text = f"{line.name} from {index['url']}"
            yield Line(text, line.name, is_direct=True, option=PINNED_INDEX, value=table)
        elif str(name).lower() != "pypi":
            raise InputError(f"{path} takes {line.name} from an index {name!r} that it lacks.")
    elif "git" in source:
        ref = next((f"@{source[key]}" for key in ("rev", "tag", "branch") if key in source), "")
        url = str(source["git"]).removeprefix("git+")
        yield parse_line(f"{line.name}{extras} @ git+{url}{ref}{inside}", commit, path)
    elif "url" in source:
        yield parse_line(f"{line.name}{extras} @ {source['url']}{inside}", commit, path)
    elif "path" in source or "workspace" in source:
        beside = posixpath.join(posixpath.dirname(path), str(source.get("path", "")))
        location = beside if "path" in source else _member(commit, line.name)
        local = parse_line(f"{posixpath.join('.', location)}{extras}", commit, path)
        if local.is_installable and location:
            yield local
        else:  # ExecuTorch and torch must be there, and theirs are public names.
            yield line if "torch" in line.name else never_looked_up(line.name)
    else:
        yield line


def _member(commit: Commit, name: str) -> str:
    folders = (posixpath.dirname(path) for path in commit.entries if PROJECT_FILE.search(path))
    return next((each for each in folders if each and project_name(commit, each) == name), "")


def _indexes(pyproject: Toml, uv: Toml) -> list[Toml]:
    """Poetry's and PDM's too, in uv's form. In PDM, one named pypi replaces the default."""
    found = _listed(uv.get("index"))
    for tool in ("poetry", "pdm"):
        for each in _listed(_table(pyproject, "tool", tool).get("source")):
            if isinstance(each, dict):
                marks = {"explicit": each.get("priority") == "explicit"}
                found.append(each | marks | {"default": each.get("name") == "pypi"})
    return [each for each in found if isinstance(each, dict) and isinstance(each.get("url"), str)]


def _applies(source: object) -> bool:
    if not isinstance(source, dict):
        return False
    marker = source.get("marker") or source.get("markers")
    try:
        return not marker or Marker(str(marker)).evaluate()
    except InvalidMarker:
        raise InputError(
            f"A package's source has the marker {marker!r}, which is invalid."
        ) from None


def _table(content: Any, *keys: str) -> Toml:
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    return content if isinstance(content, dict) else {}


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value] if value else []
