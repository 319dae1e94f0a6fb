"""Runs the likeliest tests first, so that a regression is told long before the run ends."""

from bot.core.compare.comparison import compare
from bot.core.settings import Settings
from bot.diff.change import change_between
from bot.measure.reruns import with_reruns
from bot.measure.reuse.confirming import confirmed_pair
from bot.measure.reuse.likely_tests import MOST_LIKELY_TESTS, likely_tests
from bot.measure.reuse.results import Results
from bot.measure.side.side import Side, Work


def likeliest_first(base: Results, side: Side, settings: Settings) -> tuple[Results, Results]:
    """Measures all of the head. Returns the base too, since confirming can correct it."""
    before, after, alert = base.side.target.commit, side.target.commit, side.workspace.host.alert
    is_long = len({case.test for case in base.run.cases}) > 4 * MOST_LIKELY_TESTS
    is_wanted = alert and is_long and side.has_suite
    tests = before and after and is_wanted and likely_tests(base.run, change_between(before, after))
    if not (alert and tests):
        return base, Results(side, side.run(Work()))
    side.start()
    if base.reused:
        base.side.start()  # it confirms any regression, and the two imports then overlap
    head = Results(side, side.run(Work(tests, "likeliest tests")))
    part = Results(base.side, base.only(tests), base.reused.intersection(tests))
    checked, head = with_reruns(*confirmed_pair(part, head, settings), settings)
    if (comparison := compare(checked.run, head.run, settings)).report.verdict == "regressed":
        alert(comparison)
    # A result that proved out of date casts doubt on all the others.
    if any(
        each.severity != "clean"
        for each in compare(part.run, checked.run, settings).report.findings
    ):
        base = base.with_work(Work(base.reused.difference(tests)))
    base = base.with_run(checked.only(set(tests) - checked.reused))
    return base, head.with_work(Work(done=tests))
