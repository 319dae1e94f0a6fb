"""Sizes a side's native files: executorch's libraries, and those that the settings name."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from bot.core.patterns import path_matches
from bot.core.run import Run
from bot.core.settings import Settings
from bot.formats.files import name_of
from bot.formats.native.sizing import VERSION, size_files, without_versions
from bot.formats.pte.file_cases import is_exported
from bot.measure.env.builds import SOURCE
from bot.measure.env.target import have_other_binaries
from bot.measure.side.side import Side

LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib)$")
# This part of an extension's name differs from one Python to the next.
PYTHON_TAG = re.compile(r"\.(cpython|abi3)[^.]*")


def with_binaries(sides: Sequence[Side], runs: Sequence[Run], settings: Settings) -> list[Run]:
    """An application ships none of executorch's Python package, so that is left out of its Runs."""
    if any(run.shard and run.shard.index > 1 for run in runs):
        return list(runs)
    targets = [side.target for side in sides]
    is_application = any(target.commit and not target.layout for target in targets)
    may_differ = len(sides) == 1 or have_other_binaries(targets)
    may_differ |= any(target.build_folder for target in targets)
    return [
        _sized(side, run, settings, with_executorch=may_differ and not is_application)
        for side, run in zip(sides, runs, strict=True)
    ]


def _sized(side: Side, run: Run, settings: Settings, with_executorch: bool) -> Run:
    if side.target.build_error:
        return run
    files = dict(_named_files(side, settings.binaries))
    # A file keeps the version in its name only if the settings need that to match it.
    plain = without_versions(files)
    plain = {n: f for n, f in plain.items() if any(path_matches(n, g) for g in settings.binaries)}
    renamed = {file.resolve() for file in plain.values()}
    files = {name: file for name, file in files.items() if file.resolve() not in renamed} | plain
    wheel = {}
    if with_executorch:
        install, flows = side.target.install, run.selection.flows
        # A flow's own build has the same libraries, built otherwise.
        flow = f"{flows[0]}:" if settings.build_for(flows) != settings.build else ""
        for name in filter(LIBRARY.search, install.files()):
            wheel[f"executorch/{flow}{PYTHON_TAG.sub('', name)}"] = install.package / name
    binaries, unread = size_files(files | wheel)
    binaries = {name: replace(each, in_wheel=name in wheel) for name, each in binaries.items()}
    shareable = side.playback.workspace.shareable
    unread = {name: replace(each, fault=shareable(each.fault)) for name, each in unread.items()}
    return replace(run, binaries=binaries, unread=unread)


def _named_files(side: Side, patterns: Sequence[str]) -> Iterator[tuple[str, Path]]:
    workspace, build = side.playback.workspace, side.target.build_folder
    roots = [build / SOURCE] if build else []
    roots += [workspace.tree] if workspace.setup.selection.export else []
    for root in roots if patterns else ():
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = sorted(set(subfolders) - {".git"})
            for file in (Path(folder, name) for name in names):
                name = workspace.redact(name_of(file.relative_to(root)))
                # A link counts only if it is named, since a glob takes its file too.
                globs = () if file.is_symlink() or is_exported(file) else patterns
                spellings = (name, VERSION.sub("", name))
                if name in patterns or any(path_matches(n, g) for n in spellings for g in globs):
                    yield name, file
