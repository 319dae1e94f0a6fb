"""Says what a baseline leaves to measure, with no environment and none of a commit's code run."""

import platform
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.run import Run
from bot.core.settings import AppRuntime, Settings
from bot.core.shards import durations
from bot.diff.change import change_between
from bot.diff.git import Commit
from bot.diff.native import native_inputs, sources_of
from bot.diff.package_layout import layout_of
from bot.diff.paths import INERT
from bot.diff.pins.wanted import pins_of
from bot.measure.env.releases import series_for, series_of
from bot.measure.env.shared_packages import install_inputs
from bot.measure.reuse.results import AS_THE_BASE, carried_over, why_stored
from bot.measure.reuse.rules import Reuse, doubtful_tests, is_storable, plan_reuse
from bot.measure.side.measuring_code import digest_of_measuring
from bot.measure.side.outside import is_unchanged

# These say how a job is set up, which the baseline's environment may then not match.
SET_UP = re.compile(r"\.github/.*drpte")


class Forecast(NamedTuple):
    runs: Sequence[Run] = ()  # of each commit, if nothing needs measuring
    seconds: float | None = None  # of the tests that must run, if that is not all of them


def forecast(
    run: Run, earlier: Commit, commits: list[Commit], settings: Settings, environ: Mapping[str, str]
) -> Forecast:
    """`run` is the baseline of `earlier`. `commits` are a base and a head, or one commit."""
    stands = is_storable(run) and is_unchanged(run.usage.outside, environ)
    if not (stands and run.sources) or settings.runtime != AppRuntime():
        return Forecast()
    reuses = list(filter(None, (_reuse(run, earlier, commit, settings) for commit in commits)))
    if len(reuses) < len(commits):
        return Forecast()
    change, seconds = change_between(commits[0], commits[-1]), durations(run)
    # Only the job's own Python can say whether a file compiles there.
    is_our_python = series_of(run.environment.python) == series_of(platform.python_version())
    stale = doubtful_tests(run).union(*(each.tests for each in reuses))
    if stale or (not is_our_python and any(file.python for file in change.files)):
        return Forecast(seconds=sum(seconds.get(test, 0) for test in stale))
    runs: list[Run] = []
    for commit, reuse in zip(commits, reuses, strict=True):
        sources, tree = sources_of(commit, run.sources.pins), commit.tree
        onto = replace(run, commit=commit.sha, tree=tree, sources=sources)
        why = AS_THE_BASE if runs else why_stored(run, tree, "a stored baseline.")
        runs.append(replace(carried_over(run, onto, reuse, why), reused_cases=len(run.cases)))
    runs[1:] = [change.recorded_in(head, Path(sys.executable)) for head in runs[1:]]
    return Forecast(runs, 0)


def holds_for(run: Run, earlier: Commit, commit: Commit, settings: Settings) -> bool:
    """Whether no test of the baseline ran code that has changed since."""
    reuse = _reuse(run, earlier, commit, settings)
    return bool(reuse and not reuse.tests)


def _reuse(run: Run, earlier: Commit, commit: Commit, settings: Settings) -> Reuse | None:
    probe = digest_of_measuring(settings.definitions(), shortcuts=True)
    if (run.probe, run.seed, run.tree) != (probe, settings.seed, earlier.tree):
        return None
    flows, change = run.selection.flows, change_between(earlier, commit)
    command, changed = settings.build_for(flows), [file.path for file in change.files]

    def environment(each: Commit) -> object:
        built_from = command and (native_inputs(each, flows), install_inputs(each, command))
        return pins_of(each), series_for(each), built_from

    if environment(earlier) != environment(commit) or any(map(SET_UP.match, changed)):
        return None
    # Only the build itself knows what else it read.
    is_package = layout.in_package if (layout := layout_of(commit)) else lambda _: None
    if command and not all(
        INERT.search(p) or (p.endswith(".py") and is_package(p)) for p in changed
    ):
        return None
    return plan_reuse(run, change)
