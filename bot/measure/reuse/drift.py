"""Checks a fresh Run against what would have been reused for it."""

from msgspec.structs import replace

from bot.core.compare.comparison import compare
from bot.core.report import Finding
from bot.core.run import Run
from bot.core.settings import Settings
from bot.diff.git import Commit
from bot.measure.reuse.cache import setup_of
from bot.measure.reuse.impact import plan_reuse
from bot.measure.reuse.stored_runs import doubtful_units, is_among

MOST_INHERITED = 20  # a baseline that has come down through this many commits is measured afresh


def drift(
    baseline: Run, fresh: Run, earlier: Commit, commit: Commit, settings: Settings
) -> list[Finding]:
    is_alike = setup_of(baseline) == setup_of(replace(fresh, shard=None))
    if not (reuse := is_alike and plan_reuse(baseline, earlier, commit)):
        return []
    stale = reuse.stale | doubtful_units(baseline) | doubtful_units(fresh)
    tests = {case.test for case in fresh.cases if not is_among(case, stale)}
    kept, measured = (
        replace(fresh, cases=tuple(case for case in run.cases if case.test in tests))
        for run in (baseline, fresh)
    )
    return [f for f in compare(kept, measured, settings).report.findings if f.severity != "clean"]
