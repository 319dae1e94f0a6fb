"""Turns two Runs into Pairs, each with its findings."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.compare.catalogue import FACTS
from bot.core.compare.declarations import Match
from bot.core.compare.facts.accuracy import WrongOutputs
from bot.core.compare.facts.budgets import (
    OVER_BUDGET,
    OVER_MEMORY_BUDGET,
    OVER_PEAK_BUDGET,
    Budgets,
    of_programs,
)
from bot.core.compare.facts.footprint import peak_memory
from bot.core.compare.facts.loading import Loading
from bot.core.compare.matching.absences import Absence, Absences, source_of
from bot.core.compare.matching.cases import (
    by_test,
    follow_moves,
    match,
    model_changed,
    renamed_files,
)
from bot.core.compare.matching.shifts import delegates, delegation_shift, without_edges
from bot.core.compare.outcomes import kinds
from bot.core.compare.outcomes.dropped_tests import with_lost_tests
from bot.core.compare.outcomes.transitions import newly_broken, outcome_finding
from bot.core.patterns import Patterns
from bot.core.report import Finding, Pair
from bot.core.run import Case, Run
from bot.core.settings import Settings
from bot.core.words import named

OUTSIDE_LOWERING = ("test", "crash", "timeout")


class Pairing:
    def __init__(self, base: Run, head: Run, settings: Settings) -> None:
        self._head = head
        self._base_absences, self._head_absences = Absences(base, head), Absences(head, base)
        self._thresholds = settings.thresholds
        self._unstable = Patterns(settings.unstable)
        limits = settings.budget_bytes()
        self.size_budgets = Budgets(OVER_BUDGET, limits.size, of_programs(lambda pte: pte.size))
        self.memory_budgets = Budgets(
            OVER_MEMORY_BUDGET, limits.memory, of_programs(lambda pte: pte.planned_memory)
        )
        self.peak_budgets = Budgets(OVER_PEAK_BUDGET, limits.peak, peak_memory)
        self.loading = Loading(settings.runtime, base, head)
        self._upstream = "upstream" in (base.origin, head.origin)
        self._head_files = set(map(source_of, head.cases))
        self._shipped = {case.test for case in head.cases if case.is_file}
        self._wrong_outputs = WrongOutputs(base, settings.thresholds)
        # The cases that only one side has, by the reason that the other lacks them.
        self.base_only: dict[Absence, list[Case]] = defaultdict(list)
        self.head_only: dict[Absence, list[Case]] = defaultdict(list)
        base_tests, head_tests = by_test(base.cases), by_test(head.cases)
        if not self._upstream:  # Upstream's reports cannot prove that a test left its file.
            base_tests = follow_moves(base_tests, head_tests)
        renames = renamed_files(_files_only_in(base, head), _files_only_in(head, base))
        base_tests = {renames.get(test, test): cases for test, cases in base_tests.items()}
        pairs = [
            pair
            for test in sorted(base_tests.keys() | head_tests.keys())
            for pair in self._pair_test(base_tests.get(test, []), head_tests.get(test, []))
        ]
        pairs = [Pair(p.id, *without_edges(p.base, p.head), p.findings) for p in pairs]
        self.pairs = with_lost_tests(pairs, base, head)

    def _pair_test(self, bases: list[Case], heads: list[Case]) -> Iterator[Pair]:
        partners = match(bases, heads)
        taken = {case.index for case in partners.values()}
        last_head, last_base = max(partners, default=-1), max(taken, default=-1)
        for head in heads:
            base = partners.get(head.index)
            if base:
                found = list(self._matched(base, head))
            else:
                found = list(self._new(head, bases, head.index > last_head))
            is_known = base.outcome != "unmeasured" if base else "added" in (f.kind for f in found)
            can_blame = is_known and not self._upstream
            if wrong := self._wrong_outputs.check(base, head, can_blame=can_blame):
                found = [*(each for each in found if each.kind != "fixed"), wrong]
            for budgets in (self.size_budgets, self.memory_budgets, self.peak_budgets):
                found += budgets.check(base, head)
            found += self.loading.check(base, head) if head.is_file else ()
            found = list(filter(None, map(_of_a_generated_model, found))) if head.model else found
            if found and base and model_changed(base, head):
                found = [replace(each, model_changed=True) for each in found]
            if found and self._unstable.matching(head):
                found = [_excuse(each) for each in found]
            yield Pair(head.id, base, head, tuple(found))
        for base in bases:
            if base.index not in taken:
                yield Pair(base.id, base, None, (*self._gone(base, heads, base.index > last_base),))

    def _matched(self, base: Case, head: Case) -> Iterator[Finding]:
        shift = delegation_shift(base, head, by_subtraction=self._upstream)
        # Upstream's Pass with nothing delegated was never run, so it fixes nothing.
        unrun = self._head.origin == "upstream" and head.outcome == "passed" and not head.pte
        if unrun and base.outcome == "failed" and (shift.lost or not delegates(head)):
            head = replace(head, outcome="lowered")
        if outcome := outcome_finding(base, head, shift):
            yield outcome
        if base.test != head.test and head.is_file:
            yield kinds.RENAMED.of(head, detail=f"was {named(base.test)}")
        is_cured = outcome is not None and outcome.kind == "fixed" and head.outcome == "passed"
        is_seeded, limits = not self._upstream, self._thresholds
        both = Match(base, head, shift, limits, is_cured, is_seeded, self._shipped)
        for fact in FACTS:
            yield from fact.compare(both)

    def _new(self, head: Case, bases: list[Case], trailing: bool) -> Iterator[Finding]:
        why = self._base_absences.why_absent(head, bases, after_last_match=trailing)
        self.head_only[why].append(head)
        if head.outcome == "unmeasured":
            return
        failed = head.outcome == "failed"
        is_outside_lowering = head.stage == "collect" or (bases and _outside_lowering(head))
        if head.outcome == "disabled" and why == "absent" and (bases or is_outside_lowering):
            yield kinds.DISABLED.of(head, excused=True, detail=head.error)
        elif why == "absent" and is_outside_lowering and head.outcome in ("failed", "skipped"):
            yield newly_broken(head)
        elif failed and (why == "broken_flow" or (head.stage == "collect" and why != "unselected")):
            yield kinds.NEW_FAILURE.of(head, detail="no result on the base")
        elif why == "absent" or (why == "no_flow" and failed):
            size = head.pte.size if head.pte and head.is_file else None
            yield kinds.ADDED.of(head, head_bytes=size)
        elif failed:
            yield kinds.UNMATCHED_FAILURE.of(head)

    def _gone(self, base: Case, heads: list[Case], trailing: bool) -> Iterator[Finding]:
        why = self._head_absences.why_absent(base, heads, after_last_match=trailing)
        if why == "absent" and self._head.origin == "upstream":
            why = "unknown"  # a filter, a time-out and a removal all leave no row
        self.base_only[why].append(base)
        if why == "not_reached":
            yield kinds.NOT_REACHED.of(base)
        elif why == "absent":
            collected = base.stage == "collect" and base.test in self._head_files
            cured = base.outcome == "failed" and (collected or (heads and _outside_lowering(base)))
            yield kinds.FIXED.of(base) if cured else kinds.REMOVED.of(base, excused=True)


def _files_only_in(run: Run, other: Run) -> dict[str, str]:
    shared = {case.test for case in other.cases}
    only = (case for case in run.cases if case.is_file and case.test not in shared)
    return {case.test: case.pte.digest if case.pte else "" for case in only}


def _outside_lowering(case: Case) -> bool:
    return not case.fingerprint and case.stage in OUTSIDE_LOWERING


def _of_a_generated_model(found: Finding) -> Finding | None:
    """Nobody ships such a model, so only its failure regresses, and its sizes are no news."""
    if found.kind == "delegation_lost":
        return excused(found, "")
    return found if found.kind in ("new_failure", "fixed", "broken_trunk") else None


def _excuse(found: Finding) -> Finding:
    if found.kind in ("new_failure", "newly_skipped"):
        return replace(found, kind="flaky", severity="changed", detail="known to be unstable")
    return excused(found, "but is known to be unstable")


def excused(found: Finding, why: str) -> Finding:
    """Lowers a regression to a change. A size finding gets `why`, lest it read "within limits"."""
    if found.severity != "regressed":
        return found
    detail = why if found.kind == "size_grew" else found.detail
    return replace(found, severity="changed", detail=detail)
