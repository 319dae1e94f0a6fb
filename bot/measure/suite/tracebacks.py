"""Reads the stacks that Python prints: tracebacks, and faulthandler's after a crash."""

import re
from collections.abc import Iterator

FRAME = re.compile(r'^[ |]*File "([^"\n]+)", line (\d+)', re.MULTILINE)
HEADER = "Traceback (most recent call last):\n"
CAUSED = "\nThe above exception was the direct cause of the following exception:\n"
HANDLED = "\nDuring handling of the above exception, another exception occurred:\n"
# The probe ends a traceback with this, and the test's frames. See bot/probe/errors.py.
CALLED = "\nThe test's call:\n"
THREAD = r"^{} .*\(most recent call first\):\n(?:  .*\n?)+"
UNINDENTED = re.compile(r"^\S", re.MULTILINE)
TEST_FILE = re.compile(r"/test_[^/]*$")


def frames_by_blame(traceback: str) -> Iterator[tuple[str, int]]:
    """Files and lines, starting where the root cause was raised and going outward."""
    if re.match(THREAD.format("(Current thread|Thread|Stack)"), traceback):
        yield from _frames(traceback)
        return
    chain, _, call = traceback.partition(CALLED)
    for exception in chain.rpartition(HANDLED)[2].split(CAUSED):
        stack, message = _stack_and_message(exception)
        # torch.export names the model's line in its message, since it never ran that line.
        is_traced = "from user code:" in message
        for part in (message, stack) if is_traced else (stack, message):
            yield from reversed(_frames(part))
    # The test's own line says more than that of a helper which all tests share.
    yield from sorted(_frames(call), key=lambda frame: not TEST_FILE.search(frame[0]))


def fatal_stack(output: str) -> str:
    """What faulthandler printed for the thread that crashed or hung."""
    for thread in ("Current thread", "(?:Thread|Stack)"):
        if stacks := re.findall(THREAD.format(thread), output, re.MULTILINE):
            return str(stacks[-1])
    return ""


def last_traceback(output: str) -> str:
    """The last traceback, with the exceptions that led to it and all later output."""
    start = output.rfind(HEADER)
    if start < 0:  # a script's own syntax error has a frame and no header
        syntax = re.search(r'^  File ".*\n(?:    .*\n)*\w+Error: ', output, re.MULTILINE)
        return output[syntax.start() :] if syntax else ""
    while output[:start].endswith((f"{CAUSED}\n", f"{HANDLED}\n")) and HEADER in output[:start]:
        start = output.rfind(HEADER, 0, start)
    return output[start:]


def root_message(traceback: str) -> str:
    """The root cause's message, such as "KeyError: 'x'"."""
    return _stack_and_message(traceback.rpartition(HANDLED)[2].split(CAUSED)[0])[1].strip()


def _stack_and_message(exception: str) -> tuple[str, str]:
    body = exception.lstrip("\n").removeprefix(HEADER)
    start = match.start() if (match := UNINDENTED.search(body)) else len(body)
    return body[:start], body[start:]


def _frames(text: str) -> list[tuple[str, int]]:
    return [(file, int(line)) for file, line in FRAME.findall(text)]
