"""Which ops left the delegate, and which entered it."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.compare.matching.cases import left_a_backend, method_pairs, model_changed
from bot.core.pte import Method, Pte
from bot.core.run import Case

# Ops that compute nothing. Passes delete them freely, so one that vanishes did not fall back.
NO_OP = re.compile(r"(?:^|::|\.)_?(?:alias|clone|detach|dropout|getitem|lift_fresh)")
WEIGHT_DRIFT_BYTES = 1024  # an op that falls back takes its scalars along


class Shift(NamedTuple):
    lost: Mapping[str, int] = {}  # named as they run in portable kernels
    gained: Mapping[str, int] = {}
    losers: tuple[str, ...] = ()  # the methods, in a program that has several
    gainers: tuple[str, ...] = ()


def rises(before: Mapping[str, int], after: Mapping[str, int]) -> Counter[str]:
    return Counter(after) - Counter(before)


def delegates(case: Case) -> bool:
    return any((case.delegated or (case.pte and case.pte.delegate_calls) or {}).values())


def has_ops(case: Case) -> bool:
    return case.delegated is not None and case.undelegated is not None


def edge_ops(case: Case) -> Counter[str]:
    return Counter(node.name for node in case.graph or () if node.kind == "edge")


def without_edges(base: Case | None, head: Case | None) -> tuple[Case | None, Case | None]:
    """Most backends leave it to portable kernels to quantize inputs and to dequantize outputs.

    Those ops are no fallbacks. If one side's Run cannot tell them, both sides still count them.
    """
    if any(case and case.undelegated and case.graph is None for case in (base, head)):
        return base, head

    def without(case: Case | None) -> Case | None:
        if case and (edges := edge_ops(case)):
            return replace(case, undelegated=dict(Counter(case.undelegated) - edges))
        return case

    return without(base), without(head)


def delegation_shift(base: Case, head: Case, *, by_subtraction: bool = False) -> Shift:
    """`by_subtraction`: any op that left the graph was counted as delegated, as upstream does."""
    if not (has_ops(base) and has_ops(head)):
        return _shift_in_file(base.pte, head.pte) if base.pte and head.pte else Shift()
    was_inside, was_outside = Counter(base.delegated), Counter(base.undelegated)
    inside, outside = Counter(head.delegated), Counter(head.undelegated)
    if base.undelegated == head.undelegated:
        return Shift()
    more_portable, less_portable = outside - was_outside, was_outside - outside
    more_delegated, less_delegated = inside - was_inside, was_inside - inside
    lost = more_portable & less_delegated
    gained = less_portable & more_delegated

    # The other ops can have changed names: linear is delegated whole, or else is decomposed.
    # An op that moved the same way on both sides of the delegate was renamed or removed by a pass.
    # An op at the graph's edge comes and goes with quantization, and stands for no other op.
    appeared = more_portable - lost - (edge_ops(head) - edge_ops(base))
    vanished = less_portable - gained - (edge_ops(base) - edge_ops(head))
    left = _computing(less_delegated - lost, unless=less_portable)
    entered = _computing(more_delegated - gained, unless=more_portable)
    if model_changed(base, head):
        # New portable ops are a loss if they replace delegated ones or cut a partition in two.
        if delegates(base) and (left or _partitions(head) > _partitions(base)):
            growth = inside.total() / max(1, was_inside.total())
            lost += _computing(_beyond_growth(appeared, was_outside, growth))
        return Shift(dict(lost), dict(gained))
    if left:
        lost += appeared
    if entered and (left or vanished.total() > _computing(appeared).total()):
        gained += vanished
    if by_subtraction and not lost and appeared.total() >= gained.total():
        gained.clear()  # it was decomposed, and runs in portable kernels as before
    return Shift(dict(lost), dict(gained))


def _computing(ops: Counter[str], unless: Mapping[str, int] = {}) -> Counter[str]:
    return Counter({op: n for op, n in ops.items() if op not in unless and not NO_OP.search(op)})


def _partitions(case: Case) -> int:
    return sum((case.pte.delegate_calls or {}).values()) if case.pte else len(case.partitions)


def _beyond_growth(more: Counter[str], before: Mapping[str, int], growth: float) -> Counter[str]:
    """Leaves out the fallbacks that a deeper model has because each of its layers had them.

    `growth` is the ratio of the delegates' work. That includes the first and last layers, which do
    not repeat, so the repeated ones can have grown twice as much.
    """
    share = 2 * max(0.0, growth - 1)
    return Counter({op: n for op, n in more.items() if n > math.ceil(before.get(op, 0) * share)})


def _shift_in_file(before: Pte, after: Pte) -> Shift:
    same_model, growth = same_weights(before, after), _weights(after) - _weights(before)
    lost: dict[str, Counter[str]] = {}
    gained: dict[str, Counter[str]] = {}
    for method in method_pairs(before, after):
        lost[method.name] = _lost_in_file(method.old, method.new, same_model)
        # A larger model that merely lacks a kernel has gained nothing.
        if growth <= WEIGHT_DRIFT_BYTES and not left_a_backend(method):
            gained[method.name] = _gained_in_file(method.old, method.new, same_model)
    return Shift(
        dict(sum(lost.values(), Counter())),
        dict(sum(gained.values(), Counter())),
        tuple(name for name, ops in lost.items() if name and ops),
        tuple(name for name, ops in gained.items() if name and ops),
    )


def _gained_in_file(old: Method, new: Method, same_model: bool) -> Counter[str]:
    """Kernels that vanish as the delegates grow or merge have entered them."""
    merged = same_model and sum(new.delegate_calls.values()) < sum(old.delegate_calls.values())
    took_more = new.delegate_calls and (new.delegate_bytes > old.delegate_bytes or merged)
    return rises(new.kernel_calls, old.kernel_calls) if took_more else Counter()


def _lost_in_file(old: Method, new: Method, same_model: bool) -> Counter[str]:
    """A file does not list a delegate's ops, so new kernels are judged by how the delegates moved.

    In the same model any change to the delegates will do: one that is split in two grows.
    """
    if not old.delegate_calls:
        return Counter()
    more = rises(old.kernel_calls, new.kernel_calls)
    if new.delegate_bytes < old.delegate_bytes or not new.delegate_calls:
        return more
    is_split = sum(new.delegate_calls.values()) > sum(old.delegate_calls.values())
    if same_model:
        return more if is_split or new.delegate_bytes > old.delegate_bytes else Counter()
    growth = new.delegate_bytes / max(1, old.delegate_bytes)
    return _beyond_growth(more, old.kernel_calls, growth) if is_split else Counter()


def same_weights(before: Pte, after: Pte) -> bool:
    """Equal weights are the best sign that two files hold one model. Core ML hides its own."""
    return bool(_weights(before)) and abs(_weights(after) - _weights(before)) <= WEIGHT_DRIFT_BYTES


def _weights(pte: Pte) -> int:
    return (pte.parts or {}).get("weights", 0)


def kernels_inside(case: Case) -> Mapping[str, int] | None:
    """A delegate that ran and logged nothing was not measured."""
    return None if not case.delegate_kernels and delegates(case) else case.delegate_kernels
