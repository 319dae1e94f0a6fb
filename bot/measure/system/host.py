"""The machine and the repository that a measurement takes place on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

# Takes a task's name, the steps done, and the total if it is known.
Progress = Callable[[str, int, int | None], None]


@dataclass(frozen=True)
class Host:
    repo: Path
    cache: Path
    environ: Mapping[str, str]  # the measured code sees these variables and no others
    python: Path | None = None  # None: the active environment
    logs: Path | None = None  # the folder that keeps each side's full logs
    progress: Progress = lambda task, done, total: None
