"""Which tests ran each function, packed as one bit a test."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Annotated

from msgspec import Meta, field

from bot.core.record import Record

IMPORTING = ""  # stands for all that runs before the first test
SMOKE = "<smoke>"  # the file of each flow's smoke test

Bits = Annotated[str, Meta(pattern=r"^[0-9a-f]+\Z")]


class Callers(Record, frozen=True):
    tests: tuple[str, ...] = ()
    # By "path::name", or "path::" for an import. Bit n of the hexadecimal number is test n.
    functions: dict[str, Bits] = field(default_factory=dict)

    def of(self, function: str) -> frozenset[str]:
        bits = reversed(f"{int(self.functions.get(function, '0'), 16):b}")
        return frozenset(test for test, bit in zip(self.tests, bits, strict=False) if bit == "1")

    def without(self, functions: Collection[str]) -> "Callers":
        return Callers(self.tests, {f: b for f, b in self.functions.items() if f not in functions})


def callers_from(tests_by_function: Mapping[str, Iterable[str]]) -> Callers:
    groups = {function: frozenset(tests) for function, tests in tests_by_function.items()}
    tests = tuple(sorted(frozenset().union(*set(groups.values()))))

    @cache
    def packed(group: frozenset[str]) -> str:
        return f"{int('0' + ''.join('01'[test in group] for test in reversed(tests)), 2):x}"

    return Callers(tests, {function: packed(groups[function]) for function in sorted(groups)})


def merged_callers(records: Iterable[Callers]) -> Callers:
    merged: dict[str, frozenset[str]] = defaultdict(frozenset)
    for record in records:
        # Most functions are run by the same few sets of tests.
        groups = {bits: name for name, bits in record.functions.items()}
        unpacked = {bits: record.of(name) for bits, name in groups.items()}
        for function, bits in record.functions.items():
            merged[function] |= unpacked[bits]
    return callers_from(merged)
