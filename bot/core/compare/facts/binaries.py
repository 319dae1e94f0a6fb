"""The size of native libraries and executables. They belong to a Run, and to no case."""

from collections.abc import Iterator
from functools import partial

from bot.core.binary import STRINGS, Binary
from bot.core.compare.declarations import Alike, FindingKind, Heading
from bot.core.compare.figures import byte_change, changes, is_past, total
from bot.core.compare.matching.native_files import parents_of
from bot.core.patterns import path_matches
from bot.core.pte import Pte
from bot.core.report import Finding
from bot.core.run import Case, Gap, Run
from bot.core.settings import Thresholds
from bot.core.words import in_full, named, signed_size, size

MOST_SYMBOLS, MOST_SHOWN = 100, 3
REMARKS = {
    "stripped": "It is stripped, so no symbol is named",
    "stored": "These sizes leave out `.bss`, which shrank",
}
PADDING_BYTES = 64
DEBUGGING = "(symbols and debug information)"


def _describe(alike: Alike) -> str:
    finding = alike.findings[0]
    before, after = finding.base_bytes or 0, finding.head_bytes or 0
    if not after:
        return f"gone, {size(before)}"
    moved = sorted((finding.ops or finding.parts).items(), key=lambda each: -abs(each[1]))
    main = [(name, n) for name, n in moved[:MOST_SHOWN] if 20 * abs(n) >= abs(moved[0][1])]
    main.sort(
        key=lambda each: each[1] * (after - before) < 0
    )  # Those that moved as the file did lead.
    where = ", ".join(f"{named(name)} {signed_size(n)}" for name, n in main)
    whole = f"{size(before)} → {size(after)}, {byte_change(before, after)}"
    words = f"{whole if before else f'new, {size(after)}'}, in {where}"
    return ". ".join([words, *(REMARKS[each] for each in finding.detail.split())])


_kind = partial(FindingKind, describe=_describe, subjects=lambda f, _: [f.case.removesuffix("#0")])
_PAST = Heading(
    "Binary Size Regression", "in bytes that ship", "BINARY SIZE", label="size-regression"
)
_LARGER = Heading("Larger Binary|Larger Binaries", "under the thresholds", "BINARY GROWTH")
_SMALLER = Heading("Smaller Binary|Smaller Binaries", label="improved")
#: A native file is new or larger, which regresses past the size thresholds.
BINARY_GREW = _kind("binary_grew", "{subject} grew", 215, _PAST, _LARGER)
#: A native file is smaller.
BINARY_SHRANK = _kind("binary_shrank", "{subject} shrank", 611, as_change=_SMALLER)


def as_case(name: str, size: int = 0) -> Case:
    """Wraps a binary, so that patterns, budgets and findings can name it as they name a PTE."""
    return Case(name, 0, "", "lowered", pte=Pte(size))


def binary_findings(base: Run, head: Run, limits: Thresholds) -> Iterator[Finding]:
    for name in sorted(base.binaries.keys() | head.binaries.keys()):
        old, new = (run.binaries.get(name, Binary(0, "", {})) for run in (base, head))
        in_wheel = head.binaries.get(name, old).in_wheel
        if not (_has_looked(base, head, in_wheel) and (name in head.binaries or in_wheel)):
            continue  # A team's file that is gone is a gap, which `missing_binaries` reports.
        # Less memory for zeros does not excuse more bytes to ship.
        is_stored = new.stored - old.stored > max(0, new.size - old.size)
        before, after = (old.stored, new.stored) if is_stored else (old.size, new.size)
        parts = changes(old.sections, new.sections)
        # A library is usually stripped later on, but one in a package ships as it is.
        is_packed = not head.binaries.keys().isdisjoint(parents_of(name))
        if is_packed and old.size and old.symbols is None and new.symbols:
            before, after, is_stored = old.file_size, new.file_size, False
            parts[DEBUGGING] = (after - new.stored) - (before - old.stored)
        # A longer build path shifts the padding after the strings that hold it.
        if abs(after - before) < (PADDING_BYTES if all(map(STRINGS.search, parts)) else 1):
            continue
        has_symbols = new.symbols is not None and (old.symbols is not None or not old.size)
        is_stripped = not (has_symbols or DEBUGGING in parts)
        moved = total([changes(old.symbols or {}, new.symbols or {})]) if has_symbols else {}
        yield (BINARY_GREW if after > before else BINARY_SHRANK).of(
            as_case(name),
            excused=not is_past(before, after, limits.size_bytes, limits.size_percent),
            detail=" ".join(["stored"] * is_stored + ["stripped"] * is_stripped),
            base_bytes=before,
            head_bytes=after,
            parts=parts,
            ops=dict(list(moved.items())[:MOST_SYMBOLS]),
        )


def _has_looked(base: Run, head: Run, in_wheel: bool) -> bool:
    """Whether both sides looked for such a file. If one did not, the file is not new or gone."""
    if in_wheel:
        return all(any(each.in_wheel for each in run.binaries.values()) for run in (base, head))
    return base.probe == head.probe or bool(base.binaries and head.binaries)


def missing_binaries(base: Run, head: Run, patterns: tuple[str, ...]) -> Iterator[Gap]:
    if gone := [n for n, old in base.binaries.items() if not (n in head.binaries or old.in_wheel)]:
        yield Gap("file_missing", f"The head lacks {in_full(sorted(gone))}, which the base has.")
        return
    written = [*head.binaries, *(name for name, each in head.unread.items() if each.fault)]
    unmet = [each for each in patterns if not any(path_matches(name, each) for name in written)]
    if unmet and head.origin == "suite":
        words = f"Neither `export` nor `build` wrote a native file that matches {in_full(unmet)}."
        yield Gap("file_missing", words)
