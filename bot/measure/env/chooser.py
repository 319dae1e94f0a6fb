"""Gives each commit an environment: from `build`, its pins, a released wheel, or the active one."""

from dataclasses import replace

from bot.core.errors import InputError
from bot.core.run import Gap
from bot.core.settings import Settings
from bot.diff.change import change_between
from bot.diff.git import Commit
from bot.diff.native import native_inputs
from bot.diff.package_layout import layout_of
from bot.diff.pins.requirements import requirement
from bot.diff.pins.wanted import pins_of
from bot.measure.env.builds import Build
from bot.measure.env.environments import Environments
from bot.measure.env.indexes import IndexLocked
from bot.measure.env.install import Install
from bot.measure.env.releases import DEFAULT_RELEASE, OLDEST_SERIES, Series, series_for, series_of
from bot.measure.env.target import Target

MEND_THE_BASE = "This change leaves them alone, so mend them on the base first."
MERGE_THE_CURE = (
    "If this change mends them, it has nothing to be compared with: check it with "
    "`drpte measure`. On GitHub, a maintainer lets it merge with the label `drpte: skip`."
)


def choose_targets(commits: list[Commit], settings: Settings, made: Environments) -> list[Target]:
    """`commits` are a base and a head, or one commit."""
    base, head, flows = commits[0], commits[-1], made.selection.flows
    if not settings.build_for(flows):
        return _installed(commits, made)
    changed = {file for files in change_between(base, head).native.values() for file in files}
    # In ExecuTorch, the head uses the base's build if only comments changed in native code.
    inputs = native_inputs(base, flows) | native_inputs(head, flows)
    can_share = layout_of(base) and layout_of(head) and changed.isdisjoint(inputs)
    return [Build(each, base if can_share else each, settings, made).target() for each in commits]


def _installed(commits: list[Commit], made: Environments) -> list[Target]:
    """If the user named the active environment, only the PR is a reason to leave it."""
    old, new, active = pins_of(commits[0]), pins_of(commits[-1]), made.active
    is_unmet = old.requirements and (active.missing or not old.met_by(active.versions))
    differences = {*old.requirements} ^ {*new.requirements}
    gaps: tuple[Gap, ...] = ()
    if old.requirements != new.requirements or (is_unmet and not made.host.python):
        try:
            installs = zip(commits, _from_pins(commits[0], commits[-1], made), strict=False)
            return [Target.of(commit, install, by_uv=True) for commit, install in installs]
        except InputError as error:
            # A pinned URL or path can be unreachable from here, through no fault of the PR.
            if active.missing or not any(line.is_direct for line in differences):
                raise
            gaps = (Gap("pins", " ".join(str(error).split())),)
    wanted = list(map(series_for, commits))
    # A PR that only moves the version number must not be blamed for another wheel.
    if OLDEST_SERIES not in wanted:
        wanted = wanted[:1] * len(wanted)
    wheels = {series: _released_wheel(series, made) for series in dict.fromkeys(wanted)}
    pairs = zip(commits, wanted, strict=True)
    return [replace(Target.of(commit, wheels[series]), gaps=gaps) for commit, series in pairs]


def _released_wheel(series: Series | None, made: Environments) -> Install:
    active, version = made.active, made.active.versions.get("executorch", "")
    if made.host.python or (active.missing and not made.host.may_install):
        return active.require_complete()
    if not active.missing and series in (None, series_of(version)):
        return active
    release = series and made.newest_release_below(f"{series[0]}.{series[1] + 1}")
    if not active.missing and release in ("", version):
        return active
    return made.with_release(release or DEFAULT_RELEASE)


def _from_pins(base: Commit, head: Commit, made: Environments) -> tuple[Install, Install]:
    """A loose pin that the PR leaves alone keeps the base's version, if the others allow it."""
    old, new = pins_of(base), pins_of(head)
    is_same = old.requirements == new.requirements
    try:
        before = made.with_packages(old.requirements, base)
    except InputError as error:
        if base is head or isinstance(error, IndexLocked):
            raise
        cure = MEND_THE_BASE if is_same else MERGE_THE_CURE
        raise InputError(f"The base's pins cannot be installed. {cure} {error}") from None
    if is_same:
        return before, before
    kept = sorted(new.unmoved_since(old) & before.versions.keys())
    held = [requirement(name, f"=={before.versions[name]}") for name in kept]
    try:
        return before, made.with_packages([*new.requirements, *held], head)
    except InputError:
        return before, made.with_packages(new.requirements, head)
