"""Decides what each side is: which commit, in which environment."""

import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from bot.core.errors import InputError
from bot.core.run import Gap, Sources
from bot.measure.environments import BuildFailed, Environments
from bot.measure.git import Commit, Repository
from bot.measure.install import Install
from bot.measure.options import Options
from bot.measure.pins import pins_of
from bot.measure.project import Layout, layout_of
from bot.measure.sources import application_sources, executorch_sources, native_bearing_on

RELEASE = re.compile(r"executorch\s*==\s*[\w.+!-]+")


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
    targets = []
    for commit in commits:
        layout = layout_of(commit)
        sources = executorch_sources(commit, layout) if layout else application_sources(commit)
        targets.append(Target(active, commit, layout, sources))
    flows = options.selection.flows
    command = options.settings.build_for(flows)
    pins = [
        None if target.layout else pins_of(c) for target, c in zip(targets, commits, strict=True)
    ]
    native = [native_bearing_on(target.sources, flows) for target in targets]
    pins_moved = len({tuple(map(str, each.core)) for each in pins if each}) > 1
    other_pins_moved = len({each.unreadable for each in pins if each}) > 1

    if command and (active.missing or native[0] != native[-1] or pins_moved or other_pins_moved):
        return [
            _built(target, commit, environments, command, [*inputs, repr(pinned)])
            for target, commit, inputs, pinned in zip(targets, commits, native, pins, strict=True)
        ]
    # An environment that the user names is used as it is, unless the PR is about the pins.
    unmet = any(
        each and each.core and (active.missing or not each.met_by(active.versions)) for each in pins
    )
    if pins_moved or (unmet and not options.python):
        return [
            replace(
                target, install=environments.with_packages(pinned.requirements if pinned else ())
            )
            for target, pinned in zip(targets, pins, strict=True)
        ]
    active.require_complete()
    if other_pins_moved:
        detail = "The PR moves a torch or executorch pin that only a `build` command can install."
        targets[-1] = replace(targets[-1], gaps=(Gap("pins", detail),))
    if not any(target.layout for target in targets) and not options.selection.export:
        _refuse_stock_suites_alone(options)
    return targets


def _refuse_stock_suites_alone(options: Options) -> None:
    """They import nothing of an application's, so they would pass whatever its PR broke."""
    has_own_flow = any(flow.define for flow in options.settings.flow.values())
    if set(options.selection.suites) <= {"operators", "models"} and not has_own_flow:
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
