"""Carries builds from the job that made them to the jobs that measure on them."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

from bot.core.errors import InputError
from bot.measure.env.builds import FAILED
from bot.measure.env.target import Target

# The jobs that measure compile nothing, so they do not need these.
LEFT_OUT = ("*/executorch/.git", "*/compilers", "*/CMakeFiles/*.o")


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
