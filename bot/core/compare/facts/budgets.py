"""The limits that a team sets: on a program's size and memory, and on all that ships."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from bot.core.compare.declarations import Alike, FindingKind, Heading
from bot.core.patterns import Patterns
from bot.core.pte import Pte, data_path
from bot.core.report import Bundle, Finding
from bot.core.run import Case
from bot.core.words import size


def _against_budget(used: int, budget: float) -> str:
    return f"{size(used)}, with a budget of {size(int(budget))}"


def _describe(alike: Alike) -> str:
    return _against_budget(alike.findings[0].head_bytes or 0, alike.findings[0].head_value or 0)


_OVER = Heading("Over Budget|Over Budget", "", label="size-regression")
_kind = partial(FindingKind, as_regression=_OVER, describe=_describe)
#: A file newly exceeds its size budget, or grows while it is over.
OVER_BUDGET = _kind("over_budget", "The budget for {subject} is exceeded in {cases}", 210)
#: Planned memory newly exceeds its budget, or grows while it is over.
OVER_MEMORY_BUDGET = _kind(
    "over_memory_budget", "The memory budget for {subject} is exceeded in {cases}", 211
)
#: Peak memory newly exceeds its budget, or grows while it is over.
OVER_PEAK_BUDGET = _kind(
    "over_peak_memory_budget", "The peak memory budget for {subject} is exceeded in {cases}", 212
)
# Takes a case on each side, and returns what each uses.
Used = Callable[[Case | None, Case], tuple[int | None, int | None]]


def of_programs(used: Callable[[Pte], int | None]) -> Used:
    return lambda base, head: (
        used(base.pte) if base and base.pte else None,
        used(head.pte) if head.pte else None,
    )


class Budgets:
    """Checks one table of budgets, and keeps what the report's notes say about it."""

    def __init__(self, kind: FindingKind, limits: Mapping[str, int], used: Used) -> None:
        self._kind, self._limits, self._used = kind, limits, used
        self._patterns = Patterns(limits)
        self.unused = set(limits)
        self.already_over: list[Case] = []
        self.of_case: dict[str, int] = {}

    def check(self, base: Case | None, head: Case) -> Iterator[Finding]:
        patterns = self._patterns.matching(head)
        if base and base.test != head.test:  # A new name does not escape the old one's budget.
            patterns = sorted({*patterns, *self._patterns.matching(base)}, key=Patterns.rank)
        if not patterns:
            return
        self.unused.difference_update(patterns)
        budget = self.of_case[head.id] = self._limits[patterns[0]]
        before, after = self._used(base, head)
        if after is None or after <= budget:
            return
        if before is not None and after <= before:
            self.already_over.append(head)
            return
        yield self._kind.of(
            head, detail=patterns[0], base_bytes=before, head_bytes=after, head_value=budget
        )


def bundle_bytes(files: Iterable[Case]) -> int:
    """A .ptd file that several programs use ships once."""
    sizes = {}
    for case in files:
        if case.pte:
            data = case.pte.data_files or {}
            sizes[case.test] = case.pte.size - sum(data.values())
            sizes |= {data_path(case.test, name): n for name, n in data.items()}
    return sum(sizes.values())


def over_bundle_budget(bundle: Bundle | None, files: list[Case]) -> Iterator[Finding]:
    if bundle and bundle.budget is not None:
        before, after, budget = bundle.base_bytes, bundle.head_bytes, bundle.budget
        if after > max(before, budget):
            words = f"all that ships takes {_against_budget(after, budget)}"
            finding = OVER_BUDGET.of_flow(files[0].flow, words)
            yield replace(finding, base_bytes=before, head_bytes=after, head_value=budget)
