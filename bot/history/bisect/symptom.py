"""The one finding that a bisection follows, and whether another commit shows it."""

import re
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from bot.core.attempts import BROKEN, failure_of, same_failure, signature
from bot.core.compare.catalogue import KINDS
from bot.core.compare.comparison import compare
from bot.core.compare.outcomes.failures import error_line, failure_words
from bot.core.errors import InputError
from bot.core.ids import EXPORT_COMMAND, EXPORT_FLOW
from bot.core.patterns import Patterns
from bot.core.report import Comparison, Finding, Pair
from bot.core.run import Case, Run, Selection
from bot.core.settings import Settings
from bot.core.words import named, quote
from bot.history.bisect.ends import nothing_to_seek
from bot.history.bisect.search import Sighting
from bot.report.summary.causes import Cause, causes
from bot.report.summary.reproduce import narrowed

# No commit is behind these: they are chance, or they follow from another finding.
NOT_SOUGHT = ("flaky", "broken_trunk", "not_reached")
# With one of these a case cannot show whether it has another.
BLINDING = (
    *("new_failure", "newly_skipped", "changed_failure", "unmatched_failure", "flaky"),
    *("disabled", "removed", "not_reached"),
)
BLINDING_GAPS = ("wrong_tree", "unmeasured", "file_missing", "smoke_failed")
# Decibels do not add up: a harmless first step takes most of the way from "identical".
IN_DECIBELS = ("output_changed", "accuracy_lost", "accuracy_gained", "wrong_output")
HALF = 0.5


def require_kind(kind: str) -> None:
    if kind and kind not in (known := sorted(KINDS.keys() - NOT_SOUGHT)):
        raise InputError(f"{kind!r} is no kind to bisect. Choose from: {', '.join(known)}.")


def selection_for_pattern(selection: Selection, pattern: str) -> Selection:
    """Leaves out the tests that the pattern cannot name."""
    name = re.split("/|::", pattern.rstrip("/").partition("#")[0].partition("[")[0])[-1]
    words = [word for word in re.findall(r"\w+", name) if word not in ("and", "or", "not")]
    # A binary's name says nothing about tests, and a file that is exported is no test.
    if not re.fullmatch(r"\**test[^.]*(\.py)?", name, re.IGNORECASE):
        return selection
    own = [f"({selection.keyword})"] if selection.keyword else []
    return replace(selection, keyword=" and ".join([*own, *words]))


