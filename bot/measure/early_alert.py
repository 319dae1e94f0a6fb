"""Runs the likeliest tests first, so that a regression is told long before the run ends."""

from collections.abc import Callable

from msgspec.structs import replace

from bot.core.compare.comparison import compare
from bot.core.report import Comparison
from bot.core.run import Run
from bot.core.settings import Settings
from bot.measure.reruns import with_reruns
from bot.measure.reuse.likely_tests import MOST_LIKELY_TESTS, likely_tests
from bot.measure.reuse.stored_runs import confirmed, patched, suspect_units
from bot.measure.side.side import Side

Alert = Callable[[Comparison], None]


def likeliest_first(
    base_side: Side, side: Side, base: Run, settings: Settings, alert: Alert | None
) -> tuple[Run, Run]:
    """Measures all of the head. Returns the base too, since confirming can correct it."""
    before, after = base_side.target.commit, side.target.commit
    is_long = len({case.test for case in base.cases}) > 4 * MOST_LIKELY_TESTS
    if not (alert and is_long and before and after and side.has_suite and not side.measured):
        return base, side.measure()
    if not (tests := set(likely_tests(base, before, after))):
        return base, side.measure()
    side.start()
    if base.reused:
        base_side.start()  # it confirms any regression, and the two imports then overlap
    early = side.measure(tests, "likeliest tests")
    if suspects := suspect_units(_only(base, tests), early, settings):
        base = confirmed(base_side, base, suspects, settings)
        part, early = with_reruns(base_side, side, _only(base, tests), early, settings)
        base = patched(base, part, tests)
        if (comparison := compare(part, early, settings)).report.verdict == "regressed":
            alert(comparison)
    return base, patched(early, side.measure_all_but(tests), ())


def _only(run: Run, tests: set[str]) -> Run:
    return replace(run, cases=tuple(case for case in run.cases if case.test in tests))
