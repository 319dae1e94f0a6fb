"""Reads a build's output: how far it has got, and what stopped it."""

import re
from pathlib import Path

from bot.measure.system.processes import end_of

STEP = re.compile(r"^\s*\[ *(?:(\d+)/(\d+)|(\d+)%)\]", re.MULTILINE)  # Ninja's, and Make's
COMPILER_ERROR = re.compile(r"(\S+?:\d+)(?::\d+)?: (?:fatal )?error: (.*)")
CMAKE_ERROR = re.compile(r"CMake Error at (\S+:\d+)")
LINKER_ERROR = re.compile(r"(?:undefined (?:reference to|symbol:)|multiple definition of) .*")
LONGEST_LINE = 1000


def progress_of(log: Path) -> tuple[int, int | None]:
    steps = STEP.findall(end_of(log)) if log.exists() else []
    if not steps:
        return 0, None
    done, total, percent = steps[-1]
    return (int(percent), 100) if percent else (int(done), int(total))


def first_error(log: Path, source: Path) -> str:
    """With its file and line. The log's last lines are mostly the build tools giving up."""
    with log.open(encoding="utf-8", errors="replace") as file:
        lines = (line.strip()[:LONGEST_LINE] for line in file)
        for line in lines:
            if found := COMPILER_ERROR.match(line):
                return f"{_in_repository(found[1], source)}: {found[2]}"
            if found := CMAKE_ERROR.match(line):
                return f"{_in_repository(found[1], source)}: {next(lines, '')}"
            if found := LINKER_ERROR.search(line):
                return found[0]
    return ""


def _in_repository(place: str, source: Path) -> str:
    return re.sub(r"^(\.\.?/)+", "", place.removeprefix(f"{source}/"))
