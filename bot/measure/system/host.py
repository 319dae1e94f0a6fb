"""What a measurement needs to know."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bot.core.run import Selection
from bot.core.settings import Settings
from bot.core.shards import ShardPlan

# Takes a task's name, the steps done, and the total if it is known.
Progress = Callable[[str, int, int | None], None]


def no_progress(task: str, done: int, total: int | None) -> None:
    """Shows nothing."""


@dataclass(frozen=True)
class Options:
    repo: Path
    selection: Selection
    settings: Settings
    cache: Path
    environ: Mapping[str, str]  # the measured code sees these variables and no others
    python: Path | None = None  # None: the active environment
    jobs: int | None = None  # None: as many as the cores and memory allow
    fresh: bool = False
    shortcuts: bool = True
    plan: ShardPlan | None = None
    shard: int = 1
    logs: Path | None = None  # the folder that keeps each side's full logs
    pdb: bool = False  # stop in a debugger at the head's first failure
    progress: Progress = no_progress
