"""Adds what the trunk's record knows to a comparison. It adds words, and changes no severity."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from bot.core.compare.figures import byte_change
from bot.core.errors import InputError
from bot.core.report import Comparison, Finding
from bot.core.run import Case
from bot.core.settings import Thresholds
from bot.core.words import case_name, counted, size
from bot.history.commits import Logged
from bot.history.entries import BINARIES, reading_of
from bot.history.ledger import Ledger
from bot.history.timeline import Timeline, timeline_of
from bot.history.trends import has_grown, quiet_stretches

RECENT_DAYS = 30
MOST_CREEP_NOTES = 3
GROWTH = ("size_grew", "binary_grew")


def recalled(
    comparison: Comparison,
    limits: Thresholds,
    record: Callable[[], Ledger],
    trunk: Callable[[str], list[Logged]],
    warn: Callable[[str], None],
) -> Comparison:
    """Reads the record only if it can add words. A comparison is right without it."""
    kinds = {finding.kind for finding in comparison.report.findings}
    has_use = comparison.base.commit and kinds & {"broken_trunk", "flaky", *GROWTH}
    try:
        if has_use and (ledger := record()).tip:
            timeline = timeline_of(ledger, trunk(comparison.base.commit))
            return with_history(comparison, timeline, limits)
    except InputError as error:
        warn(f"The comment leaves out the trunk's history. {error}")
    return comparison


def with_history(comparison: Comparison, timeline: Timeline, limits: Thresholds) -> Comparison:
    """`timeline` is of the line of commits that ends at the base."""
    if not timeline.recorded:
        return comparison
    past = _Past(timeline, limits, _first_recent_place(timeline))
    told: dict[int, Finding] = {}
    for pair in comparison.pairs:
        for finding in pair.findings:
            if pair.base and (words := past.words_for(finding, pair.base)):
                told[id(finding)] = replace(finding, history=words)
    notes = (*past.creep_notes(comparison), *comparison.report.notes)
    return comparison.revised(lambda each: told.get(id(each), each), notes=notes)


def _first_recent_place(timeline: Timeline) -> int:
    start = timeline.line[-1].time - RECENT_DAYS * 86400
    older = (at for at, each in enumerate(timeline.recorded) if each.commit.time < start)
    return max(older, default=-1) + 1


@dataclass(frozen=True)
class _Past:
    timeline: Timeline
    limits: Thresholds
    recent: int  # the first place within RECENT_DAYS of the base

    def words_for(self, finding: Finding, base: Case) -> str:
        if finding.kind == "broken_trunk":
            return self._broken_since(base)
        return self._flake_rate(base) if finding.kind == "flaky" else ""

    def _broken_since(self, case: Case) -> str:
        recorded, failure = self.timeline.recorded, reading_of(case).failure
        first, sound = None, None
        for places, reading in self.timeline.stretches((case.flow, case.id)):
            if reading and reading.failure == failure:
                first = places.start
            elif reading.outcome != "unmeasured" if reading else places[-1] in self.timeline.whole:
                sound = places[-1]
                break
        if first is None:
            return ""
        commit = recorded[first].commit.words
        if sound is None:
            return f"since {commit} or earlier"
        if recorded[sound].conditions.environment != recorded[first].conditions.environment:
            commit += ", when the environment changed too"
        count = self.timeline.commits_between(sound, first)
        among = f"one of the {count:,} commits up to " if count > 1 else ""
        return f"since {among}{commit}"

    def _flake_rate(self, case: Case) -> str:
        flaked = total = 0
        for places, reading in self.timeline.stretches((case.flow, case.id)):
            if reading and reading.outcome not in ("unmeasured", "disabled"):
                count = len(range(max(places.start, self.recent), places.stop))
                flaked, total = flaked + count * reading.flaked, total + count
        if not total:
            return ""
        return f"flaked on {flaked:,} of {counted(total, 'trunk commit')} in {RECENT_DAYS} days"

    def creep_notes(self, comparison: Comparison) -> Iterator[str]:
        bases = {id(f): pair.base for pair in comparison.pairs for f in pair.findings}
        grown = (each for each in comparison.report.findings if each.kind in GROWTH)
        found = [creep for each in grown if (creep := self._creep(each, bases.get(id(each))))]
        for _, words in sorted(found, reverse=True)[:MOST_CREEP_NOTES]:
            yield words
        if rest := len(found[MOST_CREEP_NOTES:]):
            yield f"Likewise {counted(rest, 'other case')}. `drpte history` shows the steps."

    def _creep(self, finding: Finding, base: Case | None) -> tuple[float, str] | None:
        """Returns the note with the ratio of new size to old, by which the notes are ranked."""
        key = (base.flow, base.id) if base else (BINARIES, finding.case)
        sizes = quiet_stretches(self.timeline.cases.get(key, []), self.limits, self.recent - 1)[-1]
        before, after = finding.base_bytes or 0, finding.head_bytes or 0
        # A record that disagrees with the base is of another set-up, or is out of date.
        if finding.model_changed or not sizes or sizes[-1] != before or sizes[0] >= before:
            return None
        # If the PR passes the thresholds by itself, the trunk must have passed them without it.
        reached = before if finding.severity == "regressed" else after
        if not has_grown(sizes[0], reached, self.limits):
            return None
        return after / max(1, sizes[0]), (
            f"{case_name(finding.case)} has crept past the thresholds in {RECENT_DAYS} days: "
            f"{size(sizes[0])} → {size(after)}, {byte_change(sizes[0], after)}, over "
            f"{counted(len(sizes) - 1, 'step')} on the trunk and this PR."
        )
