"""Decides what each side is: which commit, in which environment."""

import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import VERSION_PATTERN

from bot.backends import backends_of
from bot.core.compare.gaps.moved_pins import moved_pins
from bot.core.compare.gaps.native_changes import CORE
from bot.core.errors import InputError
from bot.core.run import STOCK_SUITES, Selection
from bot.core.settings import Settings
from bot.diff.change import change_between
from bot.diff.git import Commit, GitRepository
from bot.diff.package_layout import layout_of
from bot.diff.pins.wanted import pins_of
from bot.measure.commits.revisions import RELEASE
from bot.measure.env.chooser import choose_targets
from bot.measure.env.environments import Environments
from bot.measure.env.target import Target
from bot.system.host import Host

# What ExecuTorch's own tests import, and not every release of it depends on.
TEST_PACKAGES = ["expecttest", "kgb", "later", "parameterized", "pyre-extensions"]
EXACT_RELEASE = re.compile(rf"executorch\s*==\s*{VERSION_PATTERN}", re.VERBOSE | re.IGNORECASE)


def resolve_targets(
    revisions: Sequence[str | None],
    selection: Selection,
    settings: Settings,
    host: Host,
    stack: ExitStack,
    to_run: bool = True,
) -> list[Target]:
    """A job that only builds does not need the packages that running a flow does."""
    for revision in revisions:
        if revision and RELEASE.fullmatch(revision) and not EXACT_RELEASE.fullmatch(revision):
            raise InputError(f"{revision!r} names no release. Write it as in executorch==1.5.1.")
    python = host.python or Path(sys.executable)
    python = (python / "bin/python" if python.is_dir() else python).absolute()
    environments = Environments(host, selection, python, stack)
    names = [name for name in revisions if name is not None and not RELEASE.fullmatch(name)]
    targets: dict[str | None, Target] = {}
    if names:
        repository = GitRepository.at(host.repo, host.environ)
        commits = [repository.commit(name) for name in names]
        _refuse_stock_suites_alone(commits[0], commits[-1], selection, settings)
        targets.update(zip(names, choose_targets(commits, settings, environments), strict=True))
    for name in revisions:
        if name is None:
            targets[name] = Target(environments.active.require_complete(), built=True)
        elif name not in targets:
            text = name.replace(" ", "")
            install = environments.with_release(text.partition("==")[2])
            targets[name] = Target(install, label=text, built=True)
    found = [targets[name] for name in revisions]
    return [_with_packages(each, selection, environments) for each in found] if to_run else found


def _with_packages(target: Target, selection: Selection, environments: Environments) -> Target:
    """Adds what the flows and tests need from pip."""
    backends = backends_of(selection.flows, selection.paths if target.layout else ())
    packages = sorted({each for backend in backends for each in backend.packages})
    packages += TEST_PACKAGES if set(selection.tests) - set(STOCK_SUITES) else []
    if not packages or target.build_error:
        return target
    install = target.install
    wanted = [each for package in packages for each in install.expanded(package)]
    if all(canonicalize_name(each.name) in install.versions for each in wanted):
        return target
    lines = list(map(str, wanted))
    try:
        if environments.host.python and install.python == environments.user.python:
            cure = shlex.join([str(install.python), "-m", "pip", "install", *lines])
            name = (selection.flows + selection.tests)[0]
            raise InputError(f"{name} needs more packages. Run: {cure}")
        return replace(target, install=environments.with_flow_packages(install, lines))
    except InputError as error:
        if set(selection.flows) - set(selection.optional):
            raise
        if selection.tests:
            return target  # the report names each file that then cannot be imported
        return replace(target, build_error=str(error))  # The other flows still run.


def _refuse_stock_suites_alone(
    base: Commit, head: Commit, selection: Selection, settings: Settings
) -> None:
    """The stock suites import none of an application's code, so they miss what its PR breaks."""
    if layout_of(base) or layout_of(head) or CORE in change_between(base, head).native:
        return
    old, new, repo = pins_of(base), pins_of(head), base.repository.root
    if moved_pins(old.recorded({}), new.recorded({})) or old.requirements != new.requirements:
        return  # The stock suites do test a change of ExecuTorch's version.
    is_stock = {*selection.suites, *selection.tests} <= set(STOCK_SUITES)
    if is_stock and not settings.definitions() and not selection.export:
        raise InputError(
            f"{repo} is not ExecuTorch's repository, so the stock suites do not test it. "
            "Name its tests with --suite PATH, or run `drpte init`."
        )
