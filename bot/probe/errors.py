"""Describes exceptions. Nothing is shortened here, since half a secret cannot be redacted."""

import itertools
import math
import re
import traceback
from collections.abc import Sequence
from typing import Any

MACHINERY = re.compile(r"/(_pytest|pluggy|drpte_probe)/|^<frozen |/importlib/__init__\.py")
MACHINERY_FRAME = re.compile(r'^  File "([^"\n]+)", line .*\n(?:    .*\n)*', re.MULTILINE)
# torch.allclose raises this, so the suite takes it for a failure to run.
WRONG_DTYPE = re.compile(r"(\w+) did not match (\w+)")


class FactUnavailable(Exception):
    """A fact cannot be had here. The message says why."""


def root_cause(error: BaseException) -> BaseException:
    seen = {id(error)}
    while error.__cause__ is not None and id(error.__cause__) not in seen:
        error = error.__cause__
        seen.add(id(error))
    return error


def describe_error(error: BaseException) -> str:
    """Takes the root cause: ExecuTorch's wrappers list every pass, which any PR can change."""
    if isinstance(error, FactUnavailable):
        return str(error)
    error = root_cause(error)
    return f"{type(error).__name__}: {error}".strip()


def format_traceback(error: BaseException) -> str:
    text = "".join(traceback.format_exception(error))
    return MACHINERY_FRAME.sub(lambda frame: "" if MACHINERY.search(frame[1]) else frame[0], text)


def format_test_call() -> str:
    """The runner catches a lowering's exception, so its traceback lacks the test's frames."""
    frames = reversed(traceback.extract_stack())
    runs = itertools.groupby(frames, lambda frame: bool(MACHINERY.search(frame.filename)))
    innermost = next((list(run) for is_machinery, run in runs if not is_machinery), [])
    return "\nThe test's call:\n" + "".join(traceback.format_list(innermost[::-1]))


def describe_mismatch(error: BaseException, statistics: Sequence[Any]) -> str:
    """Names a wrong shape, dtype or NaN in the last output compared. "" if values differ."""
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
