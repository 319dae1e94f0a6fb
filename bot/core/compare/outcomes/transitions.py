"""What a change of outcome means, for a case that both sides have."""

from bot.core.attempts import (
    BROKEN,
    LOWERING_STAGES,
    SERIALIZED,
    failure_of,
    recovers,
    same_failure,
)
from bot.core.compare.matching.shifts import Shift, delegates
from bot.core.compare.outcomes import kinds
from bot.core.ids import EXPORT_FLOW
from bot.core.report import Finding
from bot.core.run import Case, Failure


def outcome_finding(base: Case, head: Case, shift: Shift) -> Finding | None:
    before, after = base.outcome, head.outcome
    if after == "unmeasured":
        return None
    if before == "unmeasured":
        return kinds.UNMATCHED_FAILURE.of(head) if after == "failed" else None
    if after == "disabled":
        is_new = before != "disabled"
        return kinds.DISABLED.of(head, excused=True, detail=head.error) if is_new else None
    if before == "disabled" and after != "failed":
        return kinds.ADDED.of(head, detail="no longer disabled")
    if after in BROKEN:
        return _broken_again(base, head) if before in BROKEN else newly_broken(head, base)
    if before in BROKEN:
        return _recovered(base, head)
    if before == "passed" and after == "lowered" and (delegates(base) or head.flow == EXPORT_FLOW):
        return kinds.NEW_FAILURE.of(head, detail="ran on the base; now only lowered")
    # Where delegation moved, its own finding tells the story.
    if after == "no_kernel" and before != "no_kernel" and not shift.lost:
        return kinds.NEW_FAILURE.of(head, detail="a portable kernel is missing")
    if before == "no_kernel" and after == "passed" and not shift.gained:
        return kinds.FIXED.of(head, detail="now has its portable kernels")
    if _failures(head) and not _failures(base):
        return kinds.FLAKY.of(head, detail="failed once, and passed when tried again")
    return None


def newly_broken(head: Case, base: Case | None = None) -> Finding:
    """A failure or a skip of a case that can pass on the base."""
    reruns = [outcome for outcome in head.reruns if outcome != "unmeasured"]
    again = sum(outcome not in SERIALIZED for outcome in reruns)
    if reruns and not again:
        return kinds.FLAKY.of(head, detail="failed once, and never in the reruns")
    # A flake excuses only its own failure, and none that the head never gets past.
    if base and recovers(head) and _fails_alike(base, head):
        return kinds.FLAKY.of(head, detail="fails now and then on the base too")
    detail = f"recurred in {again} of {len(reruns)} reruns" if again < len(reruns) else ""
    if head.outcome == "skipped":
        return kinds.NEWLY_SKIPPED.of(head, detail=detail)
    return kinds.NEW_FAILURE.of(head, detail=detail)


def _failures(case: Case) -> list[Failure]:
    first = [failure_of(case)] if case.outcome in BROKEN else []
    return [*first, *case.rerun_failures]


def _fails_alike(base: Case, head: Case) -> bool:
    known = _failures(base)
    return all(any(same_failure(old, new) for old in known) for new in _failures(head))


def _broken_again(base: Case, head: Case) -> Finding | None:
    if recovers(base):
        return newly_broken(head, base)
    if recovers(head):
        return kinds.FLAKY.of(head, detail="always fails on the base")
    if base.outcome == head.outcome == "skipped":
        return None
    if base.outcome == "skipped":
        return newly_broken(head, base)
    if head.outcome == "failed" and _fails_alike(base, head):
        return kinds.BROKEN_TRUNK.of(head)
    if base.pte and not head.pte:
        return kinds.CHANGED_FAILURE.of(head, detail="no longer gets as far as a PTE")
    skipped = "failed, and is now skipped" if head.outcome == "skipped" else ""
    return kinds.CHANGED_FAILURE.of(head, excused=True, detail=skipped)


def _recovered(base: Case, head: Case) -> Finding:
    if recovers(base):
        return kinds.FLAKY.of(head, detail="fails now and then on the base")
    if head.outcome == "passed":
        return kinds.FIXED.of(head)
    if head.outcome == "lowered" and base.stage in LOWERING_STAGES and delegates(head):
        return kinds.FIXED.of(head, detail="now lowers; not run")
    return kinds.CHANGED_FAILURE.of(
        head, excused=True, detail=f"{base.outcome} on the base; now not run"
    )
