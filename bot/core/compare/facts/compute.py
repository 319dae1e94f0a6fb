"""Multiply-accumulates: a measure of work that is the same on every machine."""

import math
from collections.abc import Iterator
from functools import partial

from bot.core.compare.declarations import Alike, Fact, FindingKind, Heading, Match
from bot.core.compare.figures import is_past, largest
from bot.core.pte import Pte
from bot.core.report import Finding
from bot.core.words import percent_change


def _figure(count: float) -> str:
    for unit, scale in (("T", 1e12), ("G", 1e9), ("M", 1e6)):
        if count >= scale:
            return f"{count / scale:,.2f} {unit}"
    return f"{count:,.0f}"


def _describe(alike: Alike) -> str:
    first = alike.findings[0]
    before, after = first.base_value or 0, first.head_value or 0
    notes = ", ".join(filter(None, (percent_change(before, after), first.detail)))
    words = f"{largest(alike)}{_figure(before)} → {_figure(after)} multiply-accumulates"
    return f"{words} ({notes})" if notes else words


_kind = partial(FindingKind, describe=_describe)
_MORE = Heading("Compute Regression", "", "COMPUTE")
#: A model does more multiply-accumulates, which regresses past `compute_percent`.
COMPUTE_GREW = _kind("compute_grew", "More arithmetic in {cases}", 206, _MORE)
#: A model does less arithmetic.
COMPUTE_SHRANK = _kind("compute_shrank", "Less arithmetic in {cases}", 606)


def _compare(match: Match) -> Iterator[Finding]:
    before, after = match.base.macs, match.head.macs
    if before is None or after is None or before == after:
        return
    limit = match.thresholds.compute_percent
    room = {name: _wider_inputs(match.base.pte, match.head.pte, name) for name in after}
    for kind, sign in ((COMPUTE_GREW, 1), (COMPUTE_SHRANK, -1)):
        moved = [name for name in after if sign * (after[name] - before.get(name, after[name])) > 0]
        if not moved:
            continue
        # Attention grows with the square of its input.
        past = [
            name for name in moved if is_past(before[name] * room[name] ** 2, after[name], 0, limit)
        ]
        name = max(past or moved, key=lambda name: abs(after[name] - before[name]))
        yield kind.of(
            match.head,
            excused=not past or match.is_cured,
            detail="at its larger bound" if room[name] > 1 else "",
            base_value=before[name],
            head_value=after[name],
            methods=(name,) if len(after) > 1 else (),
        )


def _wider_inputs(old: Pte | None, new: Pte | None, name: str) -> float:
    """How many times larger a dynamic input may now be. A higher bound slows no existing call."""
    before, after = (((pte and pte.methods) or {}).get(name) for pte in (old, new))
    if not (before and after):
        return 1
    pairs = zip(before.inputs or (), after.inputs or (), strict=False)
    sizes = ([math.prod(s.shape or ()) for s in both] for both in pairs if both[1].is_dynamic)
    return max([1, *(min(now, 2**53) / max(1, min(was, 2**53)) for was, now in sizes)])


COMPUTE = Fact(
    "compute",
    "multiply-accumulates",
    _compare,
    45,
    COMPUTE_GREW.name,
    is_recorded=lambda case: case.macs is not None,
    is_expected=lambda case, other: other.macs is not None,
)
