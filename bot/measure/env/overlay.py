"""Lays a commit's Python over a private copy of a built ExecuTorch's binaries."""

import contextlib
import hashlib
import os
import shutil
from pathlib import Path

from bot.core.errors import InputError
from bot.diff.git import EXECUTABLE, SUBMODULE, SYMLINK, Commit
from bot.diff.package_layout import PackageLayout
from bot.diff.paths import COMPILED, INERT
from bot.measure.env.install import BINARY, Install

BUNDLED = "devtools/bundled_program"
# The schemas that ExecuTorch's setup.py copies at build time: each copy with its original.
SCHEMA_COPIES = {
    f"{copies}/{name}": f"{originals}/{name}"
    for copies, originals, schema in (
        ("exir/_serialize", "schema", "program.fbs"),
        (f"{BUNDLED}/serialize", f"{BUNDLED}/schema", "bundled_program_schema.fbs"),
    )
    for name in (schema, "scalar_type.fbs")
}


def lay_over(commit: Commit, layout: PackageLayout, install: Install, package: Path) -> None:
    sources, submodules = {}, []
    for path, entry in commit.entries.items():
        name = layout.in_package(path)
        if name is None or f"{name}/" in layout.folders:
            continue
        if entry.mode == SUBMODULE:
            submodules.append(name + "/")
        elif not (COMPILED.search(name) or INERT.search(name)):
            sources[name] = path
    for name, original in SCHEMA_COPIES.items():
        if layout.root + original in commit.entries:
            sources.setdefault(name, layout.root + original)

    for name in install.files():
        if name in sources:
            blob = commit.entries[sources[name]].object
            if _copy_if_same(install.package / name, blob, package / name):
                del sources[name]
        elif BINARY.search(name) or name.startswith(tuple(submodules)):
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(install.package / name, package / name)
    _write_sources(commit, sources, package)
    # A namespace package would merge with the installed one, and bring deleted modules back.
    (package / "__init__.py").touch()


def _copy_if_same(installed: Path, blob: str, destination: Path) -> bool:
    """Keeps the file's time and bytecode, which halves the time to import."""
    content = installed.read_bytes()
    if hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest() != blob:
        return False
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(installed, destination)
    # Python checks bytecode against its source's time and size, so a stale copy does no harm.
    with contextlib.suppress(FileExistsError):
        (destination.parent / "__pycache__").symlink_to(installed.parent / "__pycache__")
    return True


def _write_sources(commit: Commit, sources: dict[str, str], package: Path) -> None:
    links = {}
    for name, (path, content) in zip(sources, commit.read(list(sources.values())), strict=True):
        file, mode = package / name, commit.entries[path].mode
        if content is None:
            if name.endswith(".py"):
                raise InputError(f"The repository lacks {path} of {commit.sha[:7]}. Fetch it.")
            continue
        file.parent.mkdir(parents=True, exist_ok=True)
        if mode == SYMLINK:
            links[file] = os.fsdecode(content)
        else:
            file.write_bytes(content)
            file.chmod(0o755 if mode == EXECUTABLE else 0o644)
    for file, target in links.items():
        file.symlink_to(target)
