"""Decides what each side is: which commit, in which environment."""

import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name
from packaging.version import VERSION_PATTERN

from bot.backends import backend_of
from bot.core.compare.moved_pins import moved_pins
from bot.core.compare.native_changes import APPLICATION, CORE, native_changes
from bot.core.errors import InputError
from bot.core.run import STOCK_SUITES, Gap, Selection, Sources
from bot.core.settings import Settings
from bot.measure.env.environments import BuildFailed, Environments
from bot.measure.env.install import Install
from bot.measure.source import digests
from bot.measure.source.git import Commit, GitRepository
from bot.measure.source.package_layout import PackageLayout, layout_of
from bot.measure.source.pins import Pins, pins_of
from bot.measure.source.requirements import Line
from bot.measure.source.revisions import RELEASE
from bot.measure.system.host import Host

# What ExecuTorch's own tests import, beyond what the package depends on.
TEST_PACKAGES = ["later", "parameterized", "pyre-extensions"]
EXACT_RELEASE = re.compile(rf"executorch\s*==\s*{VERSION_PATTERN}", re.VERBOSE | re.IGNORECASE)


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


def resolve_targets(
    revisions: Sequence[str | None],
    selection: Selection,
    settings: Settings,
    host: Host,
    stack: ExitStack,
) -> list[Target]:
    for revision in revisions:
        if revision and RELEASE.fullmatch(revision) and not EXACT_RELEASE.fullmatch(revision):
            raise InputError(f"{revision!r} names no release. Write it as in executorch==1.5.1.")
    python = host.python or Path(sys.executable)
    python = (python / "bin/python" if python.is_dir() else python).absolute()
    active = Install.of(python, host.environ)
    environments = Environments(host, selection, python, stack)
    names = [name for name in revisions if name is not None and not RELEASE.fullmatch(name)]
    targets: dict[str | None, Target] = {}
    if names:
        repository = GitRepository.at(host.repo, host.environ)
        sides = _inspect([repository.commit(name) for name in names])
        _refuse_stock_suites_alone(sides[0], sides[-1], selection, settings)
        chooser = _Chooser(sides, selection.flows, active, bool(host.python), environments)
        targets.update(zip(names, chooser.targets(settings), strict=True))
    for name in revisions:
        if name is None:
            targets[name] = Target(active.require_complete(), built=True)
        elif name not in targets:
            text = name.replace(" ", "")
            line = Line(text, "executorch", text.removeprefix("executorch"))
            targets[name] = Target(environments.with_packages([line]), label=text, built=True)
    return [_with_packages(targets[name], selection, environments) for name in revisions]


def _with_packages(target: Target, selection: Selection, environments: Environments) -> Target:
    """Adds what the flows and tests need from pip."""
    packages = sorted({each for flow in selection.flows for each in backend_of(flow).packages})
    packages += TEST_PACKAGES if selection.tests else []
    if not packages or target.build_error:
        return target
    install = target.install
    wanted = [each for package in packages for each in install.expanded(package)]
    if all(canonicalize_name(each.name) in install.versions for each in wanted):
        return target
    lines = list(map(str, wanted))
    try:
        if environments.host.python and install.python == environments.python:
            cure = shlex.join([str(install.python), "-m", "pip", "install", *lines])
            name = (selection.flows + selection.tests)[0]
            raise InputError(f"{name} needs more packages. Run: {cure}")
        return replace(target, install=environments.with_flow_packages(install, lines))
    except InputError as error:
        if set(selection.flows) - set(selection.optional):
            raise
        if selection.tests:
            return target  # the report names each file that then cannot be imported
        return replace(target, build_error=str(error))  # which leaves the other flows to run


@dataclass(frozen=True)
class _Inspected:
    """What a commit holds, before an environment is chosen for it."""

    commit: Commit
    layout: PackageLayout | None
    pins: Pins
    sources: Sources

    def target(self, install: Install, read: Sequence[str] = (), by_uv: bool = False) -> Target:
        """`read`: the files that `build` read. `by_uv`: the install was made from these pins."""
        pins = self.pins.recorded(install.versions, installed=by_uv, read=read)
        compiled = tuple(sorted(digests.native_files(self.sources, APPLICATION).keys() & read))
        sources = msgspec.structs.replace(self.sources, pins=pins, compiled=compiled)
        return Target(install, self.commit, self.layout, sources)


