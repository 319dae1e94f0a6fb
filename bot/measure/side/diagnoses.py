"""Makes a failure's Diagnosis from its traceback and output."""

import re
from collections import Counter
from collections.abc import Iterator

from bot.core.run import Diagnosis
from bot.diff.paths import TEST_MODULE
from bot.measure.side.workspace import Workspace

FRAME = re.compile(r'^[ |]*File "([^"\n]+)", line (\d+)', re.MULTILINE)
HEADER = "Traceback (most recent call last):\n"
CAUSED = "\nThe above exception was the direct cause of the following exception:\n"
HANDLED = "\nDuring handling of the above exception, another exception occurred:\n"
# The probe ends a traceback with this, and the test's frames. See bot/probe/errors.py.
CALLED = "\nThe test's call:\n"
THREAD = r"^{} .*\(most recent call first\):\n(?:  .*\n?)+"
UNINDENTED = re.compile(r"^\S", re.MULTILINE)
LONGEST_ERROR = 600
LONGEST_TRACEBACK, LONGEST_OUTPUT, LONGEST_RUNTIME_LINE = 8000, 4000, 300
# Past either limit, a failure keeps only its location and the runtime's message.
MOST_ALIKE, MOST_CHARACTERS = 10, 1_000_000
LEFT_OUT = "Left out, since many cases failed. The suite's log has it."

# Every failure passes through the suite's own machinery, so a line of it explains nothing.
HARNESS = re.compile(r"backends/test/(harness/|suite/(runner|conftest)\.py)|/test/tester\b")
RUNTIME_LINE = re.compile(r"^(?:\[|[EF] [\d:.]+ executorch:)(\w+\.\w+:\d+)\] (.+)", re.MULTILINE)
RUNTIME_CHATTER = re.compile(r"cpuinfo|threadpool|arg \d+ with type id|InternalConsistency")
CRASH_CHATTER = re.compile(
    r'^(Extension modules: |  File ".*/(_pytest|pluggy|drpte_probe)/.*", line \d+,? in )'
    r".*\n?(    .*\n)*",
    re.MULTILINE,
)
CASE_START = re.compile(r"^--- case \d+\n?", re.MULTILINE)  # see bot/probe/runner/one_test.py


class Diagnoses:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._seen: Counter[tuple[str, str]] = Counter()
        self._characters = 0

    def of(self, stage: str, traceback: str, output: str) -> Diagnosis:
        shareable = self._workspace.shareable
        traceback = traceback or fatal_stack(output)
        location = shareable(self._location(stage, traceback))
        output = shareable(CRASH_CHATTER.sub("", output.replace(traceback, "")))
        is_from_runtime = stage in ("run", "crash") or "error: 0x" in traceback
        message = runtime_message(output) if is_from_runtime else ""
        traceback = _both_ends(shareable(CRASH_CHATTER.sub("", traceback)), LONGEST_TRACEBACK)
        output = _both_ends(CASE_START.sub("", output), LONGEST_OUTPUT, start_share=0)

        self._seen[stage, location] += 1
        if self._seen[stage, location] > MOST_ALIKE or self._characters > MOST_CHARACTERS:
            return Diagnosis(location, message, LEFT_OUT)
        self._characters += len(traceback) + len(output)
        return Diagnosis(location, message, traceback, output)

    def _location(self, stage: str, traceback: str) -> str:
        for depth, (file, line) in enumerate(frames_by_blame(traceback)):
            path = self._workspace.own_path(file)
            is_harness_fault = depth == 0 and stage not in ("run", "compare", "crash", "timeout")
            if path and (is_harness_fault or not HARNESS.search(path)):
                return f"{path}:{line}"
        return ""


def short_error(error: str) -> str:
    return error if len(error) <= LONGEST_ERROR else error[:LONGEST_ERROR] + "…"


def runtime_message(output: str) -> str:
    lines = (f"{at}: {text}" for at, text in RUNTIME_LINE.findall(CASE_START.split(output)[-1]))
    useful = (line for line in lines if not RUNTIME_CHATTER.search(line))
    said = [line[:LONGEST_RUNTIME_LINE].rstrip(": ") for line in useful]
    return "\n".join(list(dict.fromkeys(said))[-4:])


def _both_ends(text: str, limit: int, start_share: float = 0.5) -> str:
    """Cuts the middle out, between lines if there are any."""
    text = text.strip("\n")
    if len(text) <= limit:
        return text
    kept = int(limit * start_share)
    start, end = text[:kept].rsplit("\n", 1)[0], text[kept - limit :].split("\n", 1)[-1]
    return f"{start}\n…\n{end}".lstrip("\n")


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
    yield from sorted(_frames(call), key=lambda frame: not TEST_MODULE.search(frame[0]))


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
