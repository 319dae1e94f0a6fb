"""What the two sides did with the same inputs: how far apart they answered, and how fast."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from bot.core.compare.declarations import Alike, Fact, FindingKind, Heading, Match, as_one_cause
from bot.core.compare.figures import is_past, largest
from bot.core.compare.matching.cases import replays_of
from bot.core.ids import DIRECT_FLOW, EXPORT_FLOW
from bot.core.report import Finding
from bot.core.run import DEFAULT_SUITES, Case, Replay
from bot.core.words import plain

IDENTICAL_DB = 200
ROUNDING_DB = 80  # above this, float32 outputs differ by rounding alone
CALIBRATION_HINT = "; check the calibration, and that the example inputs are like its data"
WEIGHTS = {
    True: "The float weights are the same",
    False: "The float weights differ too",
    None: "Whether the float weights differ is not known",
}


def _describe_outputs(alike: Alike) -> str:
    first = alike.findings[0]
    apart = f"{first.head_value:.1f} dB from the base's in"
    words = "nothing like the base's in" if first.head_value == -IDENTICAL_DB else apart
    # A regression's heading already says that the weights are the same.
    said = f". {WEIGHTS[True]}" if first.severity == "regressed" else ""
    detail = first.detail.replace(said, "")
    return f"{'at worst ' if len(alike.findings) > 1 else ''}{words} {detail}"


def _describe_time(alike: Alike) -> str:
    first = alike.findings[0]
    before, after = first.base_value or 0, first.head_value or 0
    times = (f"{ms:,.0f}" if ms >= 100 else f"{ms:.3g}" for ms in (before, after))
    return f"{largest(alike)}{' → '.join(times)} ms a call ({first.detail})"


_OTHER_ANSWERS = "the same inputs and weights give other answers"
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
SLOWER = _time("slower", "{cases} got slower", 205, _SLOW)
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
    # Two stored Runs can be given the other way round.
    turned = replays_of(match.head, match.base)
    turned = [replace(each, base_ms=each.head_ms, head_ms=each.base_ms) for each in turned]
    if replays := replays_of(match.base, match.head) or turned:
        yield from _compare_outputs(match, replays) if is_model(match.head) else ()
        yield from _compare_times(match, replays)


def _methods(match: Match, replays: list[Replay]) -> tuple[str, ...]:
    several = match.head.pte and len(match.head.pte.methods or ()) > 1
    return tuple(each.method for each in replays) if several else ()


def _compare_outputs(match: Match, replays: list[Replay]) -> Iterator[Finding]:
    apart = [r for r in replays if r.distance_db is not None and r.distance_db < ROUNDING_DB]
    if not apart:
        return
    worst = min(apart, key=lambda each: each.distance_db or 0)
    is_same = worst.same_weights
    if is_same is None and _matrices(match.base) == _matrices(match.head):
        is_same = True
    # A PR that quantizes is unlikely to retrain too.
    is_requantized = match.base.precision != match.head.precision and is_same is not False
    is_far = (worst.distance_db or 0) < match.thresholds.output_db
    is_miscalibrated = is_far and is_requantized and "int" in str(match.head.precision)
    yield OUTPUT_CHANGED.of(
        match.head,
        excused=not (is_far and (is_same or is_requantized)) or match.base.outcome == "failed",
        detail=f"{plain(worst.furthest)}. {WEIGHTS[is_same]}{CALIBRATION_HINT * is_miscalibrated}",
        base_value=IDENTICAL_DB,
        head_value=worst.distance_db,
        methods=_methods(match, [worst]),
    )


def _matrices(case: Case) -> set[str]:
    """The stored weights, less the biases and scales that calibration sets."""
    tensors = (case.pte and case.pte.tensors) or ()
    return {each.digest for each in tensors if each.shape is None or len(each.shape) > 1}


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
            if quick and is_past(quick, slow, least_ms, percent):
                moved.append((slow / quick, each))
        if moved:
            ratio, most = max(moved, key=lambda each: each[0])
            yield kind.of(
                match.head,
                excused=match.is_cured,
                detail=f"{ratio:.2f} times; noise {most.noise_percent or 0:.0f}%",
                base_value=most.base_ms,
                head_value=most.head_ms,
                methods=_methods(match, [most]),
            )


def _is_expected(case: Case, other: Case) -> bool:
    are_usable = all(has_run(each) or is_only_exported(each) for each in (case, other))
    if not (case.pte and other.pte and is_model(case) and are_usable):
        return False
    if replays_of(case, other) or replays_of(other, case):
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
