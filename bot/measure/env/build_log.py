"""Reads a build's output: how far it has got, and what stopped it."""

import os
import re
from pathlib import Path

from bot.core.words import ANSI
from bot.system.processes import end_of

STEP = re.compile(r"^\s*\[ *(?:(\d+)/(\d+)|(\d+)%)\]", re.MULTILINE)  # Ninja's, and Make's
COMPILER_ERROR = re.compile(r"(\S+?:\d+)(?::\d+)?: (?:fatal )?error: (.*)")
CMAKE_ERROR = re.compile(r"CMake Error at (\S+:\d+)")
LINKER_ERROR = re.compile(
    r"(?:(\S+:\d+): )?"
    r"((?:undefined (?:reference to|symbol:)|multiple definition of|cannot find -l).*)"
)
LED_HERE = re.compile(r"(\S+?:\d+)(?::\d+)?: +(?:required from here|note: in instantiation of)")
FOLDER = re.compile(r"make(?:\[\d+\])?: Entering directory ['`](.*)'")
LONGEST_LINE = 1000


def progress_of(log: Path) -> tuple[int, int | None]:
    steps = STEP.findall(end_of(log)) if log.exists() else []
    if not steps:
        return 0, None
    done, total, percent = steps[-1]
    return (int(percent), 100) if percent else (int(done), int(total))


def first_error(log: Path, source: Path) -> str:
    """Finds the cause and its line, since a log mostly ends with the build tools giving up."""
    error, caller, folder = "", "", source

    def located(place: str) -> str:
        file, _, line = place.rpartition(":")
        path = Path(os.path.normpath(folder / file))
        if path.is_relative_to(source) and path.exists():
            return f"{path.relative_to(source)}:{line}"
        return re.sub(r"^(\.\.?/)+", "", place)

    with log.open(encoding="utf-8", errors="replace") as file:
        lines = (ANSI.sub("", line[: 4 * LONGEST_LINE]).strip()[:LONGEST_LINE] for line in file)
        for line in lines:
            if line.endswith("(ignored)"):  # Make goes on, so that was not the cause
                error = ""
            elif error:
                if "***" in line:
                    break
            elif found := FOLDER.match(line):
                folder = Path(found[1])
            elif found := LED_HERE.match(line):
                caller = located(found[1])
            elif found := COMPILER_ERROR.match(line):
                # An error in a system header is of use only with the line that led there.
                place = located(found[1])
                error = f"{caller if caller and place.startswith('/') else place}: {found[2]}"
            elif found := CMAKE_ERROR.match(line):
                error = f"{located(found[1])}: {next(lines, '')}"
            elif found := LINKER_ERROR.search(line):
                error = f"{located(found[1])}: {found[2]}" if found[1] else found[2]
    return error