@dataclass(frozen=True)
class Symptom:
    ends: Comparison
    settings: Settings
    cause: Cause
    finding: Finding
    pair: Pair  # it has no case if the finding is about a flow, a binary or the bundle

    @classmethod
    def worst(cls, ends: Comparison, settings: Settings, pattern: str, kind: str) -> "Symptom":
        """With no pattern and no kind, only a regression counts."""
        patterns, ranked = Patterns([pattern]), causes(ends)
        ranked = [cause for cause in ranked if cause.kind.name not in NOT_SOUGHT]
        for cause in ranked:
            is_wanted = (
                cause.kind.name == kind if kind else pattern or cause.severity == "regressed"
            )
            for finding, pair in zip(cause.findings, cause.pairs, strict=True) if is_wanted else ():
                name = finding.case.removesuffix("#0")
                case = pair.head or pair.base or Case(name, 0, "", "lowered")
                if not pattern or any(map(patterns.matching, (case, pair.base or case))):
                    return cls(ends, settings, cause, finding, pair)
        kinds = list(dict.fromkeys(cause.kind.name for cause in ranked))
        raise nothing_to_seek(ends, kinds, pattern, kind)

    @property
    def is_additive(self) -> bool:
        return bool(_amount(self.finding))

    @property
    def case(self) -> Case | None:
        return self.pair.head or self.pair.base

    @cached_property
    def selection(self) -> Selection:
        """Selects the fewest tests that show the finding, all in one environment."""
        whole, case = self.ends.head.selection, self.case
        if self.finding.flow == EXPORT_FLOW or (case and case.test == EXPORT_COMMAND):
            return Selection(export=whole.export)
        if case:
            few = narrowed(whole, [case.flow], [case])
            return replace(
                few, flows=few.flows[:1] if case.flow in whole.flows else whole.flows[:1]
            )
        # Any test shows a flow or a binary, so it takes the quickest.
        flows = [self.finding.flow] if self.finding.flow else self._flows_of_binary(whole)
        tests = [each for each in self.ends.base.cases if each.flow in flows[:1]]
        few = narrowed(whole, flows[:1], sorted(tests, key=lambda each: each.seconds)[:1])
        return replace(few, export="" if self.finding.flow else whole.export)

    def _flows_of_binary(self, whole: Selection) -> list[str]:
        own = [flow for flow in whole.flows if self.finding.case.startswith(f"executorch/{flow}:")]
        return own or [
            f for f in whole.flows if self.settings.build_for([f]) == self.settings.build
        ]

    @cached_property
    def needs_both_sides(self) -> bool:
        """Outputs and speed are compared by running the two programs side by side."""
        cases = tuple(replace(case, replays=()) for case in self.ends.head.cases)
        return not self.found_in(self.against_start(replace(self.ends.head, cases=cases)))

    def against_start(self, run: Run) -> Comparison:
        start = self.ends.base
        tests = {case.test for case in (*run.cases, self.pair.base) if case}
        has_files = bool(run.selection.export)
        cases = (c for c in start.cases if c.test in tests or (has_files and c.flow == EXPORT_FLOW))
        flows = {name: flow for name, flow in start.flows.items() if name in run.flows}
        start = replace(start, selection=run.selection, flows=flows, cases=tuple(cases))
        return compare(start, run, self.settings)

    def sighting(self, comparison: Comparison, level: float = HALF) -> tuple[Sighting, str]:
        """`comparison` has the older end as its base. The words say why it cannot be told."""
        if found := self.found_in(comparison):
            return "present" if self.share_of(found) > level else "absent", ""
        why = self._why_blind(comparison)
        return "unknown" if why else "absent", why

    def share_of(self, found: Finding) -> float:
        """The commit that crosses a threshold may have made very little of the whole change."""
        whole, part = _amount(self.finding), _amount(found)
        return part / whole if whole and part is not None else 1

    def found_in(self, comparison: Comparison, *, however_mild: bool = False) -> Finding | None:
        sought, pair = self.finding, self._pair_in(comparison)
        if self.case:
            findings = pair.findings if pair and self._fails_alike(pair.head) else ()
        else:
            findings = tuple(
                each for each in comparison.report.findings if each.case == sought.case
            )
            errors = {_flow_error(run, sought.flow) for run in (self.ends.head, comparison.head)}
            findings = findings if len(set(map(signature, errors))) == 1 else ()
        for found in findings:
            has_op = self.cause.subject not in sought.ops or self.cause.subject in found.ops
            # Without a figure to go by, a harmless finding of the kind is not the regression.
            is_as_bad = found.severity == sought.severity or self.is_additive or however_mild
            if (
                found.kind == sought.kind
                and has_op
                and (is_as_bad or found.severity == "regressed")
            ):
                return found
        return None

    def _pair_in(self, comparison: Comparison) -> Pair | None:
        """A case keeps its partner when a commit moves or renumbers it."""
        if base := self.pair.base:
            for pair in comparison.pairs:
                if pair.base and pair.base.id == base.id:
                    return pair
        return next((pair for pair in comparison.pairs if pair.id == self.pair.id), None)

    def _fails_alike(self, case: Case | None) -> bool:
        last = self.pair.head
        if not (self.cause.kind.rows == "failures" and last and case and last.outcome in BROKEN):
            return True
        return case.outcome in BROKEN and same_failure(failure_of(last), failure_of(case))

    def _why_blind(self, comparison: Comparison) -> str:
        for name, flow in comparison.head.flows.items():
            if flow.error and not _flow_error(self.ends.base, name):
                return f"{named(name)} does not work: {quote(error_line(flow.error))}"
        known = {gap.kind for gap in self.ends.report.gaps}
        own = self._pair_in(comparison)
        for pair in [own] if own and own.head else comparison.pairs:
            if kinds := [each.kind for each in pair.findings if each.kind in BLINDING]:
                if pair.head and pair.head.outcome in BROKEN:
                    return f"it is broken in another way: {failure_words(pair.head)}"
                if pair is own:
                    return f"the case is {kinds[0].replace('_', ' ')}"
        for gap in comparison.report.gaps:
            if gap.kind not in known and (gap.kind in BLINDING_GAPS or "_missing" in gap.kind):
                return gap.detail
        return "the case has no result" if self.pair.base and not (own and own.head) else ""


def _amount(finding: Finding) -> float | None:
    if finding.kind in IN_DECIBELS:
        return None
    if finding.base_bytes is not None and finding.head_bytes is not None:
        return finding.head_bytes - finding.base_bytes
    if finding.base_value is not None and finding.head_value is not None:
        return finding.head_value - finding.base_value
    return None


def _flow_error(run: Run, flow: str) -> str:
    return run.flows[flow].error if flow in run.flows else ""
