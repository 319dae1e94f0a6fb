"""Keeps what the base's `export` wrote, for as long as all that it read stays the same."""

import contextlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from bot.core.by_flow import setup_of
from bot.core.digests import digest
from bot.core.run import Run
from bot.measure.side.outside import is_unchanged, states_of
from bot.measure.side.workspace import Workspace
from bot.system.eviction import evict, locking
from bot.system.tracing import paths_used, traced

MOST_BYTES = 8 * 2**30
# A shell keeps these up to date for itself.
BOOKKEEPING = {"_", "OLDPWD", "PWD", "SHLVL"}
LIBRARIES, NO_FILES = re.compile(r"/lib/python3"), ("/dev", "/proc", "/sys")


class StoredExport(msgspec.Struct):
    folder: str  # the workspace that it ran in, which its records name
    outside: dict[str, str]
    compiled: list[str]


class ExportCache:
    def __init__(self, workspace: Workspace, run: Run, present: Iterable[Path]) -> None:
        """`present` are the checkout's files, which can lack a submodule or an LFS object."""
        self._workspace, host = workspace, workspace.host
        # Native code reads variables unseen, so all of them count.
        variables = [f"{k}={v!a}" for k, v in host.environ.items() if k not in BOOKKEEPING]
        files = [f"{file.relative_to(workspace.folder)} {file.stat().st_size}" for file in present]
        key = digest([run.tree, setup_of(run), run.selection.export, *sorted(variables), *files])
        self._entry, self._log = host.cache / "exports" / key, workspace.folder / "export.trace"
        # No two jobs on GitHub have the same variables, so nothing that they kept could be used.
        is_wanted = not (workspace.setup.tuning.fresh or host.environ.get("GITHUB_RUN_ID"))
        self._is_on = workspace.role == "base" and is_wanted and not workspace.target.built
        self._start_ns = time.time_ns()

    def restore(self, site: Path) -> list[str] | None:
        """Puts its files back, and returns the sources that it compiled. None if it must run."""
        folder, entry = self._workspace.folder, self._entry
        with contextlib.suppress(OSError, msgspec.DecodeError), locking(entry):
            stored = msgspec.json.decode((entry / "export.json").read_bytes(), type=StoredExport)
            if self._is_on and is_unchanged(stored.outside, self._workspace.host.environ):
                shutil.copytree(entry / "files", folder, dirs_exist_ok=True)
                for file in [*site.glob("*.jsonl"), *site.glob("records/*")]:
                    file.write_text(file.read_text().replace(stored.folder, str(folder)))
                os.utime(entry)
                return stored.compiled
        return None

    def watching(self, command: list[str]) -> list[str]:
        return traced(command, self._log, self._workspace.host.environ) if self._is_on else command

    def keep(self, written: Collection[Path], compiled: Collection[str]) -> None:
        """`written` are the files in the workspace that later steps need."""
        folder, entry = self._workspace.folder, self._entry
        if (outside := self._outside()) is None or any(file.is_symlink() for file in written):
            return
        with contextlib.suppress(OSError):  # A cache that cannot be written costs only time.
            entry.parent.mkdir(parents=True, exist_ok=True)
            if sum(file.stat().st_size for file in written) > MOST_BYTES:
                return
            with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
                new = Path(scratch, "entry")
                for file in written:
                    copy = new / "files" / file.relative_to(folder)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(file, copy)
                stored = StoredExport(str(folder), outside, sorted(compiled))
                (new / "export.json").write_bytes(msgspec.json.encode(stored))
                evict([entry], 0)
                new.rename(entry)
            evict(entry.parent.iterdir(), MOST_BYTES, _size)

    def _outside(self) -> dict[str, str] | None:
        """The state of each input that neither the commit nor the environment's digest covers."""
        workspace = self._workspace
        if (paths := paths_used(self._log)) is None:
            return None
        installed = filter(LIBRARIES.search, workspace.target.install.description.path)
        folders = (*installed, workspace.folder.parent, workspace.host.cache, *NO_FILES)
        covered = tuple(f"{each}/" for each in folders)
        # A link in the commit can lead out of it.
        links = (p for p in paths if p.startswith(f"{workspace.folder}/") or ".." in p)
        paths |= {os.path.realpath(path) + "/" * path.endswith("/") for path in links}
        names = sorted(path for path in paths if path and not f"{path}/".startswith(covered))
        return states_of(names, workspace.host.environ, self._start_ns)


def _size(entry: Path) -> int:
    return sum(file.stat().st_size for file in entry.rglob("*"))
