"""What drpte reports: how two Runs differ, or what one file holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import field
from msgspec.structs import replace

from bot.core.advice import Advice
from bot.core.binary import Binary
from bot.core.pte import Pte
from bot.core.record import Record
from bot.core.run import Case, Environment, FactName, Gap, Outcome, Run

INSPECTION_SCHEMA = 1
REPORT_SCHEMA = 1
LEAST_COVERED_PERCENT = 80

Verdict = Literal["clean", "uncovered", "changed", "regressed", "inconclusive"]
Severity = Literal["clean", "changed", "regressed"]


class Finding(Record, frozen=True):
    kind: str  # the name of a FindingKind
    case: str  # a case's id, or "flow:NAME"
    severity: Severity
    flow: str = ""
    detail: str = ""
    base_bytes: int | None = None  # size, memory and budget findings
    head_bytes: int | None = None
    base_value: float | None = None  # counts and decibels
    head_value: float | None = None
    ops: dict[str, int] = field(default_factory=dict)  # how many of each op or kernel moved
    parts: dict[str, int] = field(default_factory=dict)  # the change in bytes of each part
    duplicate_bytes: int = 0  # of the growth, weights that are stored twice
    model_changed: bool = False
    methods: tuple[str, ...] = ()  # those concerned, in a program that has several
    follows_lost_delegation: bool = False
    history: str = ""  # what the trunk's record says of it. No verdict depends on this

    @property
    def is_about_a_flow(self) -> bool:
        return self.case == f"flow:{self.flow}"


class SideTotals(Record, frozen=True):
    """One side's identity and totals. Ops and bytes add matched pairs, and each added file."""

    name: str
    commit: str
    environment: Environment
    cases: int
    passing: int
    failing: int
    delegated_ops: int | None
    undelegated_ops: int | None
    pte_bytes: int | None


class Bundle(Record, frozen=True):
    """All the files that ship. A .ptd file that several programs use counts once."""

    base_bytes: int
    head_bytes: int
    budget: int | None
    budgets: dict[str, int]  # of each file that has one, by its case
    memory_budgets: dict[str, int]
    peak_memory_budgets: dict[str, int] = field(default_factory=dict)


class Coverage(Record, frozen=True):
    """How much of the changed product code some case ran."""

    run: int  # functions. A change outside any function counts as one for its file
    not_run: tuple[str, ...]  # each a file's path, or "path::function"
    # A Run of format 1 has no record of lines, which leaves these None.
    lines: int | None = None  # all that count, with those that only the base has
    lines_run: int | None = None
    lines_not_run: dict[str, tuple[int, ...]] | None = None  # by path, on the head

    @property
    def percent(self) -> int:
        return 100 * (self.lines_run or 0) // self.lines if self.lines else 100

    @property
    def is_whole(self) -> bool:
        return not self.not_run and self.lines_run == self.lines

    @property
    def is_enough(self) -> bool:
        return self.run > 0 and self.percent >= LEAST_COVERED_PERCENT


class Report(Record, frozen=True):
    schema: int
    verdict: Verdict
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]  # any gap makes the verdict inconclusive at best
    base: SideTotals
    head: SideTotals
    flows: tuple[str, ...]
    lowered_only: tuple[str, ...]
    unmeasured_backends: tuple[str, ...]  # changed by the PR, outside the selected flows
    caveats: dict[FactName, str]  # shown beside the fact: not measured, or its supplier changed
    notes: tuple[str, ...]
    coverage: Coverage | None = None  # None: no product code is known to have changed
    bundle: Bundle | None = None  # None: the head has no exported file
    not_compiled: tuple[Gap, ...] = ()  # changed native code that is uncovered, which is no gap


@dataclass(frozen=True, slots=True)
class Pair:
    """A case on each side, of which one can be absent."""

    id: str
    base: Case | None
    head: Case | None
    findings: tuple[Finding, ...]

    @property
    def flow(self) -> str:
        return next((case.flow for case in (self.head, self.base) if case), "")

    @property
    def is_generated(self) -> bool:
        return bool(self.head and self.head.model)

    @property
    def kinds(self) -> set[str]:
        return {finding.kind for finding in self.findings}

    @property
    def outcomes(self) -> tuple[Outcome | None, Outcome | None]:
        return self.base.outcome if self.base else None, self.head.outcome if self.head else None

    def revised(self, revise: Callable[[Finding], Finding | None]) -> "Pair":
        return Pair(self.id, self.base, self.head, tuple(filter(None, map(revise, self.findings))))


@dataclass(frozen=True)
class Comparison:
    """A Report with the data behind it, which is what the renderers take."""

    report: Report
    pairs: tuple[Pair, ...]
    base: Run
    head: Run

    def revised(self, revise: Callable[[Finding], Finding | None], **fields: Any) -> "Comparison":
        """Replaces or drops each finding, in the pairs too, and sets `fields` of the report."""
        findings = tuple(filter(None, map(revise, self.report.findings)))
        report = replace(self.report, findings=findings, **fields)
        pairs = tuple(pair.revised(revise) for pair in self.pairs)
        return Comparison(report, pairs, self.base, self.head)


class NativeInspection(Record, frozen=True):
    schema: int
    files: dict[str, int]  # the file's own bytes
    binary: Binary | None  # None: it could not be read, and the warning says why
    warning: str = ""


class Inspection(Record, frozen=True):
    schema: int
    files: dict[str, int]  # the bytes of the file, and of each .ptd file that it uses
    pte: Pte
    warning: str = ""
    advice: tuple[Advice, ...] = ()
