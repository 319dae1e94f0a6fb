"""Groups findings by what caused them, the most important first."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.core.compare.catalogue import KINDS
from bot.core.compare.declarations import Alike, FindingKind, Heading
from bot.core.compare.facts.budgets import OVER_BUDGET
from bot.core.compare.outcomes.failures import error_line
from bot.core.ids import EXPORT_FLOW
from bot.core.report import Comparison, Finding, Pair, Severity
from bot.core.words import case_name, counted, in_full, quote
from bot.report.summary.sections import MOST_ROWS

FEW_CASES = 3  # up to this many are all named
SEVERITY_RANK = {"regressed": 0, "changed": 1, "clean": 2}


@dataclass(frozen=True, slots=True)
class Cause:
    """Findings of one kind with one explanation. A case that lost two ops is in two Causes.

    `title` and `detail` hold text from the Runs, with names in backticks. Escape them.
    """

    kind: FindingKind
    severity: Severity
    subject: str  # the op, part, budget or error that the findings share
    title: str
    detail: str
    findings: tuple[Finding, ...]  # the largest first
    pairs: tuple[Pair, ...]  # one for each finding; one about a flow or a binary has an empty pair

    @property
    def is_regression(self) -> bool:
        """A cause that only follows from lost delegation does not count as another regression."""
        return self.severity == "regressed" and not self.findings[0].follows_lost_delegation

    @property
    def count(self) -> int:
        """Delegation is counted in ops, and all else in cases."""
        return 1 if self.kind.rows == "ops" else len(self.findings)

    @property
    def heading(self) -> Heading:
        return self.kind.as_regression if self.is_regression else self.kind.as_change

    @property
    def has_cases(self) -> bool:
        """A cause that is about a flow, the bundle or a binary has no cases."""
        return bool(self.pairs[0].base or self.pairs[0].head)

    @property
    def qualified_title(self) -> str:
        return self.title + qualifiers(self.findings)

    @property
    def examples(self) -> str:
        """Names a case, unless the title does."""
        is_named = not self.has_cases or case_name(self.pairs[0].id) in self.title
        return "" if is_named else _case_names(self.pairs, 1)

    @property
    def cases(self) -> str:
        """Names the cases. A row shows this in place of a title that its heading repeats."""
        names, count = _case_names(self.pairs, 2), len(self.pairs)
        text = names if count <= FEW_CASES else f"{counted(count, 'case')} ({names})"
        return text + qualifiers(self.findings)


def _case_names(pairs: Sequence[Pair], most: int) -> str:
    shown = pairs if len(pairs) <= FEW_CASES else pairs[:most]
    names = ", ".join(case_name(pair.id) for pair in shown)
    return f"{names} and {len(pairs) - most:,} more" if len(pairs) > len(shown) else names


def qualifiers(findings: Sequence[Finding]) -> str:
    """The methods concerned, and whether the PR changed the model."""
    first = findings[0]
    is_shared = all(each.methods == first.methods for each in findings)
    names_them = first.methods and is_shared and first.kind != "signature_changed"
    words = f" in {in_full(first.methods)}" if names_them else ""
    # A team's PR is expected to change its own model, so exported files get no such remark.
    changed = sum(each.model_changed and each.flow != EXPORT_FLOW for each in findings)
    if changed == len(findings):
        return f"{words} (model changed)"
    return f"{words} (model changed in {changed:,})" if changed else words


def causes(comparison: Comparison) -> list[Cause]:
    groups: dict[tuple[FindingKind, str, object], list[tuple[Finding, Pair]]] = defaultdict(list)
    has_few_files = sum(is_shipped(p) for p in comparison.pairs if p.findings) <= MOST_ROWS
    for finding, pair in _findings_with_pairs(comparison):
        kind = KINDS[finding.kind]
        if kind.variant and kind.variant[0](finding, pair):
            kind = kind.variant[1]
        # A shipped file gets a cause of its own, as does a flow or a binary.
        is_alone = has_few_files and kind.rows in ("causes", "sizes") and is_shipped(pair)
        name = pair.id if is_alone or not (pair.base or pair.head) else ""
        shared = name, finding.severity, finding.follows_lost_delegation, finding.history
        subjects = [pair.id] if _stands_for_a_flow(finding, pair) else kind.subjects(finding, pair)
        for subject in subjects:
            groups[kind, subject, shared].append((finding, pair))
    pte_count = sum(bool(p.base and p.head and p.base.pte and p.head.pte) for p in comparison.pairs)
    found = []
    for (kind, subject, _), members in groups.items():
        findings, pairs = zip(*sorted(members, key=lambda m: -_magnitude(m[0])), strict=True)
        if _stands_for_a_flow(first := findings[0], pairs[0]):
            title = "The bundle" if kind is OVER_BUDGET else f"Flow {quote(first.flow)}"
            error = quote(error_line(comparison.head.flows[first.flow].error))
            detail = f"{first.detail}: {error}" if error else first.detail
        else:
            alike = Alike(subject, findings, pairs)
            title, detail = _title(kind, alike, pte_count), kind.describe(alike)
        detail = ", ".join(filter(None, (detail, first.history)))
        found.append(Cause(kind, first.severity, subject, title, detail, findings, pairs))
    return sorted(found, key=_rank)


def _findings_with_pairs(comparison: Comparison) -> Iterator[tuple[Finding, Pair]]:
    of_cases = {(f.kind, f.case, f.flow) for pair in comparison.pairs for f in pair.findings}
    for finding in comparison.report.findings:
        if (finding.kind, finding.case, finding.flow) not in of_cases:
            yield finding, Pair(finding.case, None, None, (finding,))
    for pair in comparison.pairs:
        for finding in pair.findings:
            yield finding, pair


def is_shipped(pair: Pair) -> bool:
    return pair.id.lower().endswith((".pte#0", ".bpte#0", ".ptd#0"))


def _stands_for_a_flow(finding: Finding, pair: Pair) -> bool:
    """A test can be named like a flow, so the pair must have no case either."""
    return finding.is_about_a_flow and not (pair.base or pair.head)


def _magnitude(finding: Finding) -> float:
    if finding.head_bytes is not None:
        return abs(finding.head_bytes - (finding.base_bytes or 0))
    if finding.head_value is None:
        return sum(finding.ops.values())
    return abs((finding.head_value or 0) - (finding.base_value or 0))


def _rank(cause: Cause) -> tuple[float, ...]:
    weight = sum(map(_magnitude, cause.findings)) or len(cause.findings)
    is_about_cases = not cause.findings[0].is_about_a_flow
    return SEVERITY_RANK[cause.severity], cause.kind.rank, is_about_cases, -weight


def _title(kind: FindingKind, alike: Alike, pte_count: int) -> str:
    count, is_file = len(alike.pairs), is_shipped(alike.pairs[0])
    words = {
        "{cases}": counted(count, "file" if is_file else "case"),
        "{ptes}": "Every PTE" if count == pte_count > 1 else counted(count, "PTE"),
        "{subject}": quote(alike.subject, 100),
    }
    title = kind.title if isinstance(kind.title, str) else kind.title(alike)
    if count == 1 and (is_file or not (alike.pairs[0].base or alike.pairs[0].head)):
        words |= dict.fromkeys(("{cases}", "{ptes}"), case_name(alike.pairs[0].id))
    # A title can hold a name from a Run with braces of its own, which would break str.format.
    return re.sub("|".join(map(re.escape, words)), lambda found: words[found[0]], title)