def _inspect(commits: list[Commit]) -> list[_Inspected]:
    layouts = list(map(layout_of, commits))
    pins = list(map(pins_of, commits, layouts))
    sources = list(map(digests.sources_of, commits, layouts))
    others = sources[::-1] if len(sources) > 1 else [None]
    sources = list(map(digests.with_normalized_digests, sources, commits, others))
    return list(map(_Inspected, commits, layouts, pins, sources))


@dataclass(frozen=True)
class _Chooser:
    """Gives each commit an environment: from `build`, from its pins, or else the active one."""

    sides: list[_Inspected]  # the base and the head, or one commit
    flows: Sequence[str]
    active: Install
    keeps_active: bool  # the user named that environment, so only the PR is a reason to leave it
    environments: Environments

    def targets(self, settings: Settings) -> list[Target]:
        base, head = self.sides[0].sources, self.sides[-1].sources
        areas = digests.areas_used_by({*base.native, *head.native}, self.flows)
        is_native_change = bool(areas & native_changes(base, head).keys())
        is_application = not any(side.layout for side in self.sides)
        command = settings.build_for(self.flows)
        # A flow's own build supplies a runtime that the default install lacks.
        is_flows_own = command != settings.build and not self.keeps_active
        if command and (is_application or is_flows_own or self.active.missing or is_native_change):
            # With no native change, the head shares the base's build.
            shared = None if is_native_change else base
            return [self._built(side, command, shared or side.sources) for side in self.sides]
        return self._installed()

    def _built(self, side: _Inspected, command: str, native: Sources) -> Target:
        # What an application's build reads is unknown, so its whole tree counts.
        inputs = digests.native_digests(native, self.flows) if side.layout else [side.commit.tree]
        pin_files = list({file for file, _ in side.pins.wanted + side.pins.noticed})
        watched = [*pin_files, *digests.native_files(side.sources)]
        try:
            install, read = self.environments.built(side.commit, command, inputs, watched)
        except BuildFailed as error:
            return replace(side.target(self.active), build_error=str(error))
        if not side.layout:
            return replace(side.target(install, read), built=True)
        # A `build` that only installs a wheel has compiled nothing of this commit.
        compiles = any(map(digests.COMPILED.search, read))
        return replace(side.target(install, pin_files if compiles else read), built=compiles)

    def _installed(self) -> list[Target]:
        old, new, active = self.sides[0].pins, self.sides[-1].pins, self.active
        is_unmet = old.requirements and (active.missing or not old.met_by(active.versions))
        differences = {*old.requirements} ^ {*new.requirements}
        gaps: tuple[Gap, ...] = ()
        if differences or (is_unmet and not self.keeps_active):
            try:
                return self._from_pins(self.sides[0], self.sides[-1])
            except InputError as error:
                # A pinned URL or path can be unreachable from here, through no fault of the PR.
                if active.missing or not any(line.is_direct for line in differences):
                    raise
                gaps = (Gap("pins", " ".join(str(error).split())),)
        return [replace(side.target(active.require_complete()), gaps=gaps) for side in self.sides]

    def _from_pins(self, base: _Inspected, head: _Inspected) -> list[Target]:
        """A loose pin that the PR leaves alone keeps the base's version, if the others allow it."""
        install, wanted = self.environments.with_packages, head.pins.requirements
        before = install(base.pins.requirements, base.commit)
        if base.pins.requirements == wanted:
            return [side.target(before, by_uv=True) for side in self.sides]
        kept = sorted(head.pins.unmoved_since(base.pins) & before.versions.keys())
        held = [Line(f"{n}=={before.versions[n]}", n, f"=={before.versions[n]}") for n in kept]
        try:
            after = install([*wanted, *held], head.commit)
        except InputError:
            after = install(wanted, head.commit)
        return [base.target(before, by_uv=True), head.target(after, by_uv=True)]


def _refuse_stock_suites_alone(
    base: _Inspected, head: _Inspected, selection: Selection, settings: Settings
) -> None:
    """The stock suites import none of an application's code, so they miss what its PR breaks."""
    if base.layout or head.layout or CORE in native_changes(base.sources, head.sources):
        return
    old, new, repo = base.pins, head.pins, base.commit.repository.root
    if moved_pins(old.recorded({}), new.recorded({})) or old.requirements != new.requirements:
        return  # they do test a change of ExecuTorch's version
    is_stock = set(selection.suites) <= set(STOCK_SUITES)
    if is_stock and not selection.tests and not settings.definitions() and not selection.export:
        raise InputError(
            f"{repo} is not ExecuTorch's repository, so the stock suites do not test it. "
            "Name its tests with --suite PATH, or run `drpte init`."
        )
