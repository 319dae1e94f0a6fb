"""What a change of outcome means, for a case that both sides have."""

import re

from bot.core.delegation import Shift, delegates
from bot.core.report import Finding, finding
from bot.core.run import Case

BROKEN = ("failed", "skipped")
SERIALIZED = ("passed", "lowered", "no_kernel")
LOWERING_STAGES = ("export", "quantize", "lower", "serialize")

# What differs between two runs of one fault: folders, addresses, line numbers, node numbers,
# process ids and measured values. Small integers stay, since they are often error codes.
NOISE = re.compile(
    r"(?<![\w.])/(?:[^\s/]+/)+|0x[0-9a-f]{6,}|(?<=line )\d+|\.\w+:\d+|(?<=_)\d+|\bgw\d+"
    r"|-?\d+\.\d+(?:e[-+]?\d+)?|\d{4,}"
)


def signature(error: str) -> str:
    return NOISE.sub("", " ".join(error[:2000].split()))


def outcome_finding(base: Case, head: Case, shift: Shift) -> Finding | None:
    before, after = base.outcome, head.outcome
    if after == "unmeasured":
        return None
    if before == "unmeasured":
        return finding("unmatched_failure", head) if after == "failed" else None
    if after == "disabled":
        return None if before == "disabled" else finding("disabled", head, detail=head.error)
    if after == "failed":
        return _failed_again(base, head) if before == "failed" else newly_broken(head, base)
    if before == "disabled":
        return finding("added", head, detail="no longer disabled")
    if after == "skipped":
        if before == "failed":
            return finding("changed_failure", head, detail="failed, and is now skipped")
        return None if before == "skipped" else newly_broken(head, base)
    if before in BROKEN:
        return _recovered(base, head)
    if before == "passed" and after == "lowered" and delegates(base):
        return finding("new_failure", head, "regressed", detail="ran on the base; now only lowered")
    # Where delegation moved, its own finding tells the story.
    if after == "no_kernel" and before != "no_kernel" and not shift.lost:
        return finding("new_failure", head, "regressed", detail="a portable kernel is missing")
    if before == "no_kernel" and after == "passed" and not shift.gained:
        return finding("fixed", head, detail="now has its portable kernels")
    return None


def newly_broken(head: Case, base: Case | None = None) -> Finding:
    """A failure or a skip that the base's first run did not have."""
    reruns = [outcome for outcome in head.reruns if outcome != "unmeasured"]
    again = sum(outcome not in SERIALIZED for outcome in reruns)
    if base and head.outcome in base.reruns:
        return finding("flaky", head, detail="fails now and then on the base too")
    if reruns and not again:
        return finding("flaky", head, detail="failed once, and never in the reruns")
    detail = f"recurred in {again} of {len(reruns)} reruns" if again < len(reruns) else ""
    if head.outcome == "skipped":
        return finding("newly_skipped", head, "regressed", detail=detail)
    return finding("new_failure", head, "regressed", detail=detail)


def _failed_again(base: Case, head: Case) -> Finding:
    if _recovers(base) or _recovers(head):
        return finding("flaky", head, detail="fails now and then on the base too")
    same_words = base.error == head.error or signature(base.error) == signature(head.error)
    if base.stage != head.stage or not (same_words or head.stage == "timeout"):
        return finding("changed_failure", head)
    if base.max_error and head.max_error and not 0.1 < head.max_error / base.max_error < 10:
        return finding("changed_failure", head)
    return finding("broken_trunk", head, "clean")


def _recovered(base: Case, head: Case) -> Finding:
    if _recovers(base):
        return finding("flaky", head, detail="fails now and then on the base")
    if head.outcome == "passed":
        return finding("fixed", head)
    if head.outcome == "lowered" and base.stage in LOWERING_STAGES and delegates(head):
        return finding("fixed", head, detail="now lowers; not run")
    return finding("changed_failure", head, detail=f"{base.outcome} on the base; now not run")


def _recovers(case: Case) -> bool:
    return any(outcome in SERIALIZED for outcome in case.reruns)
