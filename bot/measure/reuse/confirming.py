"""Measures a reused result again before it is allowed to blame the PR."""

from collections import defaultdict
from collections.abc import Mapping

from bot.core.compare.comparison import compare
from bot.core.run import Case, Run
from bot.core.settings import Settings
from bot.core.shards import durations
from bot.measure.reuse.results import Results
from bot.measure.reuse.rules import is_self_contained
from bot.measure.side.side import Work

# Lowering a stock model runs no kernel, so a few tests can vouch for all that changed alike.
OF_THE_LOWERING = ("delegation_lost", "size_grew")
SAMPLE_TESTS, QUICK_SECONDS = 3, 2


def confirmed_pair(base: Results, head: Results, settings: Settings) -> tuple[Results, Results]:
    if not (base.reused or head.reused):
        return base, head
    suspects = suspect_tests(base.run, head.run, settings)
    base, has_drifted = _confirmed(base, suspects, settings)
    # If the base's results were out of date, so are those that the head took from it.
    return base, _confirmed(head, head.reused if has_drifted else suspects, settings)[0]


def suspect_tests(base: Run, head: Run, settings: Settings) -> frozenset[str]:
    """The tests where a stale result could blame the PR or hide a change."""
    comparison = compare(base, head, settings)
    in_pairs = {id(finding) for pair in comparison.pairs for finding in pair.findings}
    if any(f.severity == "regressed" and id(f) not in in_pairs for f in comparison.report.findings):
        return frozenset(case.test for case in (*base.cases, *head.cases))
    tests: set[str] = set()
    alike: dict[object, set[str]] = defaultdict(set)
    for pair in comparison.pairs:
        cases = list(filter(None, (pair.base, pair.head)))
        regressions = [finding for finding in pair.findings if finding.severity == "regressed"]
        if not all(map(is_self_contained, cases)):
            if regressions or _result(pair.base) != _result(pair.head):
                tests.update(case.test for case in cases)
            continue
        for finding in (each for each in regressions if not each.follows_lost_delegation):
            if finding.kind in OF_THE_LOWERING:
                alike[finding.kind, finding.flow, frozenset(finding.ops)].add(cases[0].test)
            else:
                tests.update(case.test for case in cases)
    seconds = durations(base)
    return frozenset(tests.union(*(_quickest(each, seconds) for each in alike.values())))


def _quickest(tests: set[str], seconds: Mapping[str, float]) -> list[str]:
    first, *rest = sorted(tests, key=lambda test: (seconds.get(test, 0), test))[:SAMPLE_TESTS]
    return [first, *(test for test in rest if seconds.get(test, 0) <= QUICK_SECONDS)]


def _result(case: Case | None) -> tuple[object, ...] | None:
    return (case.outcome, case.pte and case.pte.digest) if case else None


def _confirmed(
    stored: Results, suspects: frozenset[str], settings: Settings
) -> tuple[Results, bool]:
    """Also says whether a result was out of date, in which case all the rest run again."""
    if not (tests := stored.reused & suspects):
        return stored, False
    fresh = stored.with_work(Work(tests, "confirming"))
    drift = compare(stored.only(tests), fresh.only(tests), settings).report.findings
    has_drifted = any(finding.severity != "clean" for finding in drift)
    return fresh.with_work(
        Work(fresh.reused)
    ) if has_drifted and fresh.reused else fresh, has_drifted
