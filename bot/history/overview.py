"""All that `drpte history` shows, as data and in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timezone

from bot.core.compare.figures import byte_change
from bot.core.ids import TestId
from bot.core.settings import Thresholds
from bot.core.words import case_name, counted, listed, named, signed_size, size
from bot.history.breakages import breakages
from bot.history.timeline import Timeline
from bot.history.trends import (
    ALL_FLOWS,
    METRICS,
    Jump,
    Metric,
    Trend,
    crept,
    trends_of,
    turnover,
)

HISTORY_SCHEMA = 1
STEPS_SHOWN, CREPT_SHOWN, BROKEN_SHOWN = 3, 5, 10
ENDINGS = {"fixed": "fixed by", "removed": "removed by", "changed": "another outcome from"}


@dataclass
class Overview:
    timeline: Timeline
    source: str  # where the record is, in words
    commit_url: str  # a commit's id completes it; empty if the repository has no web address
    limits: Thresholds
    remarks: tuple[str, ...] = ()  # on how it was measured

    def __post_init__(self) -> None:
        self.trends, self.crept = trends_of(self.timeline), crept(self.timeline, self.limits)
        self.broken = breakages(self.timeline)

    @property
    def span(self) -> str:
        recorded = self.timeline.recorded
        ends = [
            f"{named(r.commit.sha[:10])} ({day(r.commit.time)})"
            for r in (recorded[0], recorded[-1])
        ]
        return f"{counted(len(recorded), 'commit')}, from {ends[0]} to {ends[1]}, {self.source}."

    def caveats(self) -> Iterator[str]:
        yield from self.remarks
        timeline = self.timeline
        recorded, last = timeline.recorded, timeline.recorded[-1]
        if count := last.number + 1 - recorded[0].number - len(recorded):
            yield f"No entry for {counted(count, 'commit')} between these. A step can span them."
        if count := timeline.unrecorded:
            yield f"The record ends {counted(count, 'commit')} before the latest."
        if count := len(recorded) - len(timeline.whole):
            commits = counted(count, "commit")
            yield f"Some cases have no result on {commits}, and keep their last figures in a sum."
        if timeline.unreadable:
            count_words = counted(timeline.unreadable, "entry", "entries")
            yield f"{count_words} cannot be read, as a file and its spare are damaged or gone."
        if any(each.conditions.is_unbuilt for each in recorded):
            yield "ExecuTorch's native code was not built, so changes to it do not show."

    def as_data(self) -> dict[str, object]:
        commits = [
            {
                "commit": each.commit.sha,
                "time": each.commit.time,
                "subject": each.commit.subject,
                "number": each.number,
                "environment": each.conditions.environment,
                "trouble": each.conditions.trouble,
            }
            for each in self.timeline.recorded
        ]
        cases = self.timeline.cases.items()
        return {
            "schema": HISTORY_SCHEMA,
            "commits": commits,
            "caveats": list(self.caveats()),
            "broken": self.broken,
            "flows": self.trends,
            "crept": self.crept,
            "turnover": turnover(self.timeline),
            "cases": [{"flow": f, "id": case, "readings": each} for (f, case), each in cases],
        }

    def sentences(self) -> Iterator[tuple[str, str]]:
        """Yields each sentence with its style in a terminal."""
        yield self.span, "bold"
        yield from ((caveat, "yellow") for caveat in self.caveats())
        yield from self._broken()
        flows = [flow for flow in self.trends if flow != ALL_FLOWS]
        for metric in METRICS:
            if not (trend := self.trends.get(ALL_FLOWS, {}).get(metric.name)):
                continue
            yield "", ""
            yield f"{metric.title}: {_course(trend, metric)}", "bold"
            for flow in flows if len(flows) > 1 else ():
                if own := self.trends[flow].get(metric.name):
                    yield f"{named(flow)}: {_course(own, metric)}", ""
            yield from ((self._step(jump, metric), "") for jump in trend.steps[:STEPS_SHOWN])
        yield from self._turnover()
        if self.crept:
            yield "", ""
            count = len({(each.flow, each.case) for each in self.crept})
            yield f"Crept past the thresholds: {counted(count, 'case')}", "bold"
        for each in self.crept[:CREPT_SHOWN]:
            growth = (
                f"{size(each.before)} → {size(each.after)}, {byte_change(each.before, each.after)}"
            )
            yield f"{case_name(each.case)}: {growth}, in {counted(each.steps, 'step')}", ""

    def _turnover(self) -> Iterator[tuple[str, str]]:
        if moved := turnover(self.timeline):
            yield "", ""
            yield f"Came or went, which is no step in a sum: {len(moved):,}", "bold"
        for each in moved[:CREPT_SHOWN]:
            what = f"{case_name(each.case)} {'came' if each.change > 0 else 'went'}"
            suspects = self.timeline.commits_between(each.place - 1, each.place)
            where = self._blamed(each.place, suspects)
            yield f"{signed_size(each.change)} by {where}: {what}", ""

    def _broken(self) -> Iterator[tuple[str, str]]:
        if self.broken:
            yield "", ""
            yield f"Broken: {counted(len(self.broken), 'range')} of commits", "bold"
        for each in self.broken[:BROKEN_SHOWN]:
            names = (TestId.parse(case).short.removesuffix("#0") for _, case in each.cases)
            end = "still broken"
            if each.end is not None:
                end = f"{ENDINGS[each.ending]} {self._blamed(each.end, each.menders)}"
            start = self._blamed(each.first, each.suspects)
            yield f"{listed(names) or 'The run'}: since {start}, {end}. {each.reason}", ""

    def _blamed(self, place: int, suspects: int) -> str:
        recorded = self.timeline.recorded
        here, where = recorded[place], recorded[place].commit.words
        if not suspects:
            return f"{where} or earlier"
        if suspects > 1:
            where = f"one of the {suspects:,} commits up to {where}"
        before = next(each for each in recorded if each.number >= here.number - suspects)
        if before.conditions.environment != here.conditions.environment:
            where += f", or the move to {named(here.conditions.environment)}"
        return where

    def _step(self, jump: Jump, metric: Metric) -> str:
        where = self._blamed(jump.place, jump.commits)
        case = case_name(jump.case)
        if not metric.counts_cases:
            case += f", {_figure(jump.before, metric)} → {_figure(jump.after, metric)}"
        cases = f"{jump.cases:,} cases, such as {case}" if jump.cases > 1 else case
        return f"{_signed(jump.change, metric)} at {where}: {cases}"


def day(time: int) -> str:
    try:
        return f"{datetime.fromtimestamp(time, timezone.utc):%Y-%m-%d}"
    except (ValueError, OverflowError, OSError):  # git takes any number for a date
        return "no date"


def _figure(value: int, metric: Metric) -> str:
    return size(value) if metric.is_bytes else f"{value:,}"


def _signed(change: int, metric: Metric) -> str:
    return signed_size(change) if metric.is_bytes else f"{change:+,}"


def _course(trend: Trend, metric: Metric) -> str:
    first, last = trend.points[0][1], trend.points[-1][1]
    words = _figure(last, metric)
    if first != last:
        change = byte_change(first, last) if metric.is_bytes else _signed(last - first, metric)
        words = f"{_figure(first, metric)} → {words}, {change}"
    is_sum = trend.cases > 1 and not metric.counts_cases
    return f"{words} (sum of {trend.cases:,})" if is_sum else words
