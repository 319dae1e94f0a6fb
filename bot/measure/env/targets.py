"""Decides what each side is: which commit, in which environment."""

import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from packaging.version import VERSION_PATTERN

from bot.core.compare.moved_pins import moved_pins
from bot.core.compare.native_changes import APPLICATION, CORE, native_changes
from bot.core.errors import InputError
from bot.core.run import STOCK_SUITES, Gap, Selection, Sources
from bot.core.settings import Settings
from bot.measure.env.environments import BuildFailed, Environments
from bot.measure.env.install import Install
from bot.measure.source.digests import (
    COMPILED,
    application_sources,
    areas_bearing_on,
    executorch_sources,
    native_bearing_on,
    native_files,
    with_essences,
)
from bot.measure.source.git import Commit, GitRepository
from bot.measure.source.package_layout import PackageLayout, layout_of
from bot.measure.source.pins import Pins, pins_of
from bot.measure.source.requirements import Line
from bot.measure.source.revisions import RELEASE
from bot.measure.system.host import Host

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
    commits = {}
    if names:
        repository = GitRepository.at(host.repo, host.environ)
        found = [repository.commit(name) for name in names]
        targets = _of_commits(
            found, active, environments, selection, settings, keeps_active=bool(host.python)
        )
        commits = dict(zip(names, targets, strict=True))

    def resolve(revision: str | None) -> Target:
        if revision is None:
            return Target(active.require_complete(), built=True)
        return commits.get(revision) or _of_release(revision.replace(" ", ""), environments)

    return [resolve(revision) for revision in revisions]


def _of_release(requirement: str, environments: Environments) -> Target:
    line = Line(requirement, "executorch", requirement.removeprefix("executorch"))
    return Target(environments.with_packages([line]), label=requirement, built=True)


def _of_commits(
    commits: list[Commit],
    active: Install,
    environments: Environments,
    selection: Selection,
    settings: Settings,
    *,
    keeps_active: bool,
) -> list[Target]:
    """`keeps_active`: the user named that environment, so only the PR is a reason to leave it."""
    flows, layouts = selection.flows, [layout_of(commit) for commit in commits]
    pins = [pins_of(commit, layout) for commit, layout in zip(commits, layouts, strict=True)]
    sources = _sources_of(commits, layouts)
    changes = native_changes(sources[0], sources[-1])
    is_application = not any(layouts)
    moved = moved_pins(pins[0].recorded({}), pins[-1].recorded({}))
    wanted = pins[0].requirements
    if is_application and not (moved or CORE in changes or wanted != pins[-1].requirements):
        _refuse_stock_suites_alone(commits[0].repository.root, selection, settings)

    def target(side: int, install: Install, installed: bool, read: Sequence[str] = ()) -> Target:
        recorded = msgspec.structs.replace(
            sources[side],
            pins=pins[side].recorded(install.versions, installed=installed, read=read),
            compiled=tuple(sorted(native_files(sources[side], APPLICATION).keys() & read)),
        )
        return Target(install, commits[side], layouts[side], recorded)

    def built(side: int, command: str) -> Target:
        commit, files = commits[side], {file for file, _ in pins[side].wanted + pins[side].noticed}
        # What an application's build reads is unknown, so its whole tree counts.
        inputs = [commit.tree]
        if layouts[side]:
            inputs = native_bearing_on(sources[side if is_native_change else 0], flows)
        try:
            watched = [*files, *native_files(sources[side])]
            install, read = environments.built(commit, command, inputs, watched)
        except BuildFailed as error:
            return replace(target(side, active, False), build_error=str(error))
        if not layouts[side]:
            return replace(target(side, install, False, read), built=True)
        # A `build` that only installs a wheel has compiled nothing of this commit.
        compiles = any(map(COMPILED.search, read))
        return replace(target(side, install, False, [*files] if compiles else read), built=compiles)

    sides, command = range(len(commits)), settings.build_for(flows)
    areas = areas_bearing_on({*sources[0].native, *sources[-1].native}, flows)
    is_native_change = bool(areas & changes.keys())
    # A flow's own build supplies a runtime that the default install lacks.
    is_flows_own = command != settings.build and not keeps_active
    if command and (is_application or is_flows_own or active.missing or is_native_change):
        return [built(side, command) for side in sides]

    is_unmet = wanted and (active.missing or not pins[0].met_by(active.versions))
    differences = {*wanted} ^ {*pins[-1].requirements}
    gaps: tuple[Gap, ...] = ()
    if differences or (is_unmet and not keeps_active):
        try:
            installs = _installs(commits, pins, environments)
            return [target(side, installs[side], True) for side in sides]
        except InputError as error:
            # A location can be out of this machine's reach though nothing is wrong with the PR.
            if active.missing or not any(line.is_direct for line in differences):
                raise
            gaps = (Gap("pins", " ".join(str(error).split())),)
    active.require_complete()
    return [replace(target(side, active, False), gaps=gaps) for side in sides]


def _sources_of(commits: list[Commit], layouts: list[PackageLayout | None]) -> list[Sources]:
    sources = [
        executorch_sources(commit, layout) if layout else application_sources(commit)
        for commit, layout in zip(commits, layouts, strict=True)
    ]
    others = sources[::-1] if len(sources) > 1 else [None]
    return list(map(with_essences, sources, commits, others))


def _installs(commits: list[Commit], pins: list[Pins], environments: Environments) -> list[Install]:
    """A loose pin that the PR leaves alone keeps the base's version, if the new ones allow it."""
    old, new = pins[0], pins[-1]
    base = environments.with_packages(old.requirements, commits[0])
    if old.requirements == new.requirements:
        return [base, base]
    kept = sorted(new.unmoved_since(old) & base.versions.keys())
    held = [Line(f"{n}=={base.versions[n]}", n, f"=={base.versions[n]}") for n in kept]
    try:
        return [base, environments.with_packages([*new.requirements, *held], commits[-1])]
    except InputError:
        return [base, environments.with_packages(new.requirements, commits[-1])]


def _refuse_stock_suites_alone(repo: Path, selection: Selection, settings: Settings) -> None:
    """They import nothing of an application's, so they would pass whatever its PR broke."""
    is_stock = set(selection.suites) <= set(STOCK_SUITES)
    if is_stock and not settings.definitions() and not selection.export:
        raise InputError(
            f"{repo} is not ExecuTorch's repository, so the stock suites do not test it. "
            "Name its tests with --suite PATH, or run `drpte init`."
        )
