"""Findings from the signal-to-noise ratio, which only means something beside a precision."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from bot.core.compare.outcomes import can_pass
from bot.core.report import Finding, Kind, finding
from bot.core.run import Case, Precision
from bot.core.settings import Thresholds

QUANTIZING_OP = re.compile(r"quantize_(?:per|affine)")


class Expected(NamedTuple):
    poor_db: float  # a sound model in this precision stays above this
    rounding_db: float  # above this, outputs differ by rounding alone, and the ratio swings freely


# The finest first.
EXPECTED: dict[Precision, Expected] = {
    "float32": Expected(60, 80),
    "int16": Expected(35, 80),
    "float16": Expected(30, 45),
    "bfloat16": Expected(20, 35),
    "int8": Expected(15, 80),
    "int4": Expected(5, 80),
}


def accuracy_findings(base: Case, head: Case, limits: Thresholds) -> Iterator[Finding]:
    before, after = base.snr_db, head.snr_db
    if before is None or after is None or not (can_pass(base) and can_pass(head)):
        return
    old, new = _precision(base), _precision(head)
    cap = EXPECTED[old].rounding_db
    fall = min(before, cap) - min(after, cap)
    if not fall or not abs(fall) >= limits.snr_db:
        return
    kind: Kind = "accuracy_lost" if fall > 0 else "accuracy_gained"
    why = _explanation(base, head, fall - limits.snr_db) if fall > 0 else ""
    is_poor = after < EXPECTED[new].poor_db
    yield finding(
        kind,
        head,
        "regressed" if fall > 0 and (is_poor or not why) else "changed",
        detail=f"{why}, and poor for that precision" if why and is_poor else why,
        base_value=before,
        head_value=after,
    )


def _explanation(base: Case, head: Case, excess_db: float) -> str:
    """What the PR chose that costs accuracy by its nature, if anything."""
    old, new = _precision(base), _precision(head)
    order = list(EXPECTED)
    if order.index(new) > order.index(old):
        return f"now in {new}"
    # Each quantized tensor adds its own noise.
    before, after = _quantized_ops(base), _quantized_ops(head)
    if 0 < before < after and excess_db < 10 * math.log10(after / before):
        return "more of it is quantized"
    return ""


def _precision(case: Case) -> Precision:
    """A Run that did not record it still shows it, in its ops or in the test's name."""
    if case.precision:
        return case.precision
    if _quantized_ops(case):
        return "int8"
    return "float16" if "float16" in case.test else "float32"


def _quantized_ops(case: Case) -> int:
    ops = [*(case.delegated or {}).items(), *(case.undelegated or {}).items()]
    return sum(count for op, count in ops if QUANTIZING_OP.search(op))
