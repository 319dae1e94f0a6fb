"""Tells uv where a commit's packages come from, and which build of torch to take."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from bot.backends import backend_of
from bot.core.errors import InputError
from bot.core.run import Selection
from bot.diff.pins.requirements import NEVER_LOOKED_UP, PINNED_INDEX, Line
from bot.system.redaction import withheld_secrets

TORCH_BACKEND, DEFAULT_INDEX, EXTRA_INDEX = "UV_TORCH_BACKEND", "UV_DEFAULT_INDEX", "UV_INDEX"
OWN_SOURCES = (TORCH_BACKEND, DEFAULT_INDEX, "UV_INDEX_URL", "UV_NO_INDEX", "UV_OFFLINE")
TORCH_INDEX = re.compile(r"(?:[\w-]+=)?https://download\.pytorch\.org/whl/(cpu|cu\d+)/?")
PYPI = "https://pypi.org/simple"
VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
# uv ignores pip's variables, so each is passed on as the option that it stands for.
PIP_VARIABLES = {
    "PIP_INDEX_URL": DEFAULT_INDEX,
    "PIP_EXTRA_INDEX_URL": EXTRA_INDEX,
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
}
INDEX_SECRET = re.compile(r"(UV|PIP)_((DEFAULT_|EXTRA_)?INDEX(_URL)?|FIND_LINKS)|NETRC")
INDEX_LOGIN = re.compile(r"(?:UV_INDEX|POETRY_HTTP_BASIC)_(\w+)_(?:USERNAME|PASSWORD)")
PUBLIC = ("executorch", "torch", "torchao", "torchaudio", "torchvision", "numpy", "pytest")


class IndexLocked(InputError):
    """An index cannot be asked, whatever the pins say."""


def uv_environ(lines: Sequence[Line], environ: Mapping[str, str]) -> dict[str, str]:
    """An address can hold a password, so it goes in a variable and not in a command."""
    values = defaultdict(list)
    for line in (*sorted(lines, key=lambda line: line.rank), *_pip_options(environ)):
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


def _pip_options(environ: Mapping[str, str]) -> Iterator[Line]:
    uv_default = environ.get(DEFAULT_INDEX) or environ.get("UV_INDEX_URL")
    for name, option in PIP_VARIABLES.items():
        for value in environ.get(name, "").split():
            if option != DEFAULT_INDEX or not uv_default:
                yield Line(name, option=option, value=value)
            elif value.rstrip("/") not in (uv_default.rstrip("/"), PYPI):
                yield Line(name, option=EXTRA_INDEX, value=value)


def require_index_secrets(lines: Sequence[Line], environ: Mapping[str, str]) -> None:
    """Without its address or password uv passes over a private index, and asks the public one."""
    if all(line.name in PUBLIC for line in lines if not line.option):
        return
    withheld, environ = withheld_secrets(environ), uv_environ(lines, environ)
    addresses = f"{environ.get(EXTRA_INDEX, '')} {environ.get(DEFAULT_INDEX, '')}"
    names = re.findall(r"(?<!\S)([\w.-]+)=", addresses)
    names += [json.loads(line.value)["name"] for line in lines if line.option == PINNED_INDEX]
    in_use = {re.sub(r"\W", "_", name).upper() for name in names}
    for secret in withheld:
        login = INDEX_LOGIN.fullmatch(secret)
        if INDEX_SECRET.fullmatch(secret) or (login and login[1] in in_use):
            raise _withheld(secret)


def _withheld(secret: str) -> IndexLocked:
    return IndexLocked(
        f"A package index needs the secret {secret}, which this job did not get. Nothing was "
        "installed, so that no private name is looked up on a public index."
    )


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
        if unset[0] in withheld_secrets(environ):
            raise _withheld(unset[0])
        raise IndexLocked(
            f"A package index needs the variable {unset[0]}, which is not set. On GitHub, list it "
            "in the setting `github.secrets`."
        )
    return VARIABLE.sub(lambda match: environ[match[1]], value)
