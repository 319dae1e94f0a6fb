"""What `accept` covers: the regressions and gaps that were shown, at the size they then had."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from bot.core.attempts import BROKEN, signature
from bot.core.record import Record
from bot.core.report import Comparison, Finding
from bot.core.run import Case, Gap

# How concerns are keyed. Format 1 keyed a failure by its stage only, a gap by its wording.
CONCERNS_FORMAT = 2
# Concerns are stored in the comment. Past this many, only the very same set stays accepted.
MAX_ITEMISED = 1000
COMMIT = re.compile(r"\b[0-9a-f]{7,40}\b")
NAME_OR_FIGURE = re.compile(r"`[^`]*`|\d+(?:[,.]\d+)*")
FAILURES = ("new_failure", "unmatched_failure", "changed_failure", "newly_skipped")


class Acceptance(Record, frozen=True):
    login: str
    reason: str
    concerns: dict[str, int]
    format: int = 1

    def covers(self, current: Mapping[str, int]) -> bool:
        return bool(current) and all(
            size <= self.concerns.get(key, -1) for key, size in current.items()
        )


def concerns(comparison: Comparison, patch: str) -> dict[str, int]:
    """Returns the size of each regression and gap, under a key that a rebase does not change.

    A gap or a lost flow can hide anything, so it is accepted only for `patch`, a digest of the
    PR's own change.
    """
    found: Counter[str] = Counter()
    for finding, head in findings_to_accept(comparison):
        found.update(finding_concerns(finding, head) | flow_concerns(finding, patch))
    for gap in comparison.report.gaps:
        found.update(gap_concerns(gap, patch))
    return condensed(found)


def findings_to_accept(comparison: Comparison) -> Iterator[tuple[Finding, Case | None]]:
    heads = {pair.id: pair.head for pair in comparison.pairs if pair.head}
    for finding in comparison.report.findings:
        if finding.severity == "regressed" or finding.kind == "unmatched_failure":
            yield finding, heads.get(finding.case)


def condensed(found: Mapping[str, int]) -> dict[str, int]:
    return {key_of(repr(sorted(found.items()))): 1} if len(found) > MAX_ITEMISED else dict(found)


def finding_concerns(finding: Finding, head: Case | None) -> dict[str, int]:
    name = (finding.kind, finding.case, "")
    if head and head.outcome in BROKEN and finding.kind in FAILURES:
        error = signature(head.error.partition("\n")[0])
        is_bounded = str(head.max_error is not None)
        return {key_of(*name, head.stage or "", error, is_bounded): magnitude(head.max_error)}
    if finding.kind == "signature_changed":
        return {key_of(*name, finding.detail): 1}
    if finding.kind == "slower" and finding.base_value and finding.head_value:
        # Times vary between runs and machines, so only a further doubling counts as worse.
        return {key_of(*name): magnitude(finding.head_value / finding.base_value)}
    if finding.kind == "metric_changed":  # Its unit is the team's own, and can be far below 1.
        return {key_of(*name): magnitude((finding.head_value or 0) - (finding.base_value or 0))}
    if "peak_memory" in finding.kind:  # Resident memory varies too.
        return {key_of(*name): magnitude((finding.head_bytes or 0) - (finding.base_bytes or 0))}
    if finding.ops and finding.head_bytes is None:  # a binary's symbols shift with every build
        return {key_of(*name, op): abs(count) for op, count in finding.ops.items()}
    if finding.head_bytes is not None:
        return {key_of(*name): abs(finding.head_bytes - (finding.base_bytes or 0))}
    if finding.head_value is not None and finding.base_value is not None:
        return {key_of(*name): round(min(2.0**53, abs(finding.head_value - finding.base_value)))}
    return {key_of(*name): 1}


def flow_concerns(finding: Finding, patch: str) -> dict[str, int]:
    return {key_of(finding.case, patch): 1} if finding.is_about_a_flow else {}


def magnitude(error: float | None) -> int:
    """An error's digits vary between machines, so only its power of two, made positive, counts."""
    return 2000 + math.frexp(error)[1] if error else 1


def gap_concerns(gap: Gap, patch: str) -> dict[str, int]:
    """Keys a gap by the names and figures in it, so that rewording it keeps it accepted."""
    facts = NAME_OR_FIGURE.findall(COMMIT.sub("", gap.detail))
    return {key_of(gap.kind, gap.flow, fact, patch): 1 for fact in ("", *facts)}


def key_of(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
