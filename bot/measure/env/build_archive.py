"""Carries builds from the job that made them to the jobs that measure on them.

Most of a build's bytes are packages from an index, which seldom change. They travel apart, in a
cache that is named for their contents.
"""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from bot.core.digests import digest
from bot.core.errors import InputError
from bot.measure.env.builds import FAILED
from bot.measure.env.shared_packages import downloaded_files
from bot.measure.env.store import COMPLETE
from bot.measure.env.target import Target

# The jobs that measure compile nothing, so they do not need these.
LEFT_OUT = ("*/executorch/.git", "*/compilers", "*/CMakeFiles/*.o")
PACKAGES_NAME = "packages-name"  # in a build's folder: the packages that were taken out of it


def detach_packages(root: Path, packages: Path) -> str:
    """Moves each build's downloaded packages out, and returns a name for all of them."""
    shutil.rmtree(packages, ignore_errors=True)
    names = set()
    for folder in (file.parent for file in root.glob(f"*/{COMPLETE}")):
        found = sorted({*downloaded_files(folder / "venv")})
        # Scripts and installers' records hold their own environment's path, so they stay.
        files = [f for f in found if f.is_relative_to(folder / "venv/lib") and f.name != "RECORD"]
        sources = (file for file in files if file.suffix != ".pyc")
        name = digest(f"{file.relative_to(folder)} {_content_digest(file)}" for file in sources)
        for file in files:
            if name in names:
                file.unlink()
            else:
                moved = packages / name / file.relative_to(folder)
                moved.parent.mkdir(parents=True, exist_ok=True)
                file.rename(moved)
        if files:
            (folder / PACKAGES_NAME).write_text(name)
            names.add(name)
    return digest(sorted(names)) if names else ""


def attach_packages(root: Path, packages: Path) -> None:
    """A build whose packages did not arrive is removed, and so is made again."""
    for note in list(root.glob(f"*/{PACKAGES_NAME}")):
        folder, source = note.parent, packages / note.read_text()
        note.unlink()
        if source.is_dir():
            shutil.copytree(source, folder, copy_function=os.link, dirs_exist_ok=True)
        else:
            shutil.rmtree(folder)


def _content_digest(file: Path) -> str:
    content = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            content.update(block)
    return content.hexdigest()


def pack(targets: Iterable[Target], root: Path, archive: Path) -> None:
    """A failed build's error is packed too, so that no shard tries that build again."""
    folders = {target.build_folder: target for target in targets if target.build_folder}
    members = []
    for folder, target in folders.items():
        if target.build_error:
            (folder / FAILED).write_text(target.build_error, encoding="utf-8")
        members.append(f"{folder.name}/{FAILED}" if target.build_error else folder.name)
    archive.parent.mkdir(parents=True, exist_ok=True)
    # tar stores a file that two builds share once. The upload compresses it.
    _tar("-cf", archive, "-C", root, *(f"--exclude={each}" for each in LEFT_OUT), *members)
    for folder in folders:
        (folder / FAILED).unlink(missing_ok=True)


def unpack(archive: Path, root: Path) -> None:
    root.mkdir(parents=True, exist_ok=True)
    _tar("-xf", archive, "-C", root)
    archive.unlink()  # a runner's disk has no room for both


def _tar(*arguments: str | Path) -> None:
    done = subprocess.run(["tar", *arguments], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(f"Cannot pack or unpack the builds: {done.stderr.strip()[-300:]}")
