"""Describes one side: its commit, and the environment that runs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.core.run import Gap, Sources
from bot.diff.git import Commit
from bot.diff.package_layout import PackageLayout
from bot.measure.env.install import Install


@dataclass(frozen=True)
class Target:
    install: Install
    commit: Commit | None = None  # None: the install as it is
    layout: PackageLayout | None = None  # None: executorch is only a dependency
    sources: Sources | None = None
    label: str = ""
    built: bool = False  # whether the binaries come from this side's own native sources
    build_error: str = ""
    gaps: tuple[Gap, ...] = ()
    build_folder: Path | None = None
    notes: tuple[str, ...] = ()
    compiled: tuple[str, ...] = ()  # the application's native files that `build` read


def have_other_binaries(targets: Sequence[Target]) -> bool:
    """A released wheel that only stands in for a commit's binaries does not count."""
    are_own = all(target.built or not target.layout for target in targets)
    return are_own and len({target.install.python for target in targets}) > 1
