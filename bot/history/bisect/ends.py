"""Why the two ends show nothing to follow: there is none, or one of them cannot show it."""

from collections.abc import Iterator

from bot.core.attempts import BROKEN
from bot.core.compare.outcomes.failures import failure_words
from bot.core.errors import InputError
from bot.core.patterns import Patterns
from bot.core.report import Comparison, Pair
from bot.core.run import Case
from bot.core.words import case_name, listed, named

MOST_REASONS = 2
MOVE_GOOD = "Move GOOD to a commit on which it works."
MOVE_BAD = "Move BAD back to a commit on which it works."


class CannotTell(InputError):
    """The finding that was asked for may be there, but the two ends cannot show it."""


def nothing_to_seek(ends: Comparison, kinds: list[str], pattern: str, kind: str) -> InputError:
    what = f"finding {named(kind)}" if kind else "finding" if pattern else "regression"
    what += f" in a case that matches {named(pattern)}" if pattern else ""
    what += f" between {ends.base.name} and {ends.head.name}"
    others = [f"With --kind, choose from {listed(kinds, 12)}."] if kinds else []
    reasons = list(_blind_spots(ends, pattern))[:MOST_REASONS]
    unseen = (*ends.report.gaps, *ends.report.not_compiled)
    reasons += [f"Not measured: {gap.sentence}" for gap in unseen[:MOST_REASONS]]
    if reasons:
        return CannotTell(" ".join([f"Cannot tell whether there is a {what}.", *reasons, *others]))
    return InputError(" ".join([f"There is no {what}.", *others]))


def _blind_spots(ends: Comparison, pattern: str) -> Iterator[str]:
    for end, run, move in (("GOOD", ends.base, MOVE_GOOD), ("BAD", ends.head, MOVE_BAD)):
        for name, flow in run.flows.items():
            if flow.error:
                yield f"{named(name)} does not work on {end}. {move}"
    patterns = Patterns([pattern])
    # A file or an export that fails as a whole hides its cases, whatever their names.
    whole = [p for p in ends.pairs if any(c and c.stage == "collect" for c in (p.base, p.head))]
    asked = [
        pair
        for pair in ends.pairs
        if not pattern or any(case and patterns.matching(case) for case in (pair.base, pair.head))
    ]
    yield from dict.fromkeys(filter(None, (_blind_spot(p, bool(pattern)) for p in whole + asked)))


def _blind_spot(pair: Pair, is_named: bool) -> str:
    name, base, head = case_name(pair.id), _trouble(pair.base), _trouble(pair.head)
    if base and head:
        # A large suite always has cases that fail on both ends, so only a named one counts.
        return f"On both ends, {name} {head}. Move both to where it works." if is_named else ""
    if base:
        return f"On GOOD, {name} {base}. {MOVE_GOOD}"
    if head and (pair.base or is_named or (pair.head and pair.head.stage == "collect")):
        return f"On BAD, {name} {head}. {MOVE_BAD}"
    if not pair.head:
        return f"BAD lacks {name}, which may be renamed. Move BAD back to a commit that has it."
    if not pair.base and is_named:
        return f"GOOD lacks {name}, which may be renamed. Move GOOD on to a commit that has it."
    return ""


def _trouble(case: Case | None) -> str:
    if case and case.outcome in ("unmeasured", "disabled"):
        return f"is {case.outcome}"
    if case and case.outcome in BROKEN and not case.pte:
        return f"is broken: {failure_words(case).rstrip('.')}"
    return ""
