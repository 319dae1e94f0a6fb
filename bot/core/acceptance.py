"""What `accept` covers: the regressions and gaps that were shown, at the size they then had."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping

from bot.core.report import Comparison, Finding
from bot.core.run import Case, Record

# Concerns are stored in the comment. Past this many, only the very same set stays accepted.
MAX_ITEMISED = 1000
COMMIT = re.compile(r"\b[0-9a-f]{7,40}\b")


class Acceptance(Record, frozen=True):
    login: str
    reason: str
    concerns: dict[str, int]

    def covers(self, current: Mapping[str, int]) -> bool:
        return bool(current) and all(
            size <= self.concerns.get(key, -1) for key, size in current.items()
        )


def concerns(comparison: Comparison, patch: str) -> dict[str, int]:
    """Each regression and gap with its size, under a key that a rebase does not change.

    A gap can hide anything, so it is accepted only for `patch`, a digest of the PR's own change.
    """
    heads = {pair.id: pair.head for pair in comparison.pairs}
    found: Counter[str] = Counter()
    for finding in comparison.report.findings:
        if finding.severity == "regressed" or finding.kind == "unmatched_failure":
            found.update(_sizes(finding, heads.get(finding.case)))
    for gap in comparison.report.gaps:
        found[_key(gap.kind, gap.flow, COMMIT.sub("", gap.detail), patch)] += 1
    if len(found) > MAX_ITEMISED:
        return {_key(repr(sorted(found.items()))): 1}
    return dict(found)


def _sizes(finding: Finding, head: Case | None) -> dict[str, int]:
    failure = finding.kind in ("new_failure", "unmatched_failure")
    stage = (head.stage if head and failure else None) or ""
    name = (finding.kind, finding.case, stage)
    if finding.ops:
        return {_key(*name, op): abs(count) for op, count in finding.ops.items()}
    if finding.head_bytes is not None:
        return {_key(*name): abs(finding.head_bytes - (finding.base_bytes or 0))}
    if finding.head_value is not None and finding.base_value is not None:
        return {_key(*name): round(min(2.0**53, abs(finding.head_value - finding.base_value)))}
    return {_key(*name): 1}


def _key(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
