"""Names each file that was not read, and keeps it out of every figure on both sides."""

from itertools import accumulate

from msgspec.structs import replace

from bot.core.compare.figures import is_past
from bot.core.compare.matching.absences import is_file
from bot.core.run import Gap, Run, Selection
from bot.core.settings import Thresholds
from bot.core.words import MOST_NAMES, named, quote, size


def with_unread_named(base: Run, head: Run, limits: Thresholds) -> tuple[Run, Run, list[Gap]]:
    """A file of a kind that drpte does not read is a gap only if it grew past the thresholds."""
    names = sorted(base.unread.keys() | head.unread.keys())
    gaps, others = [], []
    for name in names:
        before, after = _file_size(base, name), _file_size(head, name)
        sizes = ["absent" if each is None else size(each) for each in (before, after)]
        words = f"{named(name)} ({' → '.join(dict.fromkeys(sizes))})"
        if fault := _fault(head, "head", base, name) or _fault(base, "base", head, name):
            gaps.append(Gap("size_missing", f"{words} was not read on the {fault}"))
        elif is_past(before or 0, after or 0, limits.size_bytes, limits.size_percent):
            gaps.append(Gap("size_missing", f"{words} grew, and drpte reads no such file."))
        else:
            others.append(words)
    rest = f" and {len(others) - MOST_NAMES:,} more" * (len(others) > MOST_NAMES)
    notes = [f"Not read: {', '.join(others[:MOST_NAMES])}{rest}."] if others else []
    head = replace(head, notes=(*head.notes, *notes))
    return _without(base, set(names)), _without(head, set(names)), gaps


def _fault(run: Run, side: str, other: Run, name: str) -> str:
    if not (unread := run.unread.get(name)):
        return ""
    if unread.fault:
        return f"{side}: {quote(unread.fault, 300)}"
    is_read_there = name not in other.unread and _file_size(other, name) is not None
    return f"{side}, where it is another kind of file." if is_read_there else ""


def _file_size(run: Run, name: str) -> int | None:
    if name in run.unread:
        return run.unread[name].size
    if name in run.binaries:
        return run.binaries[name].file_size
    programs = (case.pte for case in run.cases if case.test == name and case.pte)
    return next((pte.size - sum((pte.data_files or {}).values()) for pte in programs), None)


def _without(run: Run, names: set[str]) -> Run:
    """A package takes its libraries with it."""

    def is_read(name: str) -> bool:
        return names.isdisjoint(accumulate(name.split("/"), "{}/{}".format))

    cases = tuple(case for case in run.cases if not is_file(case, run) or is_read(case.test))
    if run.origin == "files" and not cases:
        run = replace(run, flows={}, selection=Selection())
    binaries = {name: each for name, each in run.binaries.items() if is_read(name)}
    return replace(run, cases=cases, binaries=binaries)
