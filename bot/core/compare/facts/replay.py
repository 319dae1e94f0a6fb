"""What the two sides did with the same inputs: how far apart they answered, and how fast."""

from collections.abc import Iterator
from functools import partial

from bot.core.compare.declarations import Alike, Fact, FindingKind, Heading, Match, as_one_cause
from bot.core.compare.figures import LEAST_LOAD_MS, is_past, largest
from bot.core.compare.matching.cases import replays_either_way
from bot.core.compare.precisions import poor_db
from bot.core.ids import DIRECT_FLOW, EXPORT_FLOW
from bot.core.report import Finding
from bot.core.run import DEFAULT_SUITES, Case, Replay, TopTokens
from bot.core.words import milliseconds, named, plain

IDENTICAL_DB = 200
ROUNDING_DB = 80  # above this, float32 outputs differ by rounding alone
# Near ties may change this share of a decoder's top tokens, counted among at least so many.
SHARE_AT_ONE_PRECISION, SHARE_ACROSS_PRECISIONS, FEWEST_TOKENS = 1 / 8, 1 / 4, 64
QUANTIZING_HINT = "; check the quantization, and that the example inputs are like real data"
PHASES = {"prefill": "a prefill", "decode": "a decode step", "load": "to load"}
WEIGHTS = {
    True: "The float weights are the same",
    False: "The float weights differ too",
    None: "Whether the float weights differ is not known",
}


def _describe_outputs(alike: Alike) -> str:
    first = alike.findings[0]
    apart = f"{first.head_value:.1f} dB from the base's in"
    words = "nothing like the base's in" if first.head_value == -IDENTICAL_DB else apart
    return f"{'at worst ' if len(alike.findings) > 1 else ''}{words} {first.detail}"


def _describe_time(alike: Alike) -> str:
    first = alike.findings[0]
    before, after = first.base_value or 0, first.head_value or 0
    return f"{largest(alike)}{milliseconds(before)} → {milliseconds(after)} ms {first.detail}"


_OTHER_ANSWERS = "the same inputs give other answers, and no new weights were seen"
#: The same inputs give other outputs, which regresses if they are far apart with no new weights.
OUTPUT_CHANGED = FindingKind(
    "output_changed",
    "Outputs differ in {cases}",
    105,
    Heading("Output Regression", _OTHER_ANSWERS, "OUTPUTS", label="new-failures"),
    Heading("Changed Output", "on the same inputs", "CHANGED OUTPUTS"),
    subjects=lambda finding, _: [finding.detail.rpartition(". ")[2]],
    describe=_describe_outputs,
)

_time = partial(FindingKind, subjects=as_one_cause, describe=_describe_time)
_SLOW = Heading("Slower Model", "timed in turns, on one thread of the runner", "SPEED")
_FAST = Heading("Faster Model", label="improved")
#: A call or a load takes longer, past the time thresholds and the noise.
SLOWER = _time("slower", "{cases} got slower", 205, _SLOW)
#: A call or a load is quicker.
FASTER = _time("faster", "{cases} got faster", 605, as_change=_FAST)


def has_run(case: Case) -> bool:
    is_answered = case.outcome == "passed" or case.stage == "compare"
    return is_answered and bool(case.pte) and case.flow != DIRECT_FLOW


def is_only_exported(case: Case) -> bool:
    return case.flow == EXPORT_FLOW and case.outcome in ("lowered", "no_kernel")


def is_model(case: Case) -> bool:
    """Whether a case is outside the default suites, whose tiny calls have a reference already."""
    return case.test.partition("/")[0] not in DEFAULT_SUITES or not case.test_id.name


def _compare(match: Match) -> Iterator[Finding]:
    if replays := replays_either_way(match.base, match.head):
        yield from _compare_outputs(match, replays) if is_model(match.head) else ()
        yield from _compare_times(match, replays)


def _methods(match: Match, replays: list[Replay]) -> tuple[str, ...]:
    several = match.head.pte and len(match.head.pte.methods or ()) > 1
    return tuple(each.method for each in replays if each.method) if several else ()


