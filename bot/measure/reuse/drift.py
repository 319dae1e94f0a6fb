"""Checks a fresh Run against what would have been reused for it."""

from msgspec.structs import replace

from bot.core.by_flow import setup_of
from bot.core.compare.comparison import compare
from bot.core.report import Finding
from bot.core.run import Run
from bot.core.settings import Settings
from bot.diff.change import Change
from bot.measure.reuse.rules import doubtful_tests, plan_reuse

MOST_INHERITED = 20  # a baseline that has come down through this many commits is measured afresh


def drift(baseline: Run, fresh: Run, change: Change, settings: Settings) -> list[Finding]:
    is_alike = setup_of(baseline) == setup_of(replace(fresh, shard=None))
    if not (reuse := is_alike and plan_reuse(baseline, change)):
        return []
    stale = reuse.tests | doubtful_tests(baseline) | doubtful_tests(fresh)
    tests = {case.test for case in fresh.cases if case.flow in baseline.flows} - stale
    kept, measured = (
        replace(fresh, cases=tuple(case for case in run.cases if case.test in tests))
        for run in (baseline, fresh)
    )
    return [f for f in compare(kept, measured, settings).report.findings if f.severity != "clean"]
