"""Which ops left the delegate, and which entered it."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from bot.core.matching import model_changed
from bot.core.run import Case, Pte

# Ops that compute nothing. Passes delete them freely, so one that vanishes did not fall back.
NO_OP = re.compile(r"(?:^|::|\.)_?(?:alias|clone|detach|dropout|getitem|lift_fresh)")


class Shift(NamedTuple):
    lost: Mapping[str, int] = {}  # named as they run in portable kernels
    gained: Mapping[str, int] = {}


def rises(before: Mapping[str, int], after: Mapping[str, int]) -> Counter[str]:
    return Counter(after) - Counter(before)


def delegates(case: Case) -> bool:
    return any((case.delegated or (case.pte and case.pte.delegate_calls) or {}).values())


def delegation_shift(base: Case, head: Case, *, by_subtraction: bool = False) -> Shift:
    """`by_subtraction`: any op that left the graph was counted as delegated, as upstream does."""
    if (
        base.delegated is None
        or base.undelegated is None
        or head.delegated is None
        or head.undelegated is None
    ):
        if base.pte and head.pte:
            return _shift_in_file(base.pte, head.pte)
        return Shift()
    if base.undelegated == head.undelegated:
        return Shift()
    more_portable = rises(base.undelegated, head.undelegated)
    less_portable = rises(head.undelegated, base.undelegated)
    more_delegated = rises(base.delegated, head.delegated)
    less_delegated = rises(head.delegated, base.delegated)
    lost = more_portable & less_delegated
    gained = less_portable & more_delegated
    if model_changed(base, head):
        return Shift(dict(lost), dict(gained))  # any other op may have come with the new model

    # What is left changed its name on the way: linear is delegated whole, or else is decomposed.
    # An op that moved the same way on both sides of the delegate was renamed or removed by a pass.
    appeared, vanished = more_portable - lost, less_portable - gained
    left = _computing(less_delegated - lost, unless=less_portable)
    entered = _computing(more_delegated - gained, unless=more_portable)
    if left and (entered or appeared.total() > _computing(vanished).total()):
        lost += appeared
    if entered and (left or vanished.total() > _computing(appeared).total()):
        gained += vanished
    if by_subtraction and not lost and appeared.total() >= gained.total():
        gained.clear()  # it was decomposed, and runs in portable kernels as before
    return Shift(dict(lost), dict(gained))


def _computing(ops: Counter[str], unless: Mapping[str, int] = {}) -> Counter[str]:
    return Counter({op: n for op, n in ops.items() if op not in unless and not NO_OP.search(op)})


def _shift_in_file(before: Pte, after: Pte) -> Shift:
    # A gain excuses growth, so a larger model that merely lacks a kernel must not pass for one.
    larger = _weights(after) > _weights(before) and not same_weights(before, after)
    return Shift(_lost_in_file(before, after), {} if larger else _lost_in_file(after, before))


def _lost_in_file(before: Pte, after: Pte) -> dict[str, int]:
    """A file does not list a delegate's ops. Kernels that appear as a delegate shrinks left it.

    In the same model any change to the delegates will do: one that is split in two grows.
    """
    if before.kernel_calls is None or after.kernel_calls is None or after.delegate_calls is None:
        return {}
    old, new = _delegate_bytes(before), _delegate_bytes(after)
    shrank = (after.parts and new < old) or rises(after.delegate_calls, before.delegate_calls or {})
    changed = new != old or before.delegate_calls != after.delegate_calls
    if shrank or (changed and before.delegate_calls and same_weights(before, after)):
        return dict(rises(before.kernel_calls, after.kernel_calls))
    return {}


def same_weights(before: Pte, after: Pte) -> bool:
    """A file has no fingerprint, so this is the best sign of the same model.

    An op that falls back moves the weights a little: it takes its scalars along, or is unfused.
    """
    old, new = _weights(before), _weights(after)
    return abs(new - old) <= max(1024, max(old, new) / 100)


def _weights(pte: Pte) -> int:
    return (pte.parts or {}).get("weights", 0)


def _delegate_bytes(pte: Pte) -> int:
    return sum(size for part, size in (pte.parts or {}).items() if part.startswith("delegate:"))
