"""Dr. PTE for Python programs, such as a backend's own tests. docs/api.md has examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.cli.measure import options_from
from bot.core.compare import compare as _compare
from bot.core.errors import InputError
from bot.core.report import Finding, Report
from bot.core.run import Case, Fallback, Pte, Run, Step
from bot.core.settings import Settings
from bot.formats.align import align
from bot.formats.load import load_run
from bot.formats.pte import read_pte
from bot.measure.session import measure_one

__all__ = [
    "Case",
    "Fallback",
    "Finding",
    "InputError",
    "KernelStatistics",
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


@dataclass(frozen=True)
class KernelStatistics:
    """Each count is None where it was not measured."""

    delegate_calls: int | None
    kernel_calls: int | None
    kernels_in_delegates: int | None


def measure(
    revision: str | None = None,
    *,
    repo: Path | str = ".",
    flows: Sequence[str] = (),
    suites: Sequence[Path | str] = (),
    keyword: str | None = None,
    python: Path | str | None = None,
    jobs: int | None = None,
) -> Run:
    """As `drpte measure`. With no revision, measures the install as it is."""
    options = options_from(
        Path(repo),
        tuple(flows),
        tuple(map(str, suites)),
        keyword,
        python=Path(python) if python else None,
        jobs=jobs,
    )
    return measure_one(revision, options)


def load(path: Path | str) -> Run:
    """Reads anything that `drpte compare` takes."""
    return load_run(Path(path))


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
