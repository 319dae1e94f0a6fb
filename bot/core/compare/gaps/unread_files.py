"""Names each file that was not read, and keeps it out of every figure on both sides."""

from msgspec.structs import replace

from bot.core.compare.matching.native_files import parents_of
from bot.core.run import Gap, Run, Selection
from bot.core.words import named, quote, size

MOST_NAMED = 4


def with_unread_named(base: Run, head: Run) -> tuple[Run, Run, list[Gap]]:
    """Unread code or an unread model is a gap if it differs. One note names all other files."""
    names = sorted(base.unread.keys() | head.unread.keys())
    gaps, others = [], []
    for name in names:
        before, after = _file_size(base, name), _file_size(head, name)
        old, new = (run.unread[name].digest if name in run.unread else "" for run in (base, head))
        is_same = bool(old) and old == new
        words = f"{named(name)} ({_sizes(before, after, is_same)})"
        fault = _fault(head, "head", base, name) or _fault(base, "base", head, name)
        if fault and not is_same:
            gaps.append(Gap("size_missing", f"{words} was not read on the {fault}"))
        else:
            others.append((is_same, before or 0, after or 0, words))
    if others:
        others.sort(key=lambda each: (each[0], -abs(each[2] - each[1]), -each[2]))
        note = ", ".join(words for *_, words in others[:MOST_NAMED])
        if rest := others[MOST_NAMED:]:
            same, befores, afters, _ = zip(*rest, strict=True)
            note += f" and {len(rest):,} more ({_sizes(sum(befores), sum(afters), all(same))})"
        head = replace(head, notes=(*head.notes, f"Not read: {note}."))
    return _without(base, set(names)), _without(head, set(names)), gaps


def _sizes(before: int | None, after: int | None, is_same: bool) -> str:
    old, new = ("absent" if each is None else size(each) for each in (before, after))
    return new if is_same else f"{old} → {new}"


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
    """Drops the named files, and the libraries inside any of them that is an app package."""

    def is_read(name: str) -> bool:
        return names.isdisjoint((name, *parents_of(name)))

    cases = tuple(case for case in run.cases if not case.is_file or is_read(case.test))
    if run.origin == "files" and not cases:
        run = replace(run, flows={}, selection=Selection())
    binaries = {name: each for name, each in run.binaries.items() if is_read(name)}
    return replace(run, cases=cases, binaries=binaries)
