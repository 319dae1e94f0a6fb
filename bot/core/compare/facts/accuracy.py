"""Findings from the signal-to-noise ratio, which only means something beside a precision."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from bot.core.attempts import can_pass
from bot.core.compare.declarations import Alike, Fact, FindingKind, Heading, Match
from bot.core.compare.matching.cases import model_changed
from bot.core.report import Finding
from bot.core.run import Case, Precision

NO_SIGNAL_DB = -200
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
    "int8": Expected(10, 80),
    "int4": Expected(3, 80),
}


def _describe(alike: Alike) -> str:
    first = alike.findings[0]
    words = f"from {first.base_value:.1f} dB to {first.head_value:.1f} dB"
    if first.head_value == NO_SIGNAL_DB:
        words += ", which stands for NaN or a wrong shape"
    if len(alike.findings) > 1:
        words = f"at {'worst' if first.kind == 'accuracy_lost' else 'best'} {words}"
    return f"{words} ({first.detail})" if first.detail else words


ACCURACY_LOST = FindingKind(
    "accuracy_lost", "Accuracy fell in {cases}", "regressed", "new-failures", 200,
    Heading("Accuracy Regression", "still passes, with less signal to noise", "ACCURACY"),
    describe=_describe,
)  # fmt: skip
ACCURACY_GAINED = FindingKind(
    "accuracy_gained", "Accuracy rose in {cases}", rank=600, describe=_describe
)


def _compare(match: Match) -> Iterator[Finding]:
    base, head, limits = match.base, match.head, match.thresholds
    before, after = base.snr_db, head.snr_db
    if before is None or after is None or not (can_pass(base) and can_pass(head)):
        return
    old, new = _precision(base), _precision(head)
    cap = EXPECTED[old].rounding_db
    fall = min(before, cap) - min(after, cap)
    if not fall or not abs(fall) >= limits.snr_db:
        return
    why = _explanation(base, head, fall - limits.snr_db) if fall > 0 else ""
    is_poor = after < EXPECTED[new].poor_db
    yield (ACCURACY_LOST if fall > 0 else ACCURACY_GAINED).of(
        head,
        excused=not match.is_seeded or (bool(why) and not is_poor),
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


def _is_expected(case: Case, other: Case) -> bool:
    """Another model may have no float output."""
    is_explained = model_changed(case, other) and "accuracy" not in case.unavailable
    return other.snr_db is not None and not is_explained


ACCURACY = Fact(
    "accuracy", "accuracy", _compare, order=20,
    suppliers=("backends/test/harness/", "backends/test/suite/runner.py"),
    shown_with="accuracy_lost", needs_a_run=True, is_recorded=lambda case: case.snr_db is not None,
    is_expected=_is_expected, gap="accuracy_missing",
)  # fmt: skip
