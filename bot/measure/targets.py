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
from bot.measure.pins import Pins, pins_of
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
    if command and (active.missing or native[0] != native[-1] or pins[0] != pins[-1]):
        return [
            _built(target, commit, environments, command, [*inputs, repr(pinned)])
            for target, commit, inputs, pinned in zip(targets, commits, native, pins, strict=True)
        ]
    if pins[0].unreadable != pins[-1].unreadable:
        detail = "The PR moves a torch or executorch pin that only a `build` command can install."
        targets[-1] = replace(targets[-1], gaps=(Gap("pins", detail),))

    # An environment that the user names is used as it is, unless the PR is about the pins.
    wanted = pins[0].requirements
    is_unmet = wanted and (active.missing or not pins[0].met_by(active.versions))
    if wanted != pins[-1].requirements or (is_unmet and not options.python):
        return [
            replace(target, install=environments.with_packages(pinned.requirements))
            for target, pinned in zip(targets, pins, strict=True)
        ]
    active.require_complete()
    return targets


def _refuse_stock_suites_alone(options: Options) -> None:
    """They import nothing of an application's, so they would pass whatever its PR broke."""
    has_own_flow = any(flow.define for flow in options.settings.flow.values())
    is_stock = set(options.selection.suites) <= {"operators", "models"}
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
