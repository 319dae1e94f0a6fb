"""Learns what the runtime that an app ships can load: its list of kernels, and its release."""

import dataclasses

from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.ids import EXPORT_FLOW
from bot.core.linking import is_stock_kernel
from bot.core.run import Case, Gap, Run, Selection
from bot.core.settings import Settings
from bot.core.words import named, quote
from bot.formats.kernel_list import parse_kernel_list
from bot.measure.env.targets import resolve_targets
from bot.measure.side.playback import Playback
from bot.measure.side.side import Side
from bot.measure.side.workspace import Workspace
from bot.probe.protocol import Kit
from bot.system.processes import Arguments, run_logged

BINDINGS = "executorch.extension.pybindings.portable_lib"


def with_app_runtime(sides: list[Side], runs: list[Run], settings: Settings) -> list[Run]:
    """Each side's own list counts, so that a PR can add a kernel to the app with its model."""
    if not any(case.flow == EXPORT_FLOW for run in runs for case in run.cases):
        return runs
    if isinstance(path := settings.runtime.kernels, str):
        lists = [_kernels_of(side, path) for side in sides]
        runs = [replace(run, app_kernels=each) for run, each in zip(runs, lists, strict=True)]
    if not (release := settings.runtime.executorch):
        return runs
    playback = _playback_of(release, sides[0], settings)
    if playback is not sides[0].playback and (error := _import_error(playback.workspace)):
        why = f"whose runtime cannot be imported: {quote(error, 300)}"
        detail = f"No model was tried on executorch {named(release)}, {why}"
        return [replace(run, gaps=(*run.gaps, Gap("runtime_missing", detail))) for run in runs]
    return [_tried_on(playback, side, run) for side, run in zip(sides, runs, strict=True)]


def require_kernel_list(side: Side, settings: Settings) -> None:
    """Fails before the export rather than after it."""
    path = settings.runtime.kernels
    if (
        side.playback.workspace.setup.selection.export
        and isinstance(path, str)
        and _kernels_of(side, path) is None
    ):
        raise InputError(f"`runtime.kernels` names {path}, which is not in the commit.")


def _kernels_of(side: Side, path: str) -> tuple[str, ...] | None:
    commit = side.target.commit
    content = dict(commit.read([path])).get(path) if commit and path in commit.entries else None
    return None if content is None else parse_kernel_list(content, path)


def _playback_of(release: str, side: Side, settings: Settings) -> Playback:
    workspace, target = side.playback.workspace, side.target
    if target.install.versions["executorch"] == release and not (target.layout or target.built):
        return side.playback
    revisions = [f"executorch=={release}"]
    [target] = resolve_targets(revisions, Selection(), settings, workspace.host, side.stack)
    folder = workspace.folder.with_name("release")
    own = dataclasses.replace(workspace, folder=folder, target=target, suites=[], role="release")
    return Playback(own, side.stack)


def _import_error(workspace: Workspace) -> str:
    """A runtime that cannot start says nothing about the models."""
    workspace.prepare()
    command: Arguments = [workspace.target.install.python, "-c", f"import {BINDINGS}"]
    log, folder = workspace.log("import"), workspace.folder / "tmp"
    error = run_logged(command, folder, workspace.environ(), log)
    return workspace.shareable(error).rpartition("\n")[2]


def _tried_on(playback: Playback, side: Side, run: Run) -> Run:
    kits = side.playback.workspace.kits
    cases = (
        _tried(case, kits[case.id], playback)
        if case.flow == EXPORT_FLOW and case.id in kits and case.outcome != "failed"
        else case
        for case in run.cases
    )
    return replace(run, cases=tuple(cases))


def _tried(case: Case, kit: Kit, playback: Playback) -> Case:
    """The release's wheel has neither every backend nor the app's own kernels."""
    result = playback.ask("check", kit._replace(libraries=()))
    outcome, error = result["outcome"], result.get("error", "")
    absent = error.rpartition(" for ")[2].split(", ") if outcome == "no_kernel" else []
    if outcome == "lowered" or (absent and not any(map(is_stock_kernel, absent))):
        return replace(case, unavailable=case.unavailable | {"loading": error})
    if outcome == "passed":
        return replace(case, release_refusal="")
    return replace(case, release_refusal=playback.explained(error))
