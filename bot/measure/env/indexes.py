"""Tells uv where a commit's packages come from, and which build of torch to take."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from bot.backends import backend_of
from bot.core.errors import InputError
from bot.core.run import Selection
from bot.measure.source.requirements import NEVER_LOOKED_UP, PINNED_INDEX, Line

TORCH_BACKEND, DEFAULT_INDEX, EXTRA_INDEX = "UV_TORCH_BACKEND", "UV_DEFAULT_INDEX", "UV_INDEX"
OWN_SOURCES = (TORCH_BACKEND, DEFAULT_INDEX, "UV_INDEX_URL", "UV_NO_INDEX", "UV_OFFLINE")
TORCH_INDEX = re.compile(r"(?:[\w-]+=)?https://download\.pytorch\.org/whl/(cpu|cu\d+)/?")
VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")


def uv_environ(lines: Sequence[Line], environ: Mapping[str, str]) -> dict[str, str]:
    """An address can hold a password, so it goes in a variable and not in a command."""
    values = defaultdict(list)
    for line in sorted(lines, key=lambda line: line.rank):
        if line.option == EXTRA_INDEX and (torch := TORCH_INDEX.fullmatch(line.value)):
            # That index has old copies of common packages, which uv would take as the only ones.
            values[TORCH_BACKEND].append(torch[1])
        elif line.option.startswith("UV_"):
            values[line.option].append(_expanded(line.value, environ))
    variables = dict(environ)
    if DEFAULT_INDEX in values:
        variables.pop("UV_INDEX_URL", None)
    for name, found in values.items():
        is_list = name in (EXTRA_INDEX, "UV_INSECURE_HOST")
        variables[name] = " ".join([*found, environ.get(name, "")]).strip() if is_list else found[0]
    return variables


def write_source_files(lines: Sequence[Line], folder: Path) -> list[str | Path]:
    """Writes what only a file can tell uv, and returns the arguments that name those files."""
    arguments: list[str | Path] = []
    if pinned := {ln.name: json.loads(ln.value) for ln in lines if ln.option == PINNED_INDEX}:
        indexes = {index["name"]: index | {"explicit": True} for index in pinned.values()}
        sources = {name: {"index": index["name"]} for name, index in pinned.items()}
        project = {"name": "drpte-sources", "version": "0", "dependencies": list(pinned)}
        uv = {"index": list(indexes.values()), "sources": sources}
        file = folder / "pyproject.toml"
        file.write_bytes(msgspec.toml.encode({"project": project, "tool": {"uv": uv}}))
        arguments += ["-r", file]
    if absent := [line.value for line in lines if line.option == NEVER_LOOKED_UP]:
        file = folder / "overrides.txt"
        file.write_text("".join(f"{name} ; sys_platform == 'none'\n" for name in absent), "utf-8")
        arguments += ["--override", file]
    return arguments


def can_take_cpu_torch(
    lines: Sequence[Line], selection: Selection, environ: Mapping[str, str]
) -> bool:
    """PyPI's torch for Linux brings 4 GB of CUDA libraries. `environ` is from `uv_environ`."""
    needs_cuda = any(backend_of(flow).name == "cuda" for flow in selection.flows)
    return not (needs_cuda or any(map(environ.get, OWN_SOURCES)) or any(map(_pins_torch, lines)))


def _pins_torch(line: Line) -> bool:
    if line.name.startswith("torch"):
        return line.is_direct or bool(re.search(r"\+(?!cpu)", line.specifier))
    return bool(re.match(r"--no-index|--find-links|-.*pytorch\.org|nvidia-|triton\b", line.text))


def _expanded(value: str, environ: Mapping[str, str]) -> str:
    if unset := [name for name in VARIABLE.findall(value) if not environ.get(name)]:
        raise InputError(
            f"A package index needs the variable {unset[0]}, which is not set. On GitHub, list it "
            "in the setting `github.secrets`. A fork's PR gets no secret."
        )
    return VARIABLE.sub(lambda match: environ[match[1]], value)
