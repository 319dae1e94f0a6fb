"""Turns a finding into the last part of its script: a check that only the base passes."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from bot.core.ids import DIRECT_FLOW, EXPORT_FLOW
from bot.core.pte import Pte, Slot
from bot.core.report import Finding
from bot.core.run import Case

ROUNDING_DB = 80  # above this, outputs differ by rounding alone


class Check(NamedTuple):
    name: str  # of a macro in templates/repro/checks.py.j2
    arguments: tuple[object, ...] = ()


def check_for(finding: Finding, subject: str, base: Case | None, head: Case) -> Check | None:
    """None if a script cannot show this kind of finding, such as a slower call."""
    if finding.kind in ("new_failure", "newly_skipped", "changed_failure"):
        if base is None or base.outcome == "passed":
            return Check("works")
        return Check("serializes")
    if finding.kind in ("wrong_output", "accuracy_lost", "output_changed"):
        good, bad = min(finding.base_value or 0, ROUNDING_DB), max(finding.head_value or 0, 0)
        name = "same_outputs" if finding.kind == "output_changed" else "accuracy"
        return Check(name, (round((good + bad) / 2, 1),))
    if finding.kind == "compute_grew" and head.flow not in (DIRECT_FLOW, EXPORT_FLOW):
        return Check("compute", (int((finding.base_value or 0) + (finding.head_value or 0)) // 2,))
    if not (base and base.pte and (make := OF_PROGRAMS.get(finding.kind))):
        return None
    return make(finding, subject, base.pte, head.pte or Pte(0))


def _limit(finding: Finding) -> int:
    """The budget if there is one. Else halfway, since another machine can differ by some bytes."""
    before, after = finding.base_bytes or 0, finding.head_bytes or 0
    return max(before, int(finding.head_value)) if finding.head_value else (before + after) // 2


def size_check(finding: Finding, *_: object) -> Check:
    return Check("size", (_limit(finding),))


def _memory(finding: Finding, *_: object) -> Check:
    return Check("memory", (_limit(finding), finding.methods))


def _delegation(finding: Finding, subject: str, old: Pte, new: Pte) -> Check:
    """A kernel is named after its op, unless the op was taken apart or only views a tensor."""
    before, after = _by_op(old), _by_op(new)
    more, op = sorted(after - before), subject.partition(".")[0]
    return Check("delegation", ({each: before[each] for each in ([op] if op in more else more)},))


def _by_op(pte: Pte) -> Counter[str]:
    calls = Counter(pte.kernel_calls or {}).elements()
    return Counter(kernel.partition(".")[0] for kernel in calls)


def _kernels(finding: Finding, *_: object) -> Check:
    most = int(finding.base_value or 0)
    if finding.detail == "kernels inside delegates":
        return Check("delegate_kernels", (most,))
    return Check("launches", (most, finding.methods))


def _signature(finding: Finding, subject: str, old: Pte, new: Pte) -> Check:
    def described(slots: tuple[Slot, ...] | None) -> list[str]:
        return [f"torch.{s.dtype}{list(s.shape)}" for s in slots or () if s.shape is not None]

    methods = {
        name: (described(each.inputs), described(each.outputs))
        for name, each in (old.methods or {}).items()
        if name in finding.methods or not finding.methods
    }
    return Check("signature", (methods,))


OF_PROGRAMS: dict[str, Callable[[Finding, str, Pte, Pte], Check]] = {
    "delegation_lost": _delegation,
    "size_grew": size_check,
    "over_budget": size_check,
    "memory_grew": _memory,
    "over_memory_budget": _memory,
    "kernels_grew": _kernels,
    "signature_changed": _signature,
}
