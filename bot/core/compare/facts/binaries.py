"""The size of native libraries and executables. They belong to a Run, and to no case."""

from collections.abc import Iterator
from functools import partial

from bot.core.binary import STRINGS, Binary
from bot.core.compare.declarations import Alike, FindingKind, Heading
from bot.core.compare.figures import byte_change, changes, in_full, is_past, total
from bot.core.patterns import path_matches
from bot.core.pte import Pte
from bot.core.report import Finding
from bot.core.run import Case, Gap, Run
from bot.core.settings import Thresholds
from bot.core.words import named, signed_size, size

MOST_SYMBOLS, MOST_SHOWN = 100, 3
STRIPPED = "stripped"
PADDING_BYTES = 64


def _describe(alike: Alike) -> str:
    finding = alike.findings[0]
    before, after = finding.base_bytes or 0, finding.head_bytes or 0
    if not (before and after):
        return f"{'new' if after else 'gone'}, {size(after or before)}"
    # What moved with the whole comes first.
    moved = sorted((finding.ops or finding.parts).items(), key=lambda e: -e[1] * (after - before))
    main = [(name, n) for name, n in moved[:MOST_SHOWN] if 20 * abs(n) >= abs(moved[0][1])]
    where = ", ".join(f"{named(name)} {signed_size(n)}" for name, n in main)
    words = f"{size(before)} → {size(after)}, {byte_change(before, after)}, in {where}"
    return f"{words}. It is stripped, so no symbol is named" if finding.detail else words


_kind = partial(FindingKind, describe=_describe, subjects=lambda f, _: [f.case.removesuffix("#0")])
BINARY_GREW = _kind(
    "binary_grew", "{subject} grew", "regressed", "size-regression", 215,
    Heading("Binary Size Regression", "in loaded bytes", "BINARY SIZE"),
    Heading("Larger Binary|Larger Binaries", "new, or under the thresholds", "BINARY GROWTH"),
)  # fmt: skip
BINARY_SHRANK = _kind(
    "binary_shrank", "{subject} shrank", label="improved", rank=611,
    as_change=Heading("Smaller Binary|Smaller Binaries"),
)  # fmt: skip


def as_case(name: str, binary: Binary) -> Case:
    """So that patterns, budgets and findings can name it as they name a file."""
    return Case(name, 0, "", "lowered", pte=Pte(binary.size))


def binary_findings(base: Run, head: Run, limits: Thresholds) -> Iterator[Finding]:
    # A Run from before binaries were sized has none, which is no growth from nothing.
    names = base.binaries.keys() | head.binaries.keys() if base.binaries and head.binaries else ()
    for name in sorted(names):
        old, new = (run.binaries.get(name, Binary(0, "", {})) for run in (base, head))
        if _is_same_size(old, new) or not (new.size or is_executorchs(name)):
            continue  # one that a team names and that is gone is a gap
        has_symbols = old.symbols is not None and new.symbols is not None
        moved = total([changes(old.symbols or {}, new.symbols or {})]) if has_symbols else {}
        yield (BINARY_GREW if new.size > old.size else BINARY_SHRANK).of(
            as_case(name, new),
            excused=not (
                old.size and is_past(old.size, new.size, limits.size_bytes, limits.size_percent)
            ),
            detail="" if has_symbols else STRIPPED,
            base_bytes=old.size,
            head_bytes=new.size,
            parts=changes(old.sections, new.sections),
            ops=dict(list(moved.items())[:MOST_SYMBOLS]),
        )


def _is_same_size(old: Binary, new: Binary) -> bool:
    """A longer build path shifts the padding after the strings that hold it."""
    is_in_strings = all(map(STRINGS.search, changes(old.sections, new.sections)))
    return old.size == new.size or (is_in_strings and abs(new.size - old.size) < PADDING_BYTES)


def is_executorchs(name: str) -> bool:
    return name.startswith("executorch/")


def missing_binaries(base: Run, head: Run, patterns: tuple[str, ...]) -> Iterator[Gap]:
    if gone := [n for n in base.binaries if n not in head.binaries and not is_executorchs(n)]:
        yield Gap("file_missing", f"The head lacks {in_full(sorted(gone))}, which the base has.")
        return
    unmet = [each for each in patterns if not any(path_matches(n, each) for n in head.binaries)]
    if unmet and head.origin == "suite":
        words = f"Neither `export` nor `build` wrote a native file that matches {in_full(unmet)}."
        yield Gap("file_missing", words)
