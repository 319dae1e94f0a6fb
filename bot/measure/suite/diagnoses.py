"""Makes a failure's Diagnosis from its traceback and output."""

import re
from collections import Counter

from bot.core.run import Diagnosis
from bot.measure.suite.tracebacks import fatal_stack, frames_by_blame
from bot.measure.suite.workspace import Workspace

LONGEST_TRACEBACK, LONGEST_OUTPUT, LONGEST_RUNTIME_LINE = 8000, 4000, 300
# Past either limit, a failure keeps only its location and the runtime's message.
MOST_ALIKE, MOST_CHARACTERS = 10, 1_000_000
LEFT_OUT = "Left out, since many cases failed. The suite's log has it."

# Every failure passes through the suite's own machinery, so a line of it explains nothing.
HARNESS = re.compile(r"backends/test/(harness/|suite/(runner|conftest)\.py)|/test/tester\b")
RUNTIME_LINE = re.compile(r"^(?:\[|[EF] [\d:.]+ executorch:)(\w+\.\w+:\d+)\] (.+)", re.MULTILINE)
RUNTIME_CHATTER = re.compile(r"cpuinfo|threadpool|arg \d+ with type id|InternalConsistency")
CRASH_CHATTER = re.compile(
    r'^(Extension modules: |  File ".*/(_pytest|pluggy|drpte_probe)/.*", line \d+ in ).*\n?',
    re.MULTILINE,
)
CASE_START = re.compile(r"^--- case \d+\n?", re.MULTILINE)  # see bot/probe/one_test.py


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
        message = _runtime_message(output) if is_from_runtime else ""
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


def _runtime_message(output: str) -> str:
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
