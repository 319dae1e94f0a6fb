"""Folders that are filled once and then shared, safely across runs and crashes."""

import fcntl
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bot.system.host import Progress

MOST_FOLDERS = 6
COMPLETE = "complete"


@dataclass(frozen=True)
class Store:
    root: Path
    progress: Progress
    stack: ExitStack

    def filled(self, key: str, task: str, fill: Callable[[Path, Path], None]) -> Path:
        """`fill` takes the folder and its Python. What a killed one left is started afresh."""
        folder = self.held(key)
        with (self.root / f"{key}.filling").open("w") as filling:
            fcntl.flock(filling, fcntl.LOCK_EX)
            if not (folder / COMPLETE).exists():
                self.progress(task, 0, None)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder, folder / "venv/bin/python")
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
        locks = sorted(self.root.glob("*.lock"), key=lambda lock: -lock.stat().st_mtime)
        for path in locks[keep:]:
            with path.open() as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                (path.with_suffix("") / COMPLETE).unlink(missing_ok=True)
                shutil.rmtree(path.with_suffix(""), ignore_errors=True)
