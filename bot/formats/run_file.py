"""Run files: a Run as JSON."""

from pathlib import Path

import msgspec

from bot.core.errors import InputError
from bot.core.run import RUN_SCHEMA, Run
from bot.formats.files import as_utf8, decode_json, read_bounded, reading, write_whole
from bot.formats.run_migration import Format1, from_format_1

MAX_RUN_BYTES = 2**30


class Versioned(msgspec.Struct):
    schema: int


def encode_run(run: Run) -> bytes:
    return msgspec.json.encode(run)


def decode_run(content: bytes, name: str) -> Run:
    words = name, "a Run", "drpte measure"
    if (schema := decode_json(content, Versioned, *words).schema) not in (1, RUN_SCHEMA):
        raise InputError(
            f"{name} is a Run of format {schema}, and this drpte reads format {RUN_SCHEMA}. "
            "Upgrade drpte."
        )
    run = decode_json(content, Run, *words)
    run = from_format_1(run, decode_json(content, Format1, *words)) if schema == 1 else run
    if len({(case.test, case.index) for case in run.cases}) != len(run.cases):
        raise InputError(f"{name} lists a case twice. Measure again.")
    return run


def read_run(path: Path) -> Run:
    with reading(path), path.open("rb") as file:
        return decode_run(as_utf8(read_bounded(file, b"", MAX_RUN_BYTES)), str(path))


def write_run(run: Run, path: Path) -> None:
    write_whole(path, encode_run(run))
