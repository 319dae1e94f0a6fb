"""The resident memory that it takes to load a shipped program and call it."""

from collections.abc import Iterator

from bot.core.compare.declarations import Alike, Fact, FindingKind, Heading, Match
from bot.core.compare.figures import LEAST_LOAD_MS, byte_change, is_past
from bot.core.compare.matching.cases import replays_either_way
from bot.core.report import Finding
from bot.core.run import Case, Peaks
from bot.core.settings import Thresholds
from bot.core.words import size

# Where a file and the heap happen to lie can move the figure this far, in every round alike.
LEAST_BYTES = 2 * 2**20


def _describe(alike: Alike) -> str:
    first = alike.findings[0]
    before, after = first.base_bytes or 0, first.head_bytes or 0
    return f"{size(before)} → {size(after)}, {byte_change(before, after)}; {first.detail}"


_MORE = Heading(
    "Peak Memory Regression",
    "resident, to load and call it",
    "PEAK MEMORY",
    label="size-regression",
)
#: A shipped model takes more resident memory, past the memory thresholds and the noise.
PEAK_MEMORY_GREW = FindingKind(
    "peak_memory_grew", "Peak memory grew in {cases}", 239, _MORE, describe=_describe
)


def may_have_moved(base: Case, head: Case, limits: Thresholds) -> bool:
    """Judges by one measurement of each side, and so asks for only half of what a finding needs."""
    if base.peak_memory is None or head.peak_memory is None:
        return False
    quick, slow = sorted((base.load_ms or 0, head.load_ms or 0))
    has_other_time = is_past(quick, slow, LEAST_LOAD_MS / 2, limits.time_percent / 2)
    return has_other_time or abs(head.peak_memory - base.peak_memory) > LEAST_BYTES / 2


def _moved(base: Case | None, head: Case) -> Peaks | None:
    for peaks in (each.peaks for each in replays_either_way(base, head)) if base else ():
        less, more = sorted((peaks.base, peaks.head)) if peaks else (0, 0)
        if peaks and is_past(less, more, LEAST_BYTES, peaks.noise_percent):
            return peaks
    return None


def peak_memory(base: Case | None, head: Case) -> tuple[int | None, int | None]:
    """Each side's figure. They are one and the same, unless they differ by more than the noise."""
    if peaks := _moved(base, head):
        return peaks.base, peaks.head
    before, after = base.peak_memory if base else None, head.peak_memory
    if base is None or before is None or after is None:
        return before, after
    # Runs that were measured apart have no turns to tell the noise.
    is_same_file = base.pte and head.pte and base.pte.digest == head.pte.digest
    has_turns = any(each.peaks for each in replays_either_way(base, head))
    is_noise = is_same_file or has_turns or abs(after - before) <= LEAST_BYTES
    return (after if is_noise else before), after


def _compare(match: Match) -> Iterator[Finding]:
    limits = match.thresholds
    if peaks := _moved(match.base, match.head):
        percent = max(limits.memory_percent, limits.memory_percent / 2 + peaks.noise_percent)
        if is_past(peaks.base, peaks.head, limits.memory_bytes, percent):
            yield PEAK_MEMORY_GREW.of(
                match.head,
                excused=match.is_cured,
                detail=f"noise {peaks.noise_percent:.0f}%",
                base_bytes=peaks.base,
                head_bytes=peaks.head,
            )


FOOTPRINT = Fact("footprint", "peak memory and load time", _compare, 41, PEAK_MEMORY_GREW.name)
