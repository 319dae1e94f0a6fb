"""Folders that are filled once and then shared, safely across runs and crashes."""

import fcntl
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bot.system.eviction import evict
from bot.system.host import Progress

MOST_FOLDERS = 6
COMPLETE, PYTHON = "complete", "venv/bin/python"


@dataclass(frozen=True)
class Store:
    root: Path
    progress: Progress
    stack: ExitStack

    def filled(self, key: str, task: str, fill: Callable[[Path], None]) -> Path:
        """Calls `fill` unless the folder is complete. What a killed run left is removed first."""
        folder = self.held(key)
        with (self.root / f"{key}.filling").open("w") as filling:
            fcntl.flock(filling, fcntl.LOCK_EX)
            if not (folder / COMPLETE).exists():
                self.progress(task, 0, None)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                self.progress(task, 1, 1)
            (folder / COMPLETE).touch()
        self.evict(MOST_FOLDERS)
        return folder

    def held(self, key: str) -> Path:
        """Keeps another run from evicting the folder until this one ends."""
        self.root.mkdir(parents=True, exist_ok=True)
        lock = self.stack.enter_context((self.root / f"{key}.lock").open("w"))
        fcntl.flock(lock, fcntl.LOCK_SH)
        return self.root / key

    def evict(self, keep: int) -> None:
        # Every use rewrites the lock file, so its time is that of the last use.
        evict(self.root.glob("*.lock"), keep, remove=_remove_folder_of)


def _remove_folder_of(lock: Path) -> None:
    """The lock file stays, since another run may be waiting for it."""
    (lock.with_suffix("") / COMPLETE).unlink(missing_ok=True)
    shutil.rmtree(lock.with_suffix(""))
