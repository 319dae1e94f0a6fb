"""How a fact and a kind of finding are declared. Renderers and labels know only these fields."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from bot.core.compare.matching.shifts import Shift
from bot.core.report import Finding, Pair, Severity
from bot.core.run import Case, FactName, GapKind
from bot.core.settings import Thresholds

Label = Literal[
    "new-failures", "delegation-lost", "size-regression", "other-regression", "improved"
]


class Alike(NamedTuple):
    """Findings of one kind with one cause, the largest first."""

    subject: str  # what they share, such as an op or an error
    findings: Sequence[Finding]
    pairs: Sequence[Pair]


class Heading(NamedTuple):
    """How a PR is shown a kind. A noun is "One", or "One|Several" for an odd plural."""

    noun: str = ""  # counted in its first line
    subtitle: str | None = None  # of its section; None puts it under "CHANGES"
    section: str = ""  # the section's title, if that is not the noun in capitals
    folded: bool = False
    label: Label | None = None  # a regression with none gets "other-regression"


NO_HEADING = Heading()


@dataclass(frozen=True, eq=False)
class FindingKind:
    """The manual takes the meaning of each kind from the `#:` comment above its declaration."""

    name: str
    title: str | Callable[[Alike], str]  # of a cause; it can hold {cases}, {ptes} and {subject}
    rank: int = 500  # the most important first
    as_regression: Heading = NO_HEADING  # a kind that has this heading regresses, unless excused
    as_change: Heading = NO_HEADING
    is_change: bool = True  # if not, its findings leave the verdict clean
    rows: Literal["causes", "failures", "ops", "sizes"] = "causes"
    subjects: Callable[[Finding, Pair], Iterable[str]] = lambda finding, _: [finding.detail]
    describe: Callable[[Alike], str] = lambda alike: alike.findings[0].detail
    # Another kind that presents some of its findings, and the test for those.
    variant: "tuple[Callable[[Finding, Pair], object], FindingKind] | None" = None

    @property
    def severity(self) -> Severity:
        return "regressed" if self.as_regression.noun else "changed" if self.is_change else "clean"

    @property
    def label(self) -> Label | None:
        return self.as_regression.label or self.as_change.label

    def of(self, case: Case, *, excused: bool = False, **fields: Any) -> Finding:
        severity = "changed" if excused else self.severity
        return Finding(self.name, case.id, severity, case.flow, **fields)

    def of_flow(self, flow: str, detail: str) -> Finding:
        return Finding(self.name, f"flow:{flow}", self.severity, flow, detail)


def as_one_cause(finding: Finding, pair: Pair) -> list[str]:
    return [""]


class Match(NamedTuple):
    """A case that both sides have."""

    base: Case
    head: Case
    shift: Shift
    thresholds: Thresholds
    is_cured: bool  # it failed on the base, and passes
    is_seeded: bool
    head_files: Container[str]  # the path of each exported file that is a case on the head


@dataclass(frozen=True, eq=False)
class Fact:
    name: FactName
    words: str
    compare: Callable[[Match], Iterable[Finding]] = lambda match: ()
    order: int = 100  # of its findings within a case
    shown_with: str = ""  # the kind whose section takes its caveat
    suppliers: tuple[str, ...] = ()  # the paths of ExecuTorch's code that reports it
    needs_a_run: bool = False
    is_recorded: Callable[[Case], bool] = lambda case: True
    is_expected: Callable[[Case, Case], bool] = lambda case, other: True
    gap: GapKind | None = None  # raised if the base records it and the head does not

    def is_missing(self, case: Case, other: Case) -> bool:
        return not self.is_recorded(case) and self.is_expected(case, other)
