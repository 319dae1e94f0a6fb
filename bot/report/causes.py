"""Groups findings by what caused them, the most important first."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import get_args

from bot.core.compare.outcomes import BROKEN, LOWERING_STAGES, signature
from bot.core.report import Comparison, Finding, Kind, Pair, Severity
from bot.core.run import Case, Diagnosis
from bot.core.words import counted
from bot.report import wording
from bot.report.escaping import quote
from bot.core.units import size

KIND_RANK = {kind: rank for rank, kind in enumerate(get_args(Kind))}
SEVERITY_RANK = {"regressed": 0, "changed": 1, "clean": 2}
BY_OP = ("delegation_lost", "delegation_gained")
BY_SIZE = ("size_grew", "size_shrank")
BY_ERROR = (
    "new_failure",
    "newly_skipped",
    "unmatched_failure",
    "changed_failure",
    "flaky",
    "broken_trunk",
    "added",
)
# These follow whichever quantized op they surround.
COMPANION = re.compile(r"quantize_(?:per|affine)|choose_qparams|getitem")
# Cases that one fault breaks differ in their shapes and counts, but not in their error code.
NUMBER = re.compile(r"(?<!0x:)\b\d+\b")
TITLES: dict[Kind, str] = {
    "new_failure": "A new failure in {cases}",
    "newly_skipped": "The runner now skips {cases}",
    "signature_changed": "What an app calls changed in {cases}",
    "delegation_lost": "{subject} fell back in {cases}",
    "accuracy_lost": "Accuracy fell in {cases}",
    "over_budget": "The budget for {subject} is exceeded in {cases}",
    "size_grew": "{ptes} grew",
    "kernels_grew": "More kernels run in {cases}",
    "memory_grew": "Planned memory grew in {cases}",
    "partitions_grew": "The graph splits into more partitions in {cases}",
    "kernels_linked": "An app must link more portable kernels for {cases}",
    "unmatched_failure": "A failure in {cases} with no result on the base",
    "changed_failure": "A different failure in {cases}",
    "flaky": "A flaky result in {cases}",
    "fixed": "{cases} fixed",
    "delegation_gained": "{subject} is newly delegated in {cases}",
    "accuracy_gained": "Accuracy rose in {cases}",
    "size_shrank": "{ptes} shrank",
    "kernels_shrank": "Fewer kernels run in {cases}",
    "memory_shrank": "Planned memory shrank in {cases}",
    "partitions_shrank": "The graph has fewer partitions in {cases}",
    "kernels_unlinked": "An app needs fewer portable kernels for {cases}",
    "added": "{cases} added",
    "renamed": "{cases} renamed",
    "removed": "{cases} removed",
    "disabled": "{cases} disabled",
    "not_reached": "{cases} not reached, after a test or its file ended early",
    "broken_trunk": "The same failure on the base in {cases}",
}


@dataclass(frozen=True, slots=True)
class Cause:
    """Findings of one kind with one explanation. A case that lost two ops is in two Causes.

    `title` and `detail` hold text from the Runs, with names in backticks. Escape them.
    """

    kind: Kind
    severity: Severity
    subject: str  # the op, part, budget or error that the findings share
    title: str
    detail: str
    findings: tuple[Finding, ...]  # the largest first
    pairs: tuple[Pair, ...]  # one for each finding; a flow's has no cases

    @property
    def is_regression(self) -> bool:
        """A regression in its own right, rather than one more sign of lost delegation."""
        return self.severity == "regressed" and not self.findings[0].follows_lost_delegation

    @property
    def failing(self) -> bool:
        head = self.pairs[0].head
        return head is not None and head.outcome == "failed"


def causes(comparison: Comparison) -> list[Cause]:
    groups: dict[tuple[Kind, Severity, bool, str], list[tuple[Finding, Pair]]] = defaultdict(list)
    for finding, pair in _members(comparison):
        for subject in _subjects(finding, pair):
            key = finding.kind, finding.severity, finding.follows_lost_delegation, subject
            groups[key].append((finding, pair))
    sized = sum(bool(p.base and p.head and p.base.pte and p.head.pte) for p in comparison.pairs)
    lost = (p for p in comparison.pairs if any(f.kind == "delegation_lost" for f in p.findings))
    fallbacks = wording.new_fallbacks(lost)
    found = []
    for (kind, severity, _, subject), members in groups.items():
        members.sort(key=lambda member: -_magnitude(member[0]))
        findings, pairs = zip(*members, strict=True)
        title = _title(kind, subject, pairs, sized)
        if kind in BY_OP:
            detail = wording.fallback_reason(fallbacks[subject]) * (kind == "delegation_lost")
        else:
            detail = _detail(kind, findings, pairs, comparison)
        found.append(Cause(kind, severity, subject, title, detail, findings, pairs))
    return sorted(found, key=_rank)


def _members(comparison: Comparison) -> Iterator[tuple[Finding, Pair]]:
    for finding in comparison.report.findings:
        if finding.case == f"flow:{finding.flow}" and finding.flow in comparison.head.flows:
            yield finding, Pair(finding.case, None, None, (finding,))
    for pair in comparison.pairs:
        for finding in pair.findings:
            yield finding, pair


def _is_flow(pair: Pair) -> bool:
    return pair.base is None and pair.head is None


def _subjects(finding: Finding, pair: Pair) -> Iterable[str]:
    kind, head = finding.kind, pair.head
    if _is_flow(pair):
        return [pair.id]
    if kind in BY_OP:
        return [op for op in finding.ops if not COMPANION.search(op)] or finding.ops
    if kind in BY_SIZE:
        return [_main_part(finding)]
    if kind in BY_ERROR and head and head.outcome in BROKEN:
        error = _suspect_ops(head) if head.stage == "compare" else _error_and_place(head)
        return [NUMBER.sub("", f"{head.outcome} {head.stage} {error} {finding.detail}")]
    return ["" if kind == "disabled" else finding.detail]


def _suspect_ops(case: Case) -> str:
    """Every mismatch has the same words, so only those with the same ops share a cause."""
    ops = sorted(op for op in case.delegated or case.undelegated or () if not COMPANION.search(op))
    return f"{case.max_error is None} {' '.join(ops) or case.test.partition('[')[0]}"


def _error_and_place(case: Case) -> str:
    """The same words, such as "error: 0x12", can come from two faults."""
    diagnosis = case.diagnosis or Diagnosis()
    # Past lowering the place is the test's own line, which differs for every test.
    place = diagnosis.location if case.stage in LOWERING_STAGES else ""
    return signature(f"{wording.error_line(case.error)} {diagnosis.runtime_message} {place}")


def _main_part(finding: Finding) -> str:
    change = (finding.head_bytes or 0) - (finding.base_bytes or 0)
    if 2 * finding.duplicate_bytes / change > 1:
        return "duplicates"
    return max(finding.parts, key=lambda part: finding.parts[part] * change, default="")


def _magnitude(finding: Finding) -> float:
    if finding.head_bytes is not None:
        return abs(finding.head_bytes - (finding.base_bytes or 0))
    return abs((finding.head_value or 0) - (finding.base_value or 0))


def _rank(cause: Cause) -> tuple[float, ...]:
    weight = sum(map(_magnitude, cause.findings)) or len(cause.findings)
    by_flow = not _is_flow(cause.pairs[0])
    # New delegation explains the sizes and kernels that move with it, so it goes ahead of them.
    kind = KIND_RANK["delegation_lost" if cause.kind in BY_OP else cause.kind]
    if cause.kind == "added" and cause.failing:
        kind = KIND_RANK["unmatched_failure"]
    return SEVERITY_RANK[cause.severity], kind, by_flow, -weight


def _title(kind: Kind, subject: str, pairs: tuple[Pair, ...], sized: int) -> str:
    if _is_flow(pairs[0]):
        return f"Flow {quote(subject.removeprefix('flow:'))}"
    ptes = "Every PTE" if len(pairs) == sized > 1 else counted(len(pairs), "PTE")
    if kind in BY_SIZE and subject:
        part = "duplicated weights" if subject == "duplicates" else wording.part_name(subject)
        return f"{ptes} {'gained' if kind == 'size_grew' else 'shrank in'} {part}"
    if kind == "new_failure" and len(pairs) > 1:
        return f"{len(pairs):,} failures share this error"
    cases = counted(len(pairs), "file" if pairs[0].id.endswith((".pte#0", ".ptd#0")) else "case")
    return TITLES[kind].format(cases=cases, ptes=ptes, subject=quote(subject, 100))


def _detail(
    kind: Kind,
    findings: tuple[Finding, ...],
    pairs: tuple[Pair, ...],
    comparison: Comparison,
) -> str:
    first = findings[0]
    if _is_flow(pairs[0]):
        error = quote(wording.error_line(comparison.head.flows[first.flow].error))
        return f"{first.detail}: {error}" if error else first.detail
    if kind == "added" and first.head_bytes is not None:
        return size(wording.byte_totals(findings)[1])
    if kind in BY_ERROR:
        return _failure(first, pairs)
    if kind in BY_SIZE:
        return f"{wording.byte_change(*wording.byte_totals(findings))}, {wording.where(findings)}"
    if kind in ("memory_grew", "memory_shrank"):
        return wording.byte_change(*wording.byte_totals(findings))
    if kind == "over_budget":
        return f"{size(first.head_bytes or 0)}, with a budget of {size(int(first.head_value or 0))}"
    if kind in ("accuracy_lost", "accuracy_gained"):
        most = ("at worst " if kind == "accuracy_lost" else "at best ") * (len(findings) > 1)
        why = f" ({first.detail})" if first.detail else ""
        return f"{most}from {first.base_value:.1f} dB to {first.head_value:.1f} dB{why}"
    ops = wording.total(each.ops for each in findings)
    if kind in ("kernels_linked", "kernels_unlinked"):
        more = f" and {len(ops) - 3:,} more" * (len(ops) > 3)
        return ", ".join(quote(name, 80) for name in list(ops)[:3]) + more
    if first.head_value is not None:
        before = sum(each.base_value or 0 for each in findings)
        after = sum(each.head_value or 0 for each in findings)
        counts = f"{before:,.0f} → {after:,.0f} {first.detail or 'partitions'}"
        return f"{counts}: {wording.op_changes(ops)}" if any(ops.values()) else counts
    return quote(first.detail) if kind == "disabled" else first.detail


def _failure(finding: Finding, pairs: tuple[Pair, ...]) -> str:
    pair = max(pairs, key=lambda pair: (pair.head and pair.head.max_error) or 0)
    if not pair.head or pair.head.outcome not in BROKEN:
        why_not_run = quote(wording.error_line(pair.head.error)) if pair.head else ""
        return ": ".join(filter(None, (finding.detail, why_not_run)))
    words = wording.failure(pair.head)
    if finding.kind == "changed_failure" and pair.base:
        return f"{words} (on the base, {wording.failure(pair.base)})"
    return f"{words} ({finding.detail})" if finding.detail else words
