"""The record of what a Run used: which tests ran each block of code, and what else they read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from bot.core.record import Record

# These stand in for tests.
IMPORTING = ""  # all that runs before the first test
COMMANDS = "<commands>"  # `build` and `export`
SMOKE = "<smoke>"  # the file of each flow's smoke test
# These stand in for blocks.
TOP_LEVEL = ""  # what lies outside any function
WHOLE_FILE = "*"  # the file was used in a way that does not show which of its blocks ran

Block = tuple[str, str]  # a path in the repository, and the name of a block in that file
Users = Mapping[Block, Collection[str]]
Bits = Annotated[str, Meta(pattern=r"^[0-9a-f]+\Z")]  # bit n of this number stands for test n
Bitmaps = dict[str, dict[str, Bits]]  # by path and block


class Usage(Record, frozen=True):
    tests: tuple[str, ...] = ()
    ran: Bitmaps = {}
    inspected: Bitmaps = {}  # code that was read and not run, as when dynamo traces it
    paths: tuple[str, ...] = ()  # of the commit, which were opened, imported or looked for
    listed: tuple[str, ...] = ()  # folders of the commit
    # False if more of the commit may have been read, as by another program.
    is_complete: bool = False
    # A digest of each variable and each file outside the commit. None: not all were seen.
    outside: dict[str, str] | None = None

    def users(self, *blocks: Block) -> frozenset[str]:
        """The tests that ran or inspected one of the blocks."""
        bits = 0
        for path, name in blocks:
            for bitmaps in (self.ran, self.inspected):
                bits |= int(bitmaps.get(path, {}).get(name, "0"), 16)
        return _unpacked(self.tests, bits)

    def has_run(self, path: str, name: str) -> bool:
        """A table or a schema that was read counts like a module that was imported."""
        is_table = path.endswith((".yaml", ".fbs")) and path in self.paths
        ran = self.ran.get(path, ())
        return name in ran or WHOLE_FILE in ran or (name == TOP_LEVEL and bool(ran or is_table))

    @property
    def used_by_commands(self) -> set[str]:
        """The files that `build` or `export` compiled or imported."""
        return {path for path in self.ran if COMMANDS in self.users((path, WHOLE_FILE))}

    def without(self, blocks: Collection[Block]) -> "Usage":
        ran, inspected = (
            {block: users for block, users in _users(self, each) if block not in blocks}
            for each in (self.ran, self.inspected)
        )
        return with_users(self, ran, inspected)


def with_users(usage: Usage, ran: Users, inspected: Users) -> Usage:
    tests = tuple(sorted(set().union(*{*map(frozenset, [*ran.values(), *inspected.values()])})))

    @cache  # most blocks are run by the same few sets of tests
    def packed(users: frozenset[str]) -> str:
        return f"{int(''.join('01'[test in users] for test in reversed(tests)), 2):x}"

    def bitmaps(users: Users) -> Bitmaps:
        found: Bitmaps = {}
        for path, name in sorted(block for block in users if users[block]):
            found.setdefault(path, {})[name] = packed(frozenset(users[path, name]))
        return found

    return replace(usage, tests=tests, ran=bitmaps(ran), inspected=bitmaps(inspected))


def with_commands(usage: Usage, paths: Iterable[str]) -> Usage:
    """Adds the files that `build` or `export` used."""
    ran = {(path, WHOLE_FILE): [COMMANDS] for path in paths}
    return merged_usage([usage, with_users(usage, ran, {})]) if ran else usage


def merged_usage(usages: Sequence[Usage]) -> Usage:
    ran: dict[Block, frozenset[str]] = defaultdict(frozenset)
    inspected: dict[Block, frozenset[str]] = defaultdict(frozenset)
    for usage in usages:
        for merged, bitmaps in ((ran, usage.ran), (inspected, usage.inspected)):
            for block, users in _users(usage, bitmaps):
                merged[block] |= users
    states = sorted({item for usage in usages for item in (usage.outside or {}).items()})
    # Results that saw two states of one file cannot all stand.
    is_known = all(each.outside is not None for each in usages) and len(dict(states)) == len(states)
    whole = Usage(
        paths=tuple(sorted({path for usage in usages for path in usage.paths})),
        listed=tuple(sorted({path for usage in usages for path in usage.listed})),
        is_complete=all(usage.is_complete for usage in usages),
        outside=dict(states) if is_known else None,
    )
    return with_users(whole, ran, inspected)


def _users(usage: Usage, bitmaps: Bitmaps) -> Iterator[tuple[Block, frozenset[str]]]:
    unpacked = cache(lambda bits: _unpacked(usage.tests, int(bits, 16)))
    return (((path, n), unpacked(bits)) for path in bitmaps for n, bits in bitmaps[path].items())


def _unpacked(tests: Sequence[str], bits: int) -> frozenset[str]:
    flags = reversed(f"{bits:b}")
    return frozenset(test for test, flag in zip(tests, flags, strict=False) if flag == "1")
