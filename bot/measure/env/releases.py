"""Chooses the released wheel that suits a commit of ExecuTorch, and the torch for a wheel."""

import re

from packaging.version import InvalidVersion, Version

from bot.diff.git import Commit
from bot.diff.package_layout import layout_of
from bot.measure.env.install import Install

DEFAULT_RELEASE = "1.5.1"
BINDINGS = "extension/pybindings/portable_lib.py"
# The last series whose extension module has its old name, and the first that the probe works on.
OLDEST_SERIES = (1, 4)
# ExecuTorch 1.0 came out with torch 2.9, and each later series has come out with the next.
TORCH_MINOR_OF_1_0 = 9

Series = tuple[int, int]


def series_for(commit: Commit) -> Series | None:
    """A commit gets the series in its version.txt, unless it imports the old extension."""
    if not (layout := layout_of(commit)):
        return None
    paths = [path for path in ("version.txt", layout.root + BINDINGS) if path in commit.entries]
    files = dict(commit.read(paths))
    series = series_of((files.get("version.txt") or b"").decode(errors="replace"))
    is_old = re.search(rb"pybindings\._portable_lib\b", files.get(layout.root + BINDINGS) or b"")
    return series and (OLDEST_SERIES if is_old else max(series, OLDEST_SERIES))


def torch_series_for(install: Install) -> Series | None:
    """The binaries load only on the torch that they were built with, and the wheel seldom pins it.

    That is the least torch which the wheel admits or, if it names none, the one of its time.
    """
    for needed in install.executorch_needs():
        bounds = [each.version for each in needed.specifier if each.operator in (">=", "==", "~=")]
        if needed.name == "torch" and bounds:
            return series_of(bounds[0].removesuffix(".*"))
    series = series_of(install.versions.get("executorch", ""))
    return (2, TORCH_MINOR_OF_1_0 + series[1]) if series and series[0] == 1 else None


def series_of(version: str) -> Series | None:
    try:
        parsed = Version(version)
    except InvalidVersion:
        return None
    return parsed.major, parsed.minor
