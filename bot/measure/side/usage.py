"""Turns what the probe saw into the record of what ran, by paths in the repository."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

from bot.core.usage import Block, Usage, Users, union, with_users
from bot.measure.env.overlay import SCHEMA_COPIES
from bot.measure.side.launch import FIXED_VARIABLES
from bot.measure.side.outside import states_of
from bot.measure.side.workspace import Workspace
from bot.probe.protocol import Touched

log = logging.getLogger(__name__)


def usage_of(touched: Mapping[str, Touched], workspace: Workspace, started_ns: int) -> Usage:
    """`touched` is by test."""
    locate = cache(lambda file: workspace.in_repository(str(workspace.folder / file)))
    layout, tests = workspace.target.layout, sorted(touched)

    def every(field: str) -> set[str]:
        return {name for each in touched.values() for name in getattr(each, field)}

    def users(entries: Iterable[Iterable[str]]) -> Users:
        """`entries` are those of each test, in order."""
        by_entry: dict[str, int] = defaultdict(int)
        for number, of_test in enumerate(entries):
            bit = 1 << number
            for entry in of_test:
                by_entry[entry] |= bit
        found: dict[Block, list[int]] = defaultdict(list)
        for entry, bits in by_entry.items():
            file, _, function = entry.rpartition(":")
            name, _, statements = function.partition("@")
            if path := locate(file):
                flags = reversed(f"{int(statements or '1', 16):b}")
                found[path, name] = union(found[path, name], [bits * int(each) for each in flags])
        return found

    paths = {path for path in map(locate, every("paths")) if path is not None}
    paths |= {layout.root + source for source in SCHEMA_COPIES.values()} if layout else set()
    if programs := every("programs"):
        log.debug("The tests started %s, so this Run will not be reused", sorted(programs))
    inputs = every("outside") - {f"${name}" for name in FIXED_VARIABLES} | {"$PYTHONPATH"}
    usage = Usage(
        tuple(tests),
        paths=tuple(sorted(path for path in paths if "__pycache__" not in path)),
        listed=tuple(sorted({path for path in map(locate, every("listed")) if path is not None})),
        is_complete=bool(touched) and not programs,
        outside=None if programs else states_of(sorted(inputs), workspace.host.environ, started_ns),
    )
    ran = users(touched[test].functions for test in tests)
    return with_users(usage, ran, users(touched[test].inspected for test in tests))
