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
from bot.diff.pins.requirements import NEVER_LOOKED_UP, PINNED_INDEX, Line
from bot.measure.env.user_indexes import PYPI, UserIndexes, other_than_pypi
from bot.system.redaction import withheld_secrets

TORCH_BACKEND, DEFAULT_INDEX, EXTRA_INDEX = "UV_TORCH_BACKEND", "UV_DEFAULT_INDEX", "UV_INDEX"
OWN_SOURCES = (TORCH_BACKEND, DEFAULT_INDEX, "UV_INDEX_URL", "UV_OFFLINE")
TORCH_INDEX = re.compile(r"(?:[\w-]+=)?https://download\.pytorch\.org/whl/(cpu|cu\d+)/?")
VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
INDEX_SECRET = re.compile(r"(UV|PIP)_((DEFAULT_|EXTRA_)?INDEX(_URL)?|FIND_LINKS|CONFIG_FILE)|NETRC")
INDEX_LOGIN = re.compile(r"(?:UV_INDEX|POETRY_HTTP_BASIC)_(\w+)_(?:USERNAME|PASSWORD)")
PUBLIC = ("executorch", "torch", "torchao", "torchaudio", "torchvision", "numpy", "pytest")


class IndexLocked(InputError):
    """An index cannot be asked or trusted, whatever the pins say."""


def uv_environ(lines: Sequence[Line], user: UserIndexes) -> dict[str, str]:
    """An address can hold a password, so it goes in a variable and not in a command."""
    asked = defaultdict(list)
    for line in lines:
        if line.option.startswith("UV_"):
            asked[line.option].append(expanded(line.value, user.environ))
    extras, default = asked.pop(EXTRA_INDEX, []), asked.pop(DEFAULT_INDEX, [])[:1]
    if other_than_pypi(extras) != extras:  # PyPI then comes after the user's default too.
        default = default or user.of_pip["index-url"] or user.of_uv["index-url"]
    environ = pips_indexes_for_uv(user, keep_default=bool(default))
    _add_indexes(environ, extras, default, EXTRA_INDEX, DEFAULT_INDEX)
    _prepend(environ, "UV_INSECURE_HOST", asked.pop("UV_INSECURE_HOST", []))
    for option, name in (("cert", "SSL_CERT_FILE"), ("client-cert", "SSL_CLIENT_CERT")):
        if user.of_pip[option]:
            environ.setdefault(name, " ".join(user.of_pip[option]))
    return environ | {name: values[0] for name, values in asked.items()}


def pips_indexes_for_uv(user: UserIndexes, *, keep_default: bool) -> dict[str, str]:
    """uv reads its own settings, and takes pip's from these variables."""
    pip, environ = user.of_pip, dict(user.environ)
    extras, default = pip["extra-index-url"], [] if keep_default else pip["index-url"]
    if own := user.of_uv["index-url"]:
        extras = [url for url in extras + default if url.rstrip("/") != own[0].rstrip("/")]
        extras, default = other_than_pypi(extras), []
    # Unlike UV_INDEX, these variables rank below the indexes in uv's own files.
    _add_indexes(environ, extras, default, "UV_EXTRA_INDEX_URL", "UV_INDEX_URL")
    _prepend(environ, "UV_INSECURE_HOST", pip["trusted-host"])
    # pip passes over a folder that is not there, but uv fails.
    links = [each for each in pip["find-links"] if "://" in each or Path(each).exists()]
    _prepend(environ, "UV_FIND_LINKS", links, ",")
    return environ


def _add_indexes(
    environ: dict[str, str], extras: list[str], default: list[str], as_extra: str, as_default: str
) -> None:
    """uv takes a name from the first index that has it, so PyPI must come last."""
    if other_than_pypi(extras) != extras:
        extras, default = other_than_pypi(extras + default), default and [PYPI]
    for torch in filter(None, map(TORCH_INDEX.fullmatch, extras)):
        # That index has old copies of common packages, which uv would take as the only ones.
        environ[TORCH_BACKEND] = torch[1]
    _prepend(environ, as_extra, [url for url in extras if not TORCH_INDEX.fullmatch(url)])
    environ.update((as_default, url) for url in default)


def _prepend(environ: dict[str, str], name: str, values: list[str], separator: str = " ") -> None:
    if values:
        environ[name] = separator.join(filter(None, [*values, environ.get(name)]))


def require_index_secrets(lines: Sequence[Line], environ: Mapping[str, str]) -> None:
    """Without its address or password uv passes over a private index, and asks the public one."""
    if all(line.name in PUBLIC for line in lines if not line.option):
        return
    addresses = [*(ln.value for ln in lines), *map(environ.get, (EXTRA_INDEX, DEFAULT_INDEX))]
    names = re.findall(r"(?<!\S)([\w.-]+)=", " ".join(filter(None, addresses)))
    names += [json.loads(line.value)["name"] for line in lines if line.option == PINNED_INDEX]
    in_use = {re.sub(r"\W", "_", name).upper() for name in names}
    for secret in withheld_secrets(environ):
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


def can_take_cpu_torch(lines: Sequence[Line], selection: Selection, user: UserIndexes) -> bool:
    """PyPI's torch for Linux brings 4 GB of CUDA libraries."""
    needs_cuda = any(backend_of(flow).name == "cuda" for flow in selection.flows)
    has_source = user.of_uv["index-url"] or any(map(uv_environ(lines, user).get, OWN_SOURCES))
    return not (needs_cuda or has_source or any(map(_pins_torch, lines)))


def _pins_torch(line: Line) -> bool:
    if line.name.startswith("torch"):
        return line.is_direct or bool(re.search(r"\+(?!cpu)", line.specifier))
    return bool(re.match(r"--no-index|--find-links|-.*pytorch\.org|nvidia-|triton\b", line.text))


def expanded(value: str, environ: Mapping[str, str]) -> str:
    if unset := [name for name in VARIABLE.findall(value) if not environ.get(name)]:
        if unset[0] in withheld_secrets(environ):
            raise _withheld(unset[0])
        raise IndexLocked(
            f"A package index needs the variable {unset[0]}, which is not set. On GitHub, list it "
            "in the setting `github.secrets`."
        )
    return VARIABLE.sub(lambda match: environ[match[1]], value)
