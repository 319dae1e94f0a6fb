"""Tells the probe what to measure, and where one side's files are."""

import contextlib
import shutil
from collections.abc import Mapping
from pathlib import Path

from bot.backends import Backend, all_backends, backend_of
from bot.core.run import STOCK_SUITES
from bot.diff.paths import TEST
from bot.measure.commits.revisions import is_on_trunk
from bot.measure.side.workspace import Workspace
from bot.probe import protocol
from bot.system.eviction import evict

MOST_CACHED_FILES = 20_000


def probe_config(workspace: Workspace, setup: str = "") -> protocol.Config:
    """`setup` is a digest of the environment and of drpte's own code."""
    commit, selection = workspace.target.commit, workspace.setup.selection
    environ = workspace.environ()
    return protocol.Config(
        flows={flow: _flow_config(flow, environ) for flow in selection.flows},
        forbidden_modules={
            f"executorch.backends.{backend.folders[0]}": _lack_of_sdk(backend)
            for backend in all_backends()
            if backend.sdk_variable and not environ.get(backend.sdk_variable)
        },
        reason_hooks=[hook for backend in all_backends() for hook in backend.reasons],
        weight_hooks=[hook for backend in all_backends() for hook in backend.weights],
        definitions=dict(workspace.setup.definitions),
        suites=[
            str(workspace.path_of(suite))
            for suite in workspace.suites
            if suite.name in STOCK_SUITES or workspace.path_of(suite).exists()
        ],
        has_unit_tests=bool(selection.tests and workspace.target.layout),
        keyword=selection.keyword,
        seed=workspace.setup.seed,
        replays_all=workspace.setup.times_every_case,
        shortcuts=workspace.setup.tuning.shortcuts,
        scratch=str(workspace.folder),
        package=str(workspace.package),
        tree=str(workspace.tree) if workspace.needs_tree else "",
        import_roots=[str(root) for root in workspace.import_roots()],
        working_tree=str(commit.repository.root) if commit else "",
        own_modules=workspace.own_modules,
        watched=[str(workspace.folder / "site"), str(workspace.tree)] if commit else [],
        own_folders=[str(workspace.folder.parent), str(workspace.host.cache)],
        test_code=TEST.pattern,
        code_cache=str(_pruned(workspace.code_cache)),
        shared_work=list(map(str, _shared_work(workspace) if setup else ())),
        setup=setup,
        terminal=workspace.terminal,
    )


def _flow_config(flow: str, environ: Mapping[str, str]) -> protocol.FlowConfig:
    backend = backend_of(flow)
    simulator = backend.simulators.get(flow)
    is_absent = simulator and not shutil.which(simulator, path=environ["PATH"])
    return protocol.FlowConfig(
        module=backend.flow_module or backend.name,
        constant=backend.unregistered.get(flow, ""),
        needs=_lack_of_sdk(backend) if backend.sdk else "",
        cannot_run=f"its simulator, {simulator}, is not on PATH" if is_absent else "",
        kernel_namespace=backend.kernel_namespace,
        needs_fresh_workers=backend.needs_fresh_workers,
        lowers_in_python=backend.lowers_in_python,
    )


def _lack_of_sdk(backend: Backend) -> str:
    where = f", at ${backend.sdk_variable}" if backend.sdk_variable else ""
    return f"{backend.name} needs {backend.sdk}{where}"


def _shared_work(workspace: Workspace) -> list[Path]:
    """Only the trunk's commits leave pickles for later runs. A head also reads its base's."""
    if workspace.setup.tuning.fresh or not (commit := workspace.target.commit):
        return []
    kept, own = _pruned(workspace.host.cache / "programs"), workspace.folder.parent / "programs"
    first = kept if is_on_trunk(commit) else _pruned(own / workspace.role)
    return list(dict.fromkeys([first, own / "base", kept]))


def _pruned(folder: Path) -> Path:
    with contextlib.suppress(OSError):  # the probe can do without it
        folder.mkdir(parents=True, exist_ok=True)
        evict(folder.iterdir(), MOST_CACHED_FILES)
    return folder
