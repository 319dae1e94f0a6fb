"""Turns what the probe saw into the record of what ran, by paths in the repository."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from bot.core.usage import Block, Usage, Users, with_users
from bot.measure.env.overlay import SCHEMA_COPIES
from bot.measure.side.launch import FIXED_VARIABLES
from bot.measure.side.outside import states_of
from bot.measure.side.workspace import Workspace
from bot.probe.protocol import Touched

log = logging.getLogger(__name__)
# Native code reads these unseen, and they choose the code that runs.
NATIVE_VARIABLES = {
    *("$PYTHONPATH", "$LD_PRELOAD", "$ATEN_CPU_CAPABILITY", "$MKL_CBWR"),
    *("$MKL_ENABLE_INSTRUCTIONS", "$ONEDNN_MAX_CPU_ISA", "$ONEDNN_DEFAULT_FPMATH_MODE"),
}


def usage_of(touched: Mapping[str, Touched], workspace: Workspace, started_ns: int) -> Usage:
    """`touched` is by test."""
    locate, layout = cache(workspace.in_repository), workspace.target.layout

    def every(field: str) -> set[str]:
        return {name for each in touched.values() for name in getattr(each, field)}

    def users(field: str) -> Users:
        by_entry = defaultdict(list)
        for test, each in touched.items():
            for entry in getattr(each, field):
                by_entry[entry].append(test)
        found: dict[Block, set[str]] = defaultdict(set)
        for entry, tests in by_entry.items():
            file, _, name = entry.rpartition(":")
            if path := locate(str(workspace.folder / file)):
                found[path, name].update(tests)
        return found

    paths = {path for path in map(locate, every("paths")) if path is not None}
    paths |= {layout.root + source for source in SCHEMA_COPIES.values()} if layout else set()
    if programs := every("programs"):
        log.debug("The tests started %s, so this Run will not be reused", sorted(programs))
    inputs = every("outside") - {f"${name}" for name in FIXED_VARIABLES} | NATIVE_VARIABLES
    usage = Usage(
        paths=tuple(sorted(path for path in paths if "__pycache__" not in path)),
        listed=tuple(sorted({path for path in map(locate, every("listed")) if path is not None})),
        is_complete=bool(touched) and not programs,
        outside=None if programs else states_of(sorted(inputs), workspace.host.environ, started_ns),
    )
    return with_users(usage, users("functions"), users("inspected"))
