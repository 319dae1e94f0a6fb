"""Brings an acceptance of format 1 to the current format.

Format 1 stored too little to tell a failure from a worse one, and hashed each gap's wording. The
result that was accepted is still in the comment, and supplies the rest.
"""

import re
from collections import Counter

from msgspec.structs import replace

from bot.core.attempts import BROKEN, signature
from bot.core.compare.outcomes.failures import error_line
from bot.core.report import Comparison, Finding
from bot.core.run import Case, Gap
from bot.core.words import quote
from bot.github import acceptance
from bot.github.acceptance import COMMIT, CONCERNS_FORMAT, FAILURES, Acceptance, key_of

LIST_ITEM = re.compile(r"^- (.*)", re.MULTILINE)
MAX_ERROR = re.compile(r"max error `?(\d+(?:\.\d+)?(?:e[-+]\d+)?)")


def migrated(old: Acceptance, shown: str, comparison: Comparison, patch: str) -> Acceptance:
    """`shown` is the text of the last result that the comment had."""
    old_keys: Counter[str] = Counter()  # today's concerns, as format 1 keyed them
    kept: Counter[str] = Counter()
    for finding, head in acceptance.findings_to_accept(comparison):
        now = acceptance.finding_concerns(finding, head)
        if head and head.outcome in BROKEN and finding.kind in FAILURES:
            key = _failure_key(finding, head)
            old_keys[key] += 1
            if key in old.concerns and _was_shown(head, shown):
                kept.update(now)
        elif finding.follows_lost_delegation:  # Format 1 counted it as part of that loss.
            kept.update(now)
        else:
            old_keys.update(now)
            if now.keys() <= old.concerns.keys():
                kept.update(acceptance.flow_concerns(finding, patch))
    for gap in comparison.report.gaps:
        old_keys[_gap_key(gap, gap.detail, patch)] += 1
        for wording in {gap.detail, *LIST_ITEM.findall(shown)}:
            if _gap_key(gap, wording, patch) in old.concerns:
                kept.update(acceptance.gap_concerns(replace(gap, detail=wording), patch))
    is_same_set = len(old_keys) > 1 and acceptance.condensed(old_keys) == old.concerns != old_keys
    covered = acceptance.concerns(comparison, patch) if is_same_set else old.concerns | kept
    return replace(old, concerns=covered, format=CONCERNS_FORMAT)


def _failure_key(finding: Finding, head: Case) -> str:
    stage = "" if finding.kind == "newly_skipped" else head.stage or ""
    return key_of(finding.kind, finding.case, stage)


def _gap_key(gap: Gap, wording: str, patch: str) -> str:
    return key_of(gap.kind, gap.flow, COMMIT.sub("", wording), patch)


def _was_shown(head: Case, shown: str) -> bool:
    if head.stage == "compare" and head.max_error is not None:
        return head.max_error <= 2 * max(map(float, MAX_ERROR.findall(shown)), default=0)
    words = signature(quote(error_line(head.error)).strip("`…"))
    return any(words in signature(item) for item in LIST_ITEM.findall(shown))
