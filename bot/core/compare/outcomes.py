"""What a change of outcome means, for a case that both sides have."""

import re

from bot.core.compare.shifts import Shift, delegates
from bot.core.report import Finding, finding
from bot.core.run import Case, Failure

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


def failure_of(case: Case) -> Failure:
    return Failure(case.stage, case.error, case.max_error)


def same_failure(one: Failure, other: Failure) -> bool:
    if one.stage != other.stage:
        return False
    if one.max_error and other.max_error and not 0.1 < other.max_error / one.max_error < 10:
        return False
    return (
        one.stage == "timeout"
        or one.error == other.error
        or signature(one.error) == signature(other.error)
    )


def can_pass(case: Case) -> bool:
    return case.outcome == "passed" or "passed" in case.reruns


def outcome_finding(base: Case, head: Case, shift: Shift) -> Finding | None:
    before, after = base.outcome, head.outcome
    if after == "unmeasured":
        return None
    if before == "unmeasured":
        return finding("unmatched_failure", head) if after == "failed" else None
    if after == "disabled":
        return None if before == "disabled" else finding("disabled", head, detail=head.error)
    if before == "disabled" and after != "failed":
        return finding("added", head, detail="no longer disabled")
    if after in BROKEN:
        return _broken_again(base, head) if before in BROKEN else newly_broken(head, base)
    if before in BROKEN:
        return _recovered(base, head)
    if before == "passed" and after == "lowered" and delegates(base):
        return finding("new_failure", head, "regressed", detail="ran on the base; now only lowered")
    # Where delegation moved, its own finding tells the story.
    if after == "no_kernel" and before != "no_kernel" and not shift.lost:
        return finding("new_failure", head, "regressed", detail="a portable kernel is missing")
    if before == "no_kernel" and after == "passed" and not shift.gained:
        return finding("fixed", head, detail="now has its portable kernels")
    if _failures(head) and not _failures(base):
        return finding("flaky", head, detail="failed once, and passed when tried again")
    return None


def newly_broken(head: Case, base: Case | None = None) -> Finding:
    """A failure or a skip of a case that can pass on the base."""
    reruns = [outcome for outcome in head.reruns if outcome != "unmeasured"]
    again = sum(outcome not in SERIALIZED for outcome in reruns)
    if reruns and not again:
        return finding("flaky", head, detail="failed once, and never in the reruns")
    # A flake excuses only its own failure, and none that the head never gets past.
    if base and _recovers(head) and _fails_alike(base, head):
        return finding("flaky", head, detail="fails now and then on the base too")
    detail = f"recurred in {again} of {len(reruns)} reruns" if again < len(reruns) else ""
    if head.outcome == "skipped":
        return finding("newly_skipped", head, "regressed", detail=detail)
    return finding("new_failure", head, "regressed", detail=detail)


def _failures(case: Case) -> list[Failure]:
    first = [failure_of(case)] if case.outcome in BROKEN else []
    return [*first, *case.rerun_failures]


def _fails_alike(base: Case, head: Case) -> bool:
    known = _failures(base)
    return all(any(same_failure(old, new) for old in known) for new in _failures(head))


def _broken_again(base: Case, head: Case) -> Finding | None:
    if _recovers(base):
        return newly_broken(head, base)
    if _recovers(head):
        return finding("flaky", head, detail="always fails on the base")
    if base.outcome == head.outcome == "skipped":
        return None
    if base.outcome == "skipped":
        return newly_broken(head, base)
    if head.outcome == "failed" and _fails_alike(base, head):
        return finding("broken_trunk", head, "clean")
    if base.pte and not head.pte:
        return finding(
            "changed_failure", head, "regressed", detail="no longer gets as far as a PTE"
        )
    skipped = "failed, and is now skipped" if head.outcome == "skipped" else ""
    return finding("changed_failure", head, detail=skipped)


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
