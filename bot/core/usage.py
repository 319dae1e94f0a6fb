"""The record of what a Run used: which tests ran each statement, and what else they read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from itertools import compress, starmap, zip_longest
from operator import or_
from typing import Annotated, NamedTuple

from msgspec import Meta
from msgspec.structs import replace

from bot.core.record import Count, Record

# These stand in for tests.
IMPORTING = ""  # all that runs before the first test
COMMANDS = "<commands>"  # `build` and `export`
SMOKE = "<smoke>"  # the file of each flow's smoke test
# These stand in for blocks.
TOP_LEVEL = ""  # what lies outside any function
WHOLE_FILE = "*"  # the file was used in a way that does not show which of its blocks ran

Block = tuple[str, str]  # a path in the repository, and the name of a block in that file
# For each statement of a block, a number whose bit n stands for test n.
Users = Mapping[Block, Sequence[int]]
Bits = Annotated[str, Meta(pattern=r"^[0-9a-f]+\Z")]
# By path and block, each statement's place in `Usage.groups`.
Places = dict[str, dict[str, tuple[Count, ...]]]


class CodeStretch(NamedTuple):
    """The statements of a block that an edit replaces, by their numbers. The default is all."""

    start: int = 0
    stop: int | None = None
    new_size: int = 0  # how many take their place


Stretches = Mapping[Block, Sequence[CodeStretch]]  # each block's are apart, and in order
NO_STRETCHES: Stretches = {}


class Usage(Record, frozen=True):
    tests: tuple[str, ...] = ()
    # Most statements are run by the same few sets of tests, so each set is stored once.
    groups: tuple[Bits, ...] = ("0",)
    ran: Places = {}
    inspected: Places = {}  # code that was read and not run, as when dynamo traces it
    paths: tuple[str, ...] = ()  # of the commit, which were opened, imported or looked for
    listed: tuple[str, ...] = ()  # folders of the commit
    # False if more of the commit may have been read, as by another program.
    is_complete: bool = False
    # A digest of each variable and each file outside the commit. None: not all were seen.
    outside: dict[str, str] | None = None

    def __post_init__(self) -> None:
        files = (*self.ran.values(), *self.inspected.values())
        last = max(
            (max(places, default=0) for file in files for places in file.values()), default=0
        )
        if last >= len(self.groups):
            raise ValueError("the record of what ran names a group of tests that it lacks")

    def users(self, *blocks: Block) -> frozenset[str]:
        """The tests that ran or inspected one of the blocks."""
        return self.users_in({block: [CodeStretch()] for block in blocks})

    def users_in(self, stretches: Stretches) -> frozenset[str]:
        """A test that inspected a block may have used any of its statements."""
        places: set[int] = set()
        for (path, name), parts in stretches.items():
            ran = self.ran.get(path, {}).get(name, ())
            places.update(*(ran[each.start : each.stop] for each in parts))
            places.update(self.inspected.get(path, {}).get(name, ()))
        bits = reduce(or_, (int(self.groups[place], 16) for place in places), 0)
        return frozenset(compress(self.tests, _flags(bits)))

    def users_of_statement(self, path: str, name: str, number: int) -> frozenset[str]:
        places = self.ran.get(path, {}).get(name, ())[number:]
        return frozenset(compress(self.tests, _flags(int(self.groups[(*places, 0)[0]], 16))))

    def has_run(self, path: str, name: str, number: int = 0) -> bool:
        """A table or a schema that was read counts like a module that was imported."""
        ran = self.ran.get(path, {})
        if WHOLE_FILE in ran or (path.endswith((".yaml", ".fbs")) and path in self.paths):
            return True
        if (name, number) == (TOP_LEVEL, 0):
            return bool(ran)
        return any(ran.get(name, ())[number : number + 1])

    @property
    def used_by_commands(self) -> set[str]:
        """The files that `build` or `export` compiled or imported."""
        return {path for path in self.ran if COMMANDS in self.users((path, WHOLE_FILE))}

    def after(self, edits: Stretches, rerun: Collection[str]) -> "Usage":
        """The record as the edited code numbers it, with no test yet in what is new."""
        ran, inspected = map(dict, _users(self, self.tests))
        kept = self._bits_without(rerun)
        for block, stretches in edits.items():
            users = list(ran.get(block, ()))
            for each in reversed(stretches):
                users[each.start : each.stop] = [0] * each.new_size
            # A test that runs again must show for itself that it still calls the function.
            ran[block] = [*(bits & kept for bits in users[:1]), *users[1:]]
            inspected.pop(block, None)
        return with_users(self, ran, inspected)

    def _bits_without(self, tests: Collection[str]) -> int:
        return sum(1 << number for number, test in enumerate(self.tests) if test not in tests)

    def without_tests(self, tests: Collection[str]) -> "Usage":
        kept = self._bits_without(tests)
        masked = replace(self, groups=tuple(f"{int(each, 16) & kept:x}" for each in self.groups))
        return with_users(self, *_users(masked, self.tests))


def with_users(usage: Usage, ran: Users, inspected: Users) -> Usage:
    """The bits of `ran` and `inspected` stand for the tests of `usage`."""
    groups = {0: 0}

    def table(users: Users) -> Places:
        found: Places = {}
        for path, name in sorted(block for block in users if any(users[block])):
            places = (groups.setdefault(bits, len(groups)) for bits in users[path, name])
            found.setdefault(path, {})[name] = tuple(places)
        return found

    tables = {"ran": table(ran), "inspected": table(inspected)}
    return replace(usage, groups=tuple(f"{bits:x}" for bits in groups), **tables)


def with_commands(usage: Usage, paths: Iterable[str]) -> Usage:
    """Adds the files that `build` or `export` used."""
    ran = {(path, WHOLE_FILE): [1] for path in paths}
    commands = with_users(replace(usage, tests=(COMMANDS,)), ran, {})
    return merged_usage([usage, commands]) if ran else usage


def union(first: Sequence[int], second: Sequence[int]) -> list[int]:
    return list(starmap(or_, zip_longest(first, second, fillvalue=0)))


def merged_usage(usages: Sequence[Usage]) -> Usage:
    tests = tuple(sorted({test for usage in usages for test in usage.tests}))
    ran: dict[Block, Sequence[int]] = {}
    inspected: dict[Block, Sequence[int]] = {}
    for usage in usages:
        for merged, part in zip((ran, inspected), _users(usage, tests), strict=True):
            merged |= {block: union(merged.get(block, ()), users) for block, users in part.items()}
    states = sorted({item for usage in usages for item in (usage.outside or {}).items()})
    # Results that saw two states of one file cannot all stand.
    is_known = all(each.outside is not None for each in usages) and len(dict(states)) == len(states)
    whole = Usage(
        tests,
        paths=tuple(sorted({path for usage in usages for path in usage.paths})),
        listed=tuple(sorted({path for usage in usages for path in usage.listed})),
        is_complete=all(usage.is_complete for usage in usages),
        outside=dict(states) if is_known else None,
    )
    return with_users(whole, ran, inspected)


def _users(usage: Usage, tests: Sequence[str]) -> list[Users]:
    """What ran and what was inspected, with bits that stand for `tests`."""
    groups = [int(each, 16) for each in usage.groups]
    if usage.tests != tests:
        bit_of = {test: 1 << number for number, test in enumerate(tests)}
        bits = [bit_of[test] for test in usage.tests]
        groups = [reduce(or_, compress(bits, _flags(each)), 0) for each in groups]
    return [
        {
            (path, name): [groups[place] for place in places]
            for path, blocks in table.items()
            for name, places in blocks.items()
        }
        for table in (usage.ran, usage.inspected)
    ]


def _flags(bits: int) -> bytes:
    """A byte for each bit, from the lowest."""
    return f"{bits:b}"[::-1].encode().replace(b"0", b"\0")
