"""Ops that leave or enter a delegate, and the partitioner's reasons."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from bot.core.compare.declarations import Alike, Fact, FindingKind, Heading, Match, as_one_cause
from bot.core.compare.figures import total
from bot.core.compare.matching.shifts import delegates
from bot.core.compare.outcomes.failures import COMPANION
from bot.core.ids import FILES_FLOW
from bot.core.report import Finding, Pair
from bot.core.run import Case, Fallback
from bot.core.words import counted, in_full, quote

FEW_OPS = 5


def _ops(finding: Finding, pair: Pair) -> list[str]:
    return [op for op in finding.ops if not COMPANION.search(op)] or list(finding.ops)


def new_fallbacks(op: str, base: Case, head: Case) -> list[Fallback]:
    """The head's fallbacks of an op that the base did not have for the same reason."""
    before, after = ([each for each in case.fallbacks if each.op == op] for case in (base, head))
    growth: Counter[str] = Counter()
    for sign, fallbacks in ((-1, before), (1, after)):
        for each in fallbacks:
            growth[each.reason] += sign * each.count
    known = set(before)
    return [each for each in after if growth[each.reason] > 0 and each not in known]


def _why_no_reason(head: Case) -> str:
    if why := head.unavailable.get("reasons"):
        return f"not recorded: {quote(why)}"
    if head.flow == FILES_FLOW:
        return "a file holds no reason; `drpte run` with `export` records it"
    if head.fallbacks:
        return "the partitioner gave no new reason"
    return "these results hold no reason; `drpte run` records it"


def _describe_loss(alike: Alike) -> str:
    """The commonest reason, and a line of a model that it applied to."""
    sides = [(pair.base, pair.head) for pair in alike.pairs if pair.base and pair.head]
    fallbacks = [each for both in sides for each in new_fallbacks(alike.subject, *both)]
    reasons = Counter(each.reason for each in fallbacks)
    if not reasons:
        return _why_no_reason(sides[0][1])
    reason = max(reasons, key=lambda reason: (bool(reason), reasons[reason]))
    words = quote(reason) or "the partitioner gave no reason"
    if others := sum(map(bool, reasons)) - bool(reason):
        words += f" and {counted(others, 'other reason')}"
    source = next((each.source for each in fallbacks if each.reason == reason and each.source), "")
    return f"{words}, at {quote(source, 120)}" if source else words


def _is_total_loss(finding: Finding, pair: Pair) -> bool:
    """For a test of one op or a few, the ops' names say more."""
    if not pair.head or delegates(pair.head):
        return False
    return pair.head.is_file or len(_ops(finding, pair)) > FEW_OPS


def _describe_total_loss(alike: Alike) -> str:
    head, ops = alike.pairs[0].head, total([alike.findings[0].ops])
    reasons = Counter(each.reason for each in (head.fallbacks if head else ()) if each.reason)
    words = f"{in_full(ops)} fell back"
    commonest = max(reasons, key=reasons.__getitem__, default="")
    return f"{words}. The commonest reason: {quote(commonest)}" if commonest else words


def _describe_gain(alike: Alike) -> str:
    """The dtypes in which a delegate now has the op, or else the ops that stand for it there."""

    def inside(case: Case) -> Counter[tuple[str, str]]:
        lines = (each for each in case.graph or () if each.kind in ("delegated", "backend_kernel"))
        return Counter((each.name, each.dtype) for each in lines)

    words: list[str] = []
    for base, head in ((pair.base, pair.head) for pair in alike.pairs):
        if base and head and base.graph is not None:
            entered = inside(head) - inside(base)
            words += [dtype for op, dtype in entered if op == alike.subject] or [
                f"{dtype}, as {op}" for op, dtype in entered if not COMPANION.search(op)
            ]
    return in_full(dict.fromkeys(words))


_kind = partial(FindingKind, rows="ops", subjects=_ops)
_LOST = "Op Lost Delegation|Ops Lost Delegation"
#: An op fell back to portable kernels, which regresses unless that cures a failure.
DELEGATION_LOST = _kind(
    "delegation_lost",
    "{subject} fell back in {cases}",
    110,
    Heading(_LOST, "now on portable kernels", "LOST DELEGATION", label="delegation-lost"),
    describe=_describe_loss,
    variant=(
        _is_total_loss,
        FindingKind(
            "delegation_lost",
            "Nothing is delegated any more in {cases}",
            109,
            Heading("Undelegated Model", "", "NOTHING DELEGATED"),
            subjects=as_one_cause,
            describe=_describe_total_loss,
        ),
    ),
)
# A gain explains the sizes and kernels that move with it, so it ranks ahead of them.
_GAINED = "Op Gained Delegation|Ops Gained Delegation"
#: An op is newly delegated.
DELEGATION_GAINED = _kind(
    "delegation_gained",
    "{subject} is newly delegated in {cases}",
    120,
    as_change=Heading(_GAINED, "check that each is meant", "NEWLY DELEGATED", label="improved"),
    describe=_describe_gain,
)


def _compare(match: Match) -> Iterator[Finding]:
    head, shift = match.head, match.shift
    if shift.lost:
        yield DELEGATION_LOST.of(
            head,
            excused=match.is_cured,  # leaving a delegate is a fair way to cure a wrong result
            ops=dict(shift.lost),
            detail="no portable kernel, so it cannot run" if head.outcome == "no_kernel" else "",
            methods=shift.losers,
        )
    if shift.gained:
        yield DELEGATION_GAINED.of(head, ops=dict(shift.gained), methods=shift.gainers)


_fact = partial(Fact, shown_with=DELEGATION_LOST.name)
DELEGATION = _fact(
    "delegation", "delegated ops", _compare, 10, suppliers=("exir/lowered_backend_module.py",)
)
REASONS = _fact(
    "reasons", "the partitioner's reasons", order=11, suppliers=("exir/backend/utils.py",)
)
