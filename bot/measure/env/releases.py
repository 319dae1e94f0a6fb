"""Chooses the released wheel whose binaries suit a commit of ExecuTorch."""

import re

from packaging.version import InvalidVersion, Version

from bot.diff.git import Commit
from bot.diff.package_layout import PackageLayout

DEFAULT_RELEASE = "1.5.1"
BINDINGS = "extension/pybindings/portable_lib.py"
# The last series whose extension module has its old name, and the first that the probe works on.
OLDEST_SERIES = (1, 4)

Series = tuple[int, int]


def series_for(commit: Commit, layout: PackageLayout) -> Series | None:
    """The one that the commit is on its way to, unless it still imports the old extension."""
    paths = [path for path in ("version.txt", layout.root + BINDINGS) if path in commit.entries]
    files = dict(commit.read(paths))
    series = series_of((files.get("version.txt") or b"").decode(errors="replace"))
    is_old = re.search(rb"pybindings\._portable_lib\b", files.get(layout.root + BINDINGS) or b"")
    return series and (OLDEST_SERIES if is_old else max(series, OLDEST_SERIES))


def series_of(version: str) -> Series | None:
    try:
        parsed = Version(version)
    except InvalidVersion:
        return None
    return parsed.major, parsed.minor
