"""The machine that a measurement takes place on, and how many workers it can carry."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil

from bot.core.report import Comparison
from bot.core.run import SMALL_SUITES, Selection

GIB = 2**30
CGROUP = Path("/sys/fs/cgroup")
# Takes a task's name, the steps done, and the total if it is known.
Progress = Callable[[str, int, int | None], None]
# Is told of the first confirmed regressions.
Alert = Callable[[Comparison], None]


def no_progress(task: str, done: int, total: int | None) -> None:
    pass


@dataclass(frozen=True)
class Host:
    repo: Path
    cache: Path
    environ: Mapping[str, str]  # the measured code sees these variables and no others
    python: Path | None = None  # None: the active environment
    logs: Path | None = None  # the folder that keeps each side's full logs
    progress: Progress = no_progress
    builds: Path | None = None  # where builds are kept, if not in the cache
    may_install: bool = False  # whether to install executorch if the active environment has none
    alert: Alert | None = None
    scripts: Path | None = None  # the folder for repro scripts, if any are wanted
    leftovers: ExitStack | None = None  # takes the clean-up that can wait for the report
    found_models: Sequence[tuple[str, str]] = ()  # each that broke an earlier push, with its flow
    baselines: Sequence[Path] = ()  # the trunk's Runs, whose cases show the search where to start


def default_jobs(selection: Selection) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = psutil.virtual_memory().available
    # A container sees the whole machine, but may use only its share.
    if limit := _limit("memory.max"):
        memory = min(memory, limit[0])
    if limit := _limit("cpu.max"):
        cores = min(cores or 1, math.ceil(limit[0] / limit[1]))
    return jobs_for(cores or 1, memory, selection)


def jobs_for(cores: int, memory: int, selection: Selection) -> int:
    imports = 2 * GIB  # one process a side holds torch, and its workers share those pages
    worker = GIB if set(selection.suites) <= set(SMALL_SUITES) else 4 * GIB
    return max(1, min(cores, (memory - imports) // worker))


def _limit(name: str) -> list[int] | None:
    try:
        return [int(word) for word in (CGROUP / name).read_text().split()]
    except (OSError, ValueError):  # no such file, or "max"
        return None
