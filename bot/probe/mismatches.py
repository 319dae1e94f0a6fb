"""Names the wrong outputs that no distance describes."""

import math
import re
from collections.abc import Sequence
from typing import Any

# torch.allclose raises this, so the suite takes it for a failure to run.
WRONG_DTYPE = re.compile(r"(\w+) did not match (\w+)")


def describe_mismatch(error: BaseException, statistics: Sequence[Any]) -> str:
    """Empty if only values differ. `statistics` covers each output up to the wrong one."""
    is_assertion = isinstance(error, AssertionError)
    if not statistics:
        return "the number of outputs is wrong" if is_assertion and not str(error) else ""
    output = f"output {len(statistics) - 1}"
    actual, expected = statistics[-1].actual_stats, statistics[-1].reference_stats
    if dtypes := WRONG_DTYPE.fullmatch(str(error)):
        return f"{output} has dtype {dtypes[1]}, and should have {dtypes[2]}"
    if actual.shape != expected.shape:
        return f"{output} has shape {list(actual.shape)}, and should have {list(expected.shape)}"
    for name, is_found in (("NaN", math.isnan), ("infinity", math.isinf)):
        has, should = (is_found(each.max) or is_found(each.min) for each in (actual, expected))
        if is_assertion and has != should:
            return f"{output} holds {name}" if has else f"{output} lacks the reference's {name}"
    return ""
