"""Dr. PTE for Python programs, such as a backend's own tests. docs/own-tests.md has an example."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bot.core.compare.comparison import compare as _compare
from bot.core.errors import InputError
from bot.core.pte import Method, Pte
from bot.core.report import Finding, Report
from bot.core.run import Case, Fallback, Run, Step
from bot.core.settings import Settings
from bot.formats.load import load_run
from bot.formats.pte.measuring import read_pte as _read_pte
from bot.formats.upstream.align import align
from bot.measure.parts import measure_one
from bot.measure.side.workspace import Tuning
from bot.tasks.review import open_session
from bot.tasks.surroundings import explaining_shortages

__all__ = [
    "Case",
    "Fallback",
    "Finding",
    "InputError",
    "KernelStatistics",
    "Method",
    "Pte",
    "Report",
    "Run",
    "Settings",
    "Step",
    "compare",
    "find_case",
    "kernel_statistics",
    "load",
    "measure",
    "read_pte",
]

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class KernelStatistics:
    """Each count is None where it was not measured."""

    delegate_calls: int | None
    kernel_calls: int | None
    kernels_in_delegates: int | None


@explaining_shortages()
def measure(
    revision: str | None = None,
    *,
    repo: AnyPath = ".",
    flows: Sequence[str] | str = (),
    suites: Sequence[AnyPath] | AnyPath = (),
    keyword: str | None = None,
    python: AnyPath | None = None,
    jobs: int | None = None,
) -> Run:
    """As `drpte measure`. With no revision, measures the install as it is."""
    suite_names = tuple(map(_suite_name, _as_tuple(suites)))
    interpreter, tuning = Path(python) if python else None, Tuning(jobs)
    session = open_session(Path(repo), _as_tuple(flows), suite_names, keyword, interpreter, tuning)
    return measure_one(session, revision)


@explaining_shortages()
def load(path: AnyPath) -> Run:
    """Reads anything that `drpte compare` takes."""
    return load_run(Path(path))


@explaining_shortages()
def read_pte(path: AnyPath, data_files: Sequence[AnyPath] | AnyPath = ()) -> Pte:
    """The facts of a .pte or .bpte file, with the bytes of the given .ptd files added."""
    return _read_pte(Path(path), [Path(file) for file in _as_tuple(data_files)])


@explaining_shortages()
def compare(base: Run, head: Run, settings: Settings | None = None) -> Report:
    return _compare(*align(base, head), settings or Settings()).report


def find_case(run: Run, text: str) -> Case:
    """The one case whose id contains `text`."""
    matches = [case for case in run.cases if text in case.id]
    if len(matches) != 1:
        examples = ", ".join(case.id for case in (matches or run.cases)[:3])
        raise InputError(f"{len(matches)} cases match {text!r}. Name one, as in: {examples}")
    return matches[0]


def kernel_statistics(case: Case) -> KernelStatistics:
    pte = case.pte or Pte(size=0)
    counts = pte.delegate_calls, pte.kernel_calls, case.delegate_kernels
    return KernelStatistics(*(None if each is None else sum(each.values()) for each in counts))


def _as_tuple(value: Any) -> tuple[Any, ...]:
    """Wraps a single name or path, which tuple() would split into letters."""
    return (value,) if isinstance(value, str | os.PathLike) else tuple(value)


def _suite_name(suite: AnyPath) -> str:
    """A path object drops its "./", but still means a folder and not a stock suite."""
    return suite if isinstance(suite, str) else f"{Path(suite)}/"