def _compare_outputs(match: Match, replays: list[Replay]) -> Iterator[Finding]:
    apart = [r for r in replays if r.distance_db is not None and r.distance_db < ROUNDING_DB]
    if not apart:
        return
    worst = min(apart, key=lambda each: (not _is_far(each, match), each.distance_db or 0))
    is_far, is_same = _is_far(worst, match), worst.same_weights
    weights = WEIGHTS[is_same]
    if worst.dropped_weights:
        weights += f", less {worst.dropped_weights:,} that it no longer reads"
    if worst.reordered_weights:
        weights += f", but for the order of the values in {worst.reordered_weights:,}"
    is_quantized = match.base.precision != match.head.precision and "int" in str(
        match.head.precision
    )
    if is_far and is_quantized and is_same is not False:
        weights += QUANTIZING_HINT
    tokens = f"; {top_token_words(worst.top_tokens, worst.furthest)}" if worst.top_tokens else ""
    others = sorted((each for each in apart if each is not worst), key=lambda r: r.distance_db or 0)
    also = "".join(f"; {named(r.method)} is {r.distance_db:.1f} dB away" for r in others[:3])
    yield OUTPUT_CHANGED.of(
        match.head,
        excused=not is_far or is_same is False or match.base.outcome == "failed",
        detail=f"{plain(worst.furthest)}{tokens}{also}. {weights}",
        base_value=IDENTICAL_DB,
        head_value=worst.distance_db,
        methods=_methods(match, [worst]),
    )


def top_token_words(tokens: TopTokens, already_said: str = "") -> str:
    agree = f"{tokens.compared - tokens.differing:,} of {tokens.compared:,} top tokens agree"
    first = f", and the first to differ is at position {tokens.first:,}"
    where = "" if tokens.on in already_said else f" on {plain(tokens.on)}"
    return agree + where + first * bool(tokens.differing)


def _is_far(replay: Replay, match: Match) -> bool:
    """A sound quantization can move a decoder's scores far, and leave most of its choices."""
    decibels, tokens = replay.distance_db or 0, replay.top_tokens
    is_far = decibels < match.thresholds.output_db
    if not tokens:
        return is_far
    is_same_precision = match.base.precision == match.head.precision
    share = tokens.differing / max(tokens.compared, FEWEST_TOKENS)
    is_poor = decibels < min(poor_db(match.base), poor_db(match.head))
    return (
        (is_far and (is_same_precision or is_poor))
        or (is_poor and share > 0)
        or share > (SHARE_AT_ONE_PRECISION if is_same_precision else SHARE_ACROSS_PRECISIONS)
    )


def _compare_times(match: Match, replays: list[Replay]) -> Iterator[Finding]:
    limits = match.thresholds
    for kind, order in ((SLOWER, 1), (FASTER, -1)):
        moved = []
        for each in replays:
            quick, slow = (each.base_ms or 0, each.head_ms or 0)[::order]
            # Noise must not carry it over the threshold, nor excuse what lies well past it.
            percent = max(limits.time_percent, limits.time_percent / 2 + (each.noise_percent or 0))
            # The default suites' tensors are tiny, so a kernel counts once its time doubles.
            least_ms = limits.time_ms if is_model(match.head) else min(limits.time_ms, quick)
            least_ms = max(least_ms, LEAST_LOAD_MS) if each.phase == "load" else least_ms
            if quick and is_past(quick, slow, least_ms, percent):
                moved.append((slow / quick, each))
        if moved:
            ratio, most = max(moved, key=lambda each: each[0])
            figures = f"{ratio:.2f} times; noise {most.noise_percent or 0:.0f}%"
            yield kind.of(
                match.head,
                excused=match.is_cured,
                detail=f"{PHASES.get(most.phase, 'a call')} ({figures})",
                base_value=most.base_ms,
                head_value=most.head_ms,
                methods=_methods(match, [most]),
            )


def _is_expected(case: Case, other: Case) -> bool:
    are_usable = all(has_run(each) or is_only_exported(each) for each in (case, other))
    if not (case.pte and other.pte and is_model(case) and are_usable):
        return False
    if replays_either_way(case, other):
        return False
    computing = {name for name, each in (case.pte.methods or {}).items() if each.computes}
    return case.pte.digest != other.pte.digest and not computing.isdisjoint(other.pte.methods or ())


REPLAY = Fact(
    "replay",
    "outputs and time beside the base's",
    _compare,
    25,
    OUTPUT_CHANGED.name,
    is_recorded=lambda case: False,
    is_expected=_is_expected,
)
