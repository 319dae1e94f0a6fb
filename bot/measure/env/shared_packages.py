"""Gives a new build the packages that an earlier one installed from an index, as hard links."""

import os
import re
import shutil
from collections.abc import Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

from bot.diff.git import Commit
from bot.diff.pins.wanted import pins_of

INSTALLS = re.compile(r"(requirements|constraints)[^/]*\.txt|[^/]*\.(sh|lock|toml|cfg)|setup\.py")
# A build may install ExecuTorch from an index, and then replace its binaries.
NEVER_SHARED = ("executorch",)


def install_inputs(commit: Commit, command: str) -> dict[str, str]:
    """The files that decide which packages a build installs, each with its digest."""
    pin_files = {file for file, _ in pins_of(commit).wanted}
    named = {word.removeprefix("./") for word in re.findall(r"[\w./+-]+", command)}
    return {
        path: entry.object
        for path, entry in commit.entries.items()
        if INSTALLS.fullmatch(path) or path in pin_files or (path in named and _is_script(path))
    }


def _is_script(path: str) -> bool:
    return Path(path).suffix in ("", ".sh", ".bash", ".py", ".txt")


def downloaded_files(folder: Path) -> Iterator[Path]:
    """Yields the files of an environment's packages that are as an index gave them."""
    for site in folder.glob("lib/python*/site-packages"):
        for package in distributions(path=[str(site)]):
            if package.name not in NEVER_SHARED:
                yield from _untouched_files(package, site, folder)


def link_packages(donor: Path, venv: Path) -> dict[Path, int]:
    """Returns each linked file with its time, which shows whether the build wrote through it."""
    linked: dict[Path, int] = {}
    for file in downloaded_files(donor):
        _share(file, venv / file.relative_to(donor), donor, venv, linked)
    return linked


def _untouched_files(package: Distribution, site: Path, donor: Path) -> list[Path]:
    """Returns no files if the package came from a folder or a URL, or the build edited it."""
    listed = {Path(os.path.normpath(site / each)): each.size for each in package.files or ()}
    record = next((file for file in listed if file.name == "RECORD"), None)
    if record is None or package.read_text("direct_url.json"):
        return []
    installed, files = record.stat().st_mtime_ns, []
    for file, size in listed.items():
        if file.suffix == ".pyc" and not file.exists():
            continue
        if not (file.is_relative_to(donor) and file.is_file()):
            return []
        status = file.stat()
        if size is not None and (status.st_size != size or status.st_mtime_ns > installed + 10**10):
            return []
        files.append(file)
    return files


def _share(file: Path, copy: Path, donor: Path, venv: Path, linked: dict[Path, int]) -> None:
    if copy.exists():  # two packages can list one file
        return
    copy.parent.mkdir(parents=True, exist_ok=True)
    if file.parent == donor / "bin" and (content := file.read_bytes()).startswith(b"#!"):
        copy.write_bytes(content.replace(bytes(donor), bytes(venv)))
        shutil.copystat(file, copy)
    else:
        os.link(file, copy)
        linked[file] = file.stat().st_mtime_ns


def overwritten(linked: dict[Path, int]) -> Path | None:
    """Finds a shared file that was written in place, as `cp` and `>` do and pip does not."""
    return next((file for file, time in linked.items() if file.stat().st_mtime_ns != time), None)
