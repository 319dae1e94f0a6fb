"""Tells the files that drpte wrote, in any release, from a user's files of the same names."""

import re
from pathlib import Path

from bot.core.errors import InputError
from bot.core.ids import SCRIPTS
from bot.formats.files import reading, start_of

LOGS = "logs"
LOG_LIST = ".drpte"  # in the logs' folder; it names the files there that drpte wrote

RUN_START = rb'\s*\{\s*"schema":\s*\d+,\s*"origin":\s*"(suite|upstream|files)"'
OUTPUT_STARTS = {
    "base.json": RUN_START,
    "head.json": RUN_START,
    "report.json": rb'\s*\{\s*"schema":\s*\d+,\s*"verdict":\s*"\w+",\s*"findings":',
    "comment.md": rb"## \S+ Dr\. PTE[ :]",
    "report.html": rb"(?s)\s*<!doctype html>.*Content-Security-Policy.*<title>Dr\. PTE[ :]",
}
SCRIPT_START = rb'"""Dr\. PTE wrote this script\.'
START_BYTES = 2048


def starts_like(path: Path, pattern: bytes) -> bool:
    return path.is_file() and re.match(pattern, start_of(path, START_BYTES)) is not None


def require_replaceable(path: Path, pattern: bytes) -> None:
    """Refuses to overwrite a user's file. An empty one, as `mktemp` leaves, is fine."""
    with reading(path):
        if path.exists() and not starts_like(path, rb"\Z") and not starts_like(path, pattern):
            raise InputError(
                f"{path} exists, and drpte did not write it. Move it, or choose another path."
            )


def is_script(path: Path) -> bool:
    """Whether a file is a repro script, or the data beside one."""
    is_in_place = path.parent.name == SCRIPTS and path.suffix in (".py", ".pt")
    return is_in_place and starts_like(path.with_suffix(".py"), SCRIPT_START)


def is_output(path: Path) -> bool:
    """Whether a file is part of an output folder of `drpte run`."""
    if path.name in OUTPUT_STARTS and starts_like(path, OUTPUT_STARTS[path.name]):
        return starts_like(path.with_name("report.json"), OUTPUT_STARTS["report.json"])
    is_log = any(folder.name == LOGS and (folder / LOG_LIST).exists() for folder in path.parents)
    return is_log or is_script(path)
