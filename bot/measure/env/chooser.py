"""Gives each commit an environment: from `build`, its pins, a released wheel, or the active one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from bot.core.errors import InputError
from bot.core.run import Gap, Sources
from bot.core.settings import Settings
from bot.diff import native
from bot.diff.change import change_between
from bot.diff.git import Commit
from bot.diff.package_layout import PackageLayout, layout_of
from bot.diff.paths import COMPILED
from bot.diff.pins.requirements import requirement
from bot.diff.pins.wanted import Pins, pins_of
from bot.measure.env.builds import Build, BuildFailed
from bot.measure.env.compiler_cache import has_ccache
from bot.measure.env.environments import Environments
from bot.measure.env.indexes import IndexLocked
from bot.measure.env.install import Install
from bot.measure.env.releases import DEFAULT_RELEASE, OLDEST_SERIES, Series, series_for, series_of
from bot.measure.env.shared_packages import install_inputs
from bot.measure.env.store import PYTHON
from bot.measure.env.target import Target

NO_CCACHE = "`build` had no compiler cache. Install `ccache`, and rebuilds take far less time."
MEND_THE_BASE = "This change leaves them alone, so mend them on the base first."
MERGE_THE_CURE = (
    "If this change mends them, it has nothing to be compared with: check it with "
    "`drpte measure`. On GitHub, a maintainer lets it merge with the label `drpte: skip`."
)


@dataclass(frozen=True)
class Inspected:
    """What a commit holds, before an environment is chosen for it."""

    commit: Commit
    layout: PackageLayout | None
    pins: Pins
    sources: Sources

    def target(self, install: Install, read: Sequence[str] = (), by_uv: bool = False) -> Target:
        """`read` has the files that `build` read, and `by_uv` says that uv installed the pins."""
        pins = self.pins.recorded(install.versions, installed=by_uv, read=read)
        compiled = tuple(sorted({*native.application_files(self.commit)} & {*read}))
        sources = msgspec.structs.replace(self.sources, pins=pins)
        return Target(install, self.commit, self.layout, sources, compiled=compiled)


def inspect_commits(commits: list[Commit]) -> list[Inspected]:
    return [
        Inspected(each, layout_of(each), pins_of(each, layout_of(each)), native.sources_of(each))
        for each in commits
    ]


@dataclass(frozen=True)
class Chooser:
    sides: list[Inspected]  # the base and the head, or one commit
    active: Install
    environments: Environments

    @property
    def keeps_active(self) -> bool:
        """The user named that environment, so only the PR or `build` is a reason to leave it."""
        return bool(self.environments.host.python)

    def targets(self, settings: Settings) -> list[Target]:
        flows = self.environments.selection.flows
        if not (command := settings.build_for(flows)):
            return self._installed()
        changed = change_between(self.sides[0].commit, self.sides[-1].commit).native
        # If only comments changed in native code, the head uses the base's build.
        areas = {*changed, *self.sides[0].sources.native}
        shared = None if native.areas_used_by(areas, flows) & {*changed} else self.sides[0]
        return [self._built(side, command, settings.build_timeout, shared) for side in self.sides]

    def _built(
        self, side: Inspected, command: str, seconds: float, shared: Inspected | None
    ) -> Target:
        pin_files = list({file for file, _ in side.pins.wanted + side.pins.noticed})
        native_files = native.native_files(side.commit)
        # ExecuTorch's install scripts are native code, whose comments do not count.
        scripts = shared.commit if shared and side.layout else side.commit
        installs = install_inputs(side.commit, command, [file for file, _ in side.pins.wanted])
        installs |= {
            path: scripts.entries[path].object
            for path in installs.keys() & native_files.keys() & scripts.entries.keys()
        }
        # What an application's build reads is unknown, so its whole tree counts.
        inputs = [side.commit.tree]
        if side.layout:
            inputs = native.native_digests(
                (shared or side).sources, self.environments.selection.flows
            )
        host, watched = self.environments.host, [*pin_files, *native_files]
        store = replace(self.environments.store, root=host.builds or host.cache / "builds")
        lines, user = side.pins.requirements, self.environments.user
        build = Build(side.commit, command, seconds, lines, watched, host, user, store)
        try:
            folder, read = build.made(map(" ".join, installs.items()), inputs)
        except BuildFailed as error:
            return replace(
                side.target(self.active), build_error=str(error), build_folder=error.folder
            )
        # In ExecuTorch, a `build` that only installs a wheel has compiled nothing of the commit.
        compiles = not side.layout or any(map(COMPILED.search, read))
        install = Install.of(folder / PYTHON, host.environ).require_complete()
        target = side.target(install, pin_files if side.layout and compiles else read)
        notes = () if has_ccache(host.environ) else (NO_CCACHE,)
        return replace(target, built=compiles, build_folder=folder, notes=notes)

    def _on_released_wheels(self) -> list[Target]:
        wanted = [
            series_for(side.commit, side.layout) if side.layout else None for side in self.sides
        ]
        # A PR that only moves the version number must not be blamed for another wheel.
        if OLDEST_SERIES not in wanted:
            wanted = wanted[:1] * len(wanted)
        wheels = {series: self._wheel(series) for series in dict.fromkeys(wanted)}
        return [side.target(wheels[each]) for side, each in zip(self.sides, wanted, strict=True)]

    def _wheel(self, series: Series | None) -> Install:
        active, version = self.active, self.active.versions.get("executorch", "")
        if self.keeps_active or (active.missing and not self.environments.host.may_install):
            return active.require_complete()
        if not active.missing and series in (None, series_of(version)):
            return active
        release = series and self.environments.newest_release_below(f"{series[0]}.{series[1] + 1}")
        if not active.missing and release in ("", version):
            return active
        return self.environments.with_release(release or DEFAULT_RELEASE)

    def _installed(self) -> list[Target]:
        old, new, active = self.sides[0].pins, self.sides[-1].pins, self.active
        is_unmet = old.requirements and (active.missing or not old.met_by(active.versions))
        differences = {*old.requirements} ^ {*new.requirements}
        gaps: tuple[Gap, ...] = ()
        if old.requirements != new.requirements or (is_unmet and not self.keeps_active):
            try:
                return self._from_pins(self.sides[0], self.sides[-1])
            except InputError as error:
                # A pinned URL or path can be unreachable from here, through no fault of the PR.
                if active.missing or not any(line.is_direct for line in differences):
                    raise
                gaps = (Gap("pins", " ".join(str(error).split())),)
        return [replace(target, gaps=gaps) for target in self._on_released_wheels()]

    def _from_pins(self, base: Inspected, head: Inspected) -> list[Target]:
        """A loose pin that the PR leaves alone keeps the base's version, if the others allow it."""
        install, wanted = self.environments.with_packages, head.pins.requirements
        try:
            before = install(base.pins.requirements, base.commit)
        except InputError as error:
            if base is head or isinstance(error, IndexLocked):
                raise
            cure = MEND_THE_BASE if base.pins.requirements == wanted else MERGE_THE_CURE
            raise InputError(f"The base's pins cannot be installed. {cure} {error}") from None
        if base.pins.requirements == wanted:
            return [side.target(before, by_uv=True) for side in self.sides]
        kept = sorted(head.pins.unmoved_since(base.pins) & before.versions.keys())
        held = [requirement(name, f"=={before.versions[name]}") for name in kept]
        try:
            after = install([*wanted, *held], head.commit)
        except InputError:
            after = install(wanted, head.commit)
        return [base.target(before, by_uv=True), head.target(after, by_uv=True)]
