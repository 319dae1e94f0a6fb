"""Decides what each side is: which commit, in which environment."""

import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import VERSION_PATTERN

from bot.core.errors import InputError
from bot.core.run import STOCK_SUITES, Gap, Sources
from bot.measure.environments import BuildFailed, Environments
from bot.measure.git import Commit, Repository
from bot.measure.install import Install
from bot.measure.options import Options
from bot.measure.pins import Pins, pins_of
from bot.measure.project import Layout, layout_of
from bot.measure.sources import application_sources, executorch_sources, native_bearing_on

RELEASE = re.compile(r"executorch\s*[=<>~]=.*")
EXACT_RELEASE = re.compile(rf"executorch\s*==\s*{VERSION_PATTERN}", re.VERBOSE | re.IGNORECASE)


@dataclass(frozen=True)
class Target:
    install: Install
    commit: Commit | None = None  # None: the install as it is
    layout: Layout | None = None  # None: executorch is only a dependency
    sources: Sources | None = None
    label: str = ""
    built: bool = False  # whether the binaries come from this side's own native sources
    build_error: str = ""
    gaps: tuple[Gap, ...] = ()


def resolve_targets(
    revisions: Sequence[str | None], options: Options, stack: ExitStack
) -> list[Target]:
    for revision in revisions:
        if revision and RELEASE.fullmatch(revision) and not EXACT_RELEASE.fullmatch(revision):
            raise InputError(f"{revision!r} names no release. Write it as in executorch==1.5.1.")
    python = options.python or Path(sys.executable)
    python = (python / "bin/python" if python.is_dir() else python).absolute()
    active = Install.of(python, options.environ)
    environments = Environments(options, python, stack)
    names = [name for name in revisions if name is not None and not RELEASE.fullmatch(name)]
    commits = {}
    if names:
        repository = Repository.at(options.repo, options.environ)
        found = [repository.commit(name) for name in names]
        commits = dict(zip(names, _of_commits(found, active, environments, options), strict=True))

    def resolve(revision: str | None) -> Target:
        if revision is None:
            return Target(active.require_complete(), built=True)
        return commits.get(revision) or _of_release(revision.replace(" ", ""), environments)

    return [resolve(revision) for revision in revisions]


def _of_release(requirement: str, environments: Environments) -> Target:
    return Target(environments.with_packages([requirement]), label=requirement, built=True)


def _of_commits(
    commits: list[Commit], active: Install, environments: Environments, options: Options
) -> list[Target]:
    targets, flows = [], options.selection.flows
    for commit in commits:
        layout = layout_of(commit)
        sources = executorch_sources(commit, layout) if layout else application_sources(commit)
        targets.append(Target(active, commit, layout, sources))
    pins = [Pins() if t.layout else pins_of(c) for t, c in zip(targets, commits, strict=True)]
    native = [native_bearing_on(target.sources, flows) for target in targets]

    is_application = not any(target.layout for target in targets)
    if is_application and (pins[0], native[0]) == (pins[-1], native[-1]):
        _refuse_stock_suites_alone(options)

    command = options.settings.build_for(flows)
    # A flow's own build supplies a runtime that the default install lacks.
    is_flows_own = command != options.settings.build and not options.python
    if command and (is_application or is_flows_own or active.missing or native[0] != native[-1]):
        # What an application's build reads is unknown, so its whole tree counts.
        return [
            _built(t, commit, environments, command, inputs if t.layout else [commit.tree])
            for t, commit, inputs in zip(targets, commits, native, strict=True)
        ]
    if pins[0].unreadable != pins[-1].unreadable:
        detail = "The PR moves a torch or executorch pin that only a `build` command can install."
        targets[-1] = replace(targets[-1], gaps=(Gap("pins", detail),))

    # An environment that the user names is used as it is, unless the PR is about the pins.
    wanted = pins[0].requirements
    is_unmet = wanted and (active.missing or not pins[0].met_by(active.versions))
    if wanted != pins[-1].requirements or (is_unmet and not options.python):
        installs = [environments.with_packages(wanted)]
        installs += [_beside(installs[0], pins[0], other, environments) for other in pins[1:]]
        return [replace(t, install=each) for t, each in zip(targets, installs, strict=True)]
    active.require_complete()
    return targets


def _beside(base: Install, old: Pins, new: Pins, environments: Environments) -> Install:
    """A loose pin that the PR leaves alone keeps the base's version, if the new ones allow it."""
    if old.requirements == new.requirements:
        return base
    kept = new.unmoved_since(old) & base.versions.keys()
    held = [f"{name}=={base.versions[name]}" for name in sorted(kept)]
    try:
        return environments.with_packages([*new.requirements, *held])
    except InputError:
        return environments.with_packages(new.requirements)


def _refuse_stock_suites_alone(options: Options) -> None:
    """They import nothing of an application's, so they would pass whatever its PR broke."""
    has_own_flow = any(flow.define for flow in options.settings.flow.values())
    is_stock = set(options.selection.suites) <= set(STOCK_SUITES)
    if is_stock and not has_own_flow and not options.selection.export:
        raise InputError(
            f"{options.repo} is not ExecuTorch's repository, so the stock suites do not test it. "
            "Name its tests with --suite PATH, or run `drpte init`."
        )


def _built(
    target: Target, commit: Commit, environments: Environments, command: str, inputs: list[str]
) -> Target:
    try:
        return replace(target, install=environments.built(commit, command, inputs), built=True)
    except BuildFailed as error:
        return replace(target, build_error=str(error))
