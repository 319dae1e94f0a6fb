"""Describes one side: its commit, and the environment that runs it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.core.run import Gap, Sources
from bot.diff.git import Commit
from bot.diff.native import application_files, sources_of
from bot.diff.package_layout import PackageLayout, layout_of
from bot.diff.pins.wanted import pins_of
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

    @classmethod
    def of(
        cls, commit: Commit, install: Install, read: Collection[str] = (), by_uv: bool = False
    ) -> "Target":
        """`read` has the files that `build` read, and `by_uv` says that uv installed the pins."""
        pins = pins_of(commit).recorded(install.versions, installed=by_uv, read=read)
        compiled = tuple(sorted({*application_files(commit)} & {*read}))
        return cls(install, commit, layout_of(commit), sources_of(commit, pins), compiled=compiled)


def have_other_binaries(targets: Sequence[Target]) -> bool:
    """A released wheel that only stands in for a commit's binaries does not count."""
    are_own = all(target.built or not target.layout for target in targets)
    return are_own and len({target.install.python for target in targets}) > 1
