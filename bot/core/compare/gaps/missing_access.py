"""Cases that may be broken only because their job lacked something, such as a secret."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from bot.core.attempts import BROKEN, failure_of, same_failure
from bot.core.compare.figures import some
from bot.core.report import Pair
from bot.core.run import STOCK_SUITES, Case, Gap, GapKind, Run

IDLE = (*BROKEN, "disabled")


def access_gaps(head: Run, pairs: Iterable[Pair]) -> Iterator[Gap]:
    excused: dict[tuple[GapKind, str], set[str]] = defaultdict(set)
    for missing in head.missing_access:  # Each shard records its own.
        excused[missing.kind, missing.detail].update(missing.excused)
    idle = [
        pair.head
        for pair in pairs
        if pair.base and pair.head and pair.base.outcome in IDLE and pair.head.outcome in IDLE
    ]
    for (kind, detail), known in excused.items():
        if cases := [case for case in idle if case.id not in known]:
            yield Gap(kind, f"{detail} Failed or skipped on both sides: {some(cases)}.")


def idle_anyway(run: Run, complete: Run | None = None) -> tuple[str, ...]:
    """The cases that would not pass with full access either. `complete` is a Run that had it."""
    known = {case.id: case for case in complete.cases} if complete else {}
    return tuple(
        case.id
        for case in run.cases
        if case.outcome in IDLE
        if (_end_alike(known[case.id], case) if case.id in known else _is_stock_skip(case))
    )


def _end_alike(one: Case, other: Case) -> bool:
    return one.outcome == other.outcome and same_failure(failure_of(one), failure_of(other))


def _is_stock_skip(case: Case) -> bool:
    return case.outcome == "disabled" and case.test.partition("/")[0] in STOCK_SUITES
