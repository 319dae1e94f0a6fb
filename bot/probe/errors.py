"""Words for an exception. They are never cut here, since half a secret cannot be hidden."""

import itertools
import re
import traceback

MACHINERY = re.compile(r"/(_pytest|pluggy|drpte_probe)/|^<frozen |/importlib/__init__\.py")
MACHINERY_FRAME = re.compile(r'^  File "([^"\n]+)", line .*\n(?:    .*\n)*', re.MULTILINE)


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

    def is_machinery(frame: traceback.FrameSummary) -> bool:
        return bool(MACHINERY.search(frame.filename))

    outward = itertools.dropwhile(is_machinery, reversed(traceback.extract_stack()))
    frames = list(itertools.takewhile(lambda frame: not is_machinery(frame), outward))
    return "\nThe test's call:\n" + "".join(traceback.format_list(frames[::-1]))
