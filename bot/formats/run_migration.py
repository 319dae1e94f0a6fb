"""Opens a Run of format 1, which kept the record of what ran in three places."""

import msgspec
from msgspec.structs import replace

from bot.core.run import RUN_SCHEMA, Run
from bot.core.usage import COMMANDS, WHOLE_FILE, Bits, Block, Usage, with_commands, with_users

UNNAMED_TEST = "?"  # the earliest Runs say that a function ran, and not which test ran it


class _Callers(msgspec.Struct, frozen=True):
    tests: tuple[str, ...] = ()
    functions: dict[str, Bits] = msgspec.field(default_factory=dict)  # by "path::name"


class _Reads(msgspec.Struct, frozen=True):
    paths: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()
    callers: _Callers = _Callers()


class _Sources(msgspec.Struct, frozen=True):
    compiled: tuple[str, ...] = ()


class Format1(msgspec.Struct):
    ran: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)
    reads: _Reads | None = None
    sources: _Sources | None = None


def from_format_1(run: Run, old: Format1) -> Run:
    """`run` has every field that both formats share."""
    reads = old.reads or _Reads()
    tests = (*reads.callers.tests, UNNAMED_TEST, COMMANDS)
    unnamed, commands = ([1 << tests.index(each)] for each in tests[-2:])
    users: dict[Block, list[int]] = {}
    for function, bits in reads.callers.functions.items():
        path, _, name = function.rpartition("::")
        users[path, name] = [int(bits, 16)]
    ran = {
        (path, name): users.pop((path, name), commands if name == WHOLE_FILE else unnamed)
        for path, names in old.ran.items()
        for name in names
    }
    usage = Usage(tests, paths=reads.paths, listed=reads.listed, is_complete=bool(old.reads))
    usage = with_commands(with_users(usage, ran, users), (old.sources or _Sources()).compiled)
    # Format 1 told the wheel's libraries from a team's by their names alone.
    binaries = {
        name: replace(each, in_wheel=name.startswith("executorch/"))
        for name, each in run.binaries.items()
    }
    # It did not say which of its results were reused, so any of them can have been.
    cases = (
        tuple(replace(case, carried_from="?") for case in run.cases) if run.reused else run.cases
    )
    return replace(run, schema=RUN_SCHEMA, usage=usage, binaries=binaries, cases=cases)
