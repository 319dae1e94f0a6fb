"""Digests the inputs that lie outside a commit, to tell later whether they are still the same.

An input is named as "$VARIABLE", "/a/file", "/a/listed/folder/", or "program" if it was sought
on PATH.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from bot.core.digests import digest
from bot.probe.protocol import UNSEEN
from bot.system.redaction import Redactor

CHUNK_BYTES = 2**20


def states_of(
    names: Iterable[str], environ: Mapping[str, str], since_ns: int
) -> dict[str, str] | None:
    """Returns None if an input is unknown, has changed since the start, or holds a secret."""
    redact, states = Redactor(environ), {}
    folders = {*environ.get("PATH", os.defpath).split(os.pathsep)}
    for name in names:
        text = environ.get(name[1:], "") if name.startswith("$") else name
        if name == UNSEEN or redact(text) != text or not name.isprintable():
            return None
        if name.startswith("/") and _has_changed_since(Path(name), since_ns, name.endswith("/")):
            return None
        folder, _, leaf = name.rpartition("/")
        name = leaf if folder in folders and leaf and not os.path.lexists(name) else name
        name = (
            name.replace(f"{Path.home()}/", "~/", 1) if name.startswith(f"{Path.home()}/") else name
        )
        states[name] = _state(name, environ)
    return states


def is_unchanged(states: Mapping[str, str] | None, environ: Mapping[str, str]) -> bool:
    return states is not None and all(_state(n, environ) == state for n, state in states.items())


def _has_changed_since(path: Path, since_ns: int, is_listed: bool) -> bool:
    try:
        return (is_listed or path.is_file()) and path.stat().st_ctime_ns >= since_ns
    except OSError:
        return False


def _state(name: str, environ: Mapping[str, str]) -> str:
    if name.startswith("$"):
        return digest([environ[name[1:]]]) if name[1:] in environ else ""
    if "/" not in name:
        return "found" if shutil.which(name, path=environ.get("PATH")) else ""
    try:
        path = Path(name).expanduser()
        # Code can pick the newest file, or follow a link, so times and targets count too.
        if name.endswith("/"):
            return digest(sorted(f"{each} {each.lstat().st_mtime_ns}" for each in path.iterdir()))
        link = str(path.readlink()) if path.is_symlink() else ""
        if not path.exists():
            return link and digest([link])
        status, real = path.stat(), str(path.resolve())
        content = _content(path, status.st_ctime_ns) if path.is_file() else ""
        return digest([link, real, content and f"{content} {status.st_mtime_ns}"])
    except (OSError, ValueError, RuntimeError):
        return ""


@cache
def _content(path: Path, _changed_ns: int) -> str:
    content = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            content.update(chunk)
    return content.hexdigest()[:16]
