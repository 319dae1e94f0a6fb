"""A badge for the latest commit of the trunk. It holds only figures, and no text of a Run."""

from bot.core.attempts import SERIALIZED
from bot.core.ids import EXPORT_FLOW
from bot.core.words import size
from bot.history.entries import BINARIES, Snapshot
from bot.history.timeline import Timeline
from bot.report.templates import render

BADGE_FILE = "badge.svg"
LABEL = "Dr. PTE"
RED, AMBER, GREEN = "#b8202e", "#855a00", "#16702f"
LETTER_WIDTH, MARGIN = 6.4, 6


def render_badge(timeline: Timeline, *, is_behind: bool) -> str:
    """`is_behind` says that a commit after the last entry has no result."""
    snapshot = timeline.latest()
    readings, conditions = snapshot.readings, snapshot.conditions
    cases = [each for (flow, _), each in readings.items() if flow != BINARIES]
    failing = sum(each.outcome == "failed" for each in cases)
    words = [f"{failing:,} failing"] if failing else []
    if lost := _newly_skipped(snapshot, timeline):
        words.append(f"{lost:,} no longer exporting")
    if is_behind:
        words.append("latest commit not measured")
    elif conditions.trouble:
        words.append("incomplete")
    else:
        words = words or ["no failures"]
        if skipped := sum(each.outcome == "skipped" for each in cases) - lost:
            words.append(f"{skipped:,} skipped")
        delegated = sum(each.delegated or 0 for each in cases)
        if ops := delegated + sum(max(0, (each.portable or 0) - each.at_edge) for each in cases):
            words.append(f"{100 * delegated // ops}% delegated")
        if shipped := sum(r.size or 0 for (flow, _), r in readings.items() if flow == EXPORT_FLOW):
            words.append(size(shipped))
    message = " · ".join(words)
    return render(
        "history/badge.svg.j2",
        label=LABEL,
        message=message,
        color=RED if failing or lost else AMBER if conditions.trouble or is_behind else GREEN,
        widths=[round(LETTER_WIDTH * len(text)) for text in (LABEL, message)],
        margin=MARGIN,
    )


def _newly_skipped(snapshot: Snapshot, past: Timeline) -> int:
    """A model that does not export is skipped. That is a fault if it once did."""
    return sum(
        any(each and each.outcome in SERIALIZED for _, each in past.cases.get(name, ()))
        for name, reading in snapshot.readings.items()
        if reading.outcome == "skipped"
    )
