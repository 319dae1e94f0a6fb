"""What the attempts at a case came to."""

import re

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


def recovers(case: Case) -> bool:
    return any(outcome in SERIALIZED for outcome in case.reruns)
