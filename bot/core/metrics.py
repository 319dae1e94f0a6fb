"""Findings from a pair's figures: size, memory, kernels, partitions and accuracy."""

import math
from collections.abc import Iterator, Mapping

from bot.core.delegation import Shift, delegates, same_weights
from bot.core.matching import model_changed
from bot.core.report import Finding, Kind, Severity, finding
from bot.core.run import Case, Pte
from bot.core.settings import Thresholds

# Above these, two outputs differ by float rounding alone, and the ratio swings freely.
ROUNDING_DB = 80.0
HALF_ROUNDING_DB = 45.0


def metric_findings(base: Case, head: Case, shift: Shift, limits: Thresholds) -> Iterator[Finding]:
    if base.outcome == head.outcome == "passed":
        yield from _accuracy(base, head, limits)
    if not (base.pte and head.pte):
        return
    old, new = base.pte, head.pte
    yield from _size(head, old, new, shift, limits)
    same_calls = old.kernel_calls == new.kernel_calls and old.delegate_calls == new.delegate_calls
    if not same_calls:
        yield from _linked(head, old, new)
        yield from _partitions(head, old, new)
    # A delegate's memory and kernels are its own, so these figures do not compare across a shift.
    if not (shift.lost or shift.gained):
        yield from _memory(head, old, new, limits)
        if not same_calls or base.delegate_kernels != head.delegate_kernels:
            yield from _kernels(base, head, old, new)


def changes(before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, int]:
    moved = {name: after.get(name, 0) - before.get(name, 0) for name in {**before, **after}}
    return {name: change for name, change in moved.items() if change}


def kernels_inside(case: Case) -> Mapping[str, int] | None:
    """A delegate that ran and logged nothing was not measured."""
    return None if not case.delegate_kernels and delegates(case) else case.delegate_kernels


def _severity(regressed: bool) -> Severity:
    return "regressed" if regressed else "changed"


def _past(before: int, after: int, least_bytes: float, least_percent: float) -> bool:
    return after - before > least_bytes and 100 * (after - before) > before * least_percent


def _size(head: Case, old: Pte, new: Pte, shift: Shift, limits: Thresholds) -> Iterator[Finding]:
    if old.size == new.size:
        return
    excused = shift.gained and not shift.lost
    duplicates = 0
    if old.duplicate_bytes is not None and new.duplicate_bytes is not None:
        duplicates = new.duplicate_bytes - old.duplicate_bytes
    yield finding(
        "size_grew" if new.size > old.size else "size_shrank",
        head,
        _severity(
            not excused and _past(old.size, new.size, limits.size_bytes, limits.size_percent)
        ),
        base_bytes=old.size,
        head_bytes=new.size,
        parts=changes(old.parts, new.parts) if old.parts and new.parts else {},
        duplicate_bytes=duplicates,
    )


def _memory(head: Case, old: Pte, new: Pte, limits: Thresholds) -> Iterator[Finding]:
    before, after = old.planned_memory, new.planned_memory
    if before is not None and after is not None and before != after:
        yield finding(
            "memory_grew" if after > before else "memory_shrank",
            head,
            _severity(_past(before, after, limits.memory_bytes, limits.memory_percent)),
            base_bytes=before,
            head_bytes=after,
        )


def _linked(head: Case, old: Pte, new: Pte) -> Iterator[Finding]:
    before, after = old.kernel_calls, new.kernel_calls
    if before is None or after is None or before.keys() == after.keys():
        return
    if added := {name: calls for name, calls in after.items() if name not in before}:
        yield finding("kernels_linked", head, ops=added)
    if dropped := {name: calls for name, calls in before.items() if name not in after}:
        yield finding("kernels_unlinked", head, ops=dropped)


def _partitions(head: Case, old: Pte, new: Pte) -> Iterator[Finding]:
    before, after = (sum((pte.delegate_calls or {}).values()) for pte in (old, new))
    if before and after and before != after:  # a first or last partition is no split or merge
        kind: Kind = "partitions_grew" if after > before else "partitions_shrank"
        yield finding(kind, head, base_value=before, head_value=after)


def _launches(pte: Pte) -> Mapping[str, int] | None:
    if pte.kernel_calls is None or pte.delegate_calls is None:
        return None
    return pte.kernel_calls | pte.delegate_calls


def _kernels(base: Case, head: Case, old: Pte, new: Pte) -> Iterator[Finding]:
    counts = {
        "kernel and delegate calls": (_launches(old), _launches(new)),
        "kernels inside delegates": (kernels_inside(base), kernels_inside(head)),
    }
    found: dict[Kind, Finding] = {}
    for what, (before, after) in counts.items():
        if before is None or after is None or sum(before.values()) == sum(after.values()):
            continue
        grew = sum(after.values()) > sum(before.values())
        kind: Kind = "kernels_grew" if grew else "kernels_shrank"
        if kind not in found:
            found[kind] = finding(
                kind,
                head,
                _severity(grew and _same_work(base, head, old, new)),
                detail=what,
                base_value=sum(before.values()),
                head_value=sum(after.values()),
                ops=changes(before, after),
            )
    yield from found.values()


def _same_work(base: Case, head: Case, old: Pte, new: Pte) -> bool:
    if base.delegated is not None and head.delegated is not None:
        return base.delegated == head.delegated and not model_changed(base, head)
    return same_weights(old, new)


def _accuracy(base: Case, head: Case, limits: Thresholds) -> Iterator[Finding]:
    before, after = base.snr_db, head.snr_db
    if before is None or after is None or math.isnan(before) or math.isnan(after):
        return
    cap = HALF_ROUNDING_DB if "float16" in head.test else ROUNDING_DB
    fall = min(before, cap) - min(after, cap)
    if fall and abs(fall) >= limits.snr_db:
        kind: Kind = "accuracy_lost" if fall > 0 else "accuracy_gained"
        yield finding(kind, head, _severity(fall > 0), base_value=before, head_value=after)
