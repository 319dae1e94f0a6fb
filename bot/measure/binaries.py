"""Sizes a side's native files: executorch's libraries, and those that the settings name."""

import os
import re
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path

from msgspec.structs import replace

from bot.core.binary import Binary
from bot.core.errors import InputError
from bot.core.patterns import path_matches
from bot.core.run import Gap, Run
from bot.core.settings import Settings
from bot.formats.files import name_of
from bot.formats.native.reader import is_native, read_binary
from bot.measure.env.builds import SOURCE
from bot.measure.env.target import have_other_binaries
from bot.measure.side.side import Side

LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib)$")
# A library keeps its name when its version moves.
VERSION = re.compile(r"(?<=\.so)(\.\d+)+$|(\.\d+)+(?=\.dylib$)")
# What differs in an extension's name from one Python to the next.
PYTHON_TAG = re.compile(r"\.(cpython|abi3)[^.]*")


def with_binaries(sides: Sequence[Side], runs: Sequence[Run], settings: Settings) -> list[Run]:
    """Two sides on one executorch have nothing to compare there, unless it was built."""
    if any(run.shard and run.shard.index > 1 for run in runs):
        return list(runs)
    is_shared = len(sides) > 1 and not have_other_binaries([side.target for side in sides])
    return [
        _sized(side, run, settings, skips_executorch=is_shared and not side.target.build_folder)
        for side, run in zip(sides, runs, strict=True)
    ]


def _sized(side: Side, run: Run, settings: Settings, skips_executorch: bool) -> Run:
    if side.target.build_error:
        return run
    files: dict[str, Path] = {}
    for name, file in sorted(_named_files(side, settings.binaries), key=itemgetter(0)):
        # Two versions of one library can ship side by side.
        is_second = name in files and files[name].name != file.name != files[name].resolve().name
        files[name_of(Path(name).with_name(file.name)) if is_second else name] = file
    if not skips_executorch:
        install = side.target.install
        # A flow's own build has the same libraries, built otherwise.
        flows = run.selection.flows
        place = (
            f"executorch/{flows[0]}:"
            if settings.build_for(flows) != settings.build
            else "executorch/"
        )
        libraries = (name for name in install.files() if LIBRARY.search(name))
        files |= {place + PYTHON_TAG.sub("", name): install.package / name for name in libraries}
    binaries: dict[str, Binary] = {}
    gaps = []
    for name, file in sorted(files.items()):
        try:
            binaries |= {name: read_binary(file)} if is_native(file) else {}
        except InputError as error:
            gaps.append(Gap("size_missing", side.playback.workspace.shareable(str(error))))
    return replace(run, binaries=binaries, gaps=(*run.gaps, *gaps))


def _named_files(side: Side, patterns: Sequence[str]) -> Iterator[tuple[str, Path]]:
    workspace, build = side.playback.workspace, side.target.build_folder
    roots = [build / SOURCE] if build else []
    roots += [workspace.tree] if workspace.setup.selection.export else []
    for root in roots if patterns else ():
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = sorted(set(subfolders) - {".git"})
            for file in (Path(folder, name) for name in names):
                name = workspace.redact(name_of(file.relative_to(root)))
                plain = VERSION.sub("", name)
                # A link counts only if it is named, since a glob takes its file too.
                globs = () if file.is_symlink() else patterns
                if any(path_matches(plain, each) for each in globs):
                    yield plain, file
                elif name in patterns or any(path_matches(name, each) for each in globs):
                    yield name, file
