"""The precision that a case computes in, and the noise to expect of it."""

import re
from typing import NamedTuple

from bot.core.run import Case, Precision

QUANTIZING_OP = re.compile(r"quantize_(?:per|affine)")


class Expected(NamedTuple):
    poor_db: float  # a sound model in this precision stays above this
    rounding_db: float  # above this, outputs differ by rounding alone, and the ratio swings freely


# The finest first.
EXPECTED: dict[Precision, Expected] = {
    "float32": Expected(50, 80),
    "int16": Expected(35, 80),
    "float16": Expected(30, 45),
    "bfloat16": Expected(20, 35),
    "int8": Expected(10, 80),
    "int4": Expected(3, 80),
}


def poor_db(case: Case) -> float:
    """An opaque delegate may compute a float32 graph in float16, as Core ML does by default."""
    may_halve = case.pte and case.pte.has_opaque_delegate
    precisions: list[Precision] = [precision_of(case), "float16" if may_halve else "float32"]
    return min(EXPECTED[each].poor_db for each in precisions)


def has_no_float_reference(case: Case) -> bool:
    """The model was quantized before drpte first saw it, so `snr_db` hides what that cost."""
    return case.reference == "exported" and precision_of(case).startswith("int")


def precision_of(case: Case) -> Precision:
    """An older Run has no precision, but shows it in the ops or in the test's name."""
    if case.precision:
        return case.precision
    if quantized_ops(case):
        return "int8"
    return "float16" if "float16" in case.test else "float32"


def quantized_ops(case: Case) -> int:
    ops = [*(case.delegated or {}).items(), *(case.undelegated or {}).items()]
    return sum(count for op, count in ops if QUANTIZING_OP.search(op))
