"""Carries a case's past over to its new name."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import pairwise

from bot.core.compare.matching.cases import renamed_files
from bot.core.ids import EXPORT_FLOW, TestId
from bot.history.entries import BINARIES, CaseKey, Reading

# A reading holds from its place until the next one's.
Readings = list[tuple[int, Reading | None]]
ReadingsByName = dict[str, Reading]


def follow_renames(cases: dict[CaseKey, Readings], troubled: Collection[int]) -> None:
    """Skips incomplete runs, where a case that seems gone may only have lost its result."""
    gone: dict[tuple[int, str], ReadingsByName] = defaultdict(dict)
    new: dict[tuple[int, str], ReadingsByName] = defaultdict(dict)
    for (flow, name), readings in cases.items():
        for (_, before), (place, after) in pairwise([(0, None), *readings]):
            if before and not after:
                gone[place, flow][name] = before
            elif after and not before:
                new[place, flow][name] = after
    for place, flow in sorted(gone.keys() & new.keys()):
        if place in troubled or flow == BINARIES:
            continue
        for old, name in _renames(flow, gone[place, flow], new[place, flow]):
            if cases[flow, name][0][0] < place:  # it has a past of its own
                continue
            readings = cases.pop((flow, old))
            cases[flow, name][:0] = [each for each in readings if each[0] < place]
            if later := [each for each in readings if each[0] > place]:
                cases[flow, old] = later


def _renames(flow: str, gone: ReadingsByName, new: ReadingsByName) -> Iterator[tuple[str, str]]:
    if flow != EXPORT_FLOW:
        yield from _sole_pairs(gone, new, lambda name, r: (TestId.parse(name).name, r.model))
        yield from _sole_pairs(gone, new, lambda name, r: r.model)
        return
    # The record has no digest of a file, so its size stands for its content.
    yield from _sole_pairs(gone, new, lambda name, r: r.size)
    files = (
        {name.removesuffix("#0"): "" for name, r in side.items() if r.size} for side in (gone, new)
    )
    yield from ((f"{old}#0", f"{name}#0") for old, name in renamed_files(*files).items())


def _sole_pairs(
    gone: ReadingsByName, new: ReadingsByName, key_of: Callable[[str, Reading], object]
) -> Iterator[tuple[str, str]]:
    """Removes and yields each old and new name that share a key which no other has."""
    by_key: dict[object, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, readings in enumerate((gone, new)):
        for name, reading in readings.items():
            by_key[key_of(name, reading)][side].append(name)
    for key, (olds, names) in by_key.items():
        if key and len(olds) == len(names) == 1:
            del gone[olds[0]], new[names[0]]
            yield olds[0], names[0]
