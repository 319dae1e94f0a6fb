"""Findings from the signal-to-noise ratio, which only means something beside a precision."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from bot.core.attempts import can_pass
from bot.core.compare.declarations import Alike, Fact, FindingKind, Heading, Match
from bot.core.compare.matching.cases import model_changed
from bot.core.compare.precisions import (
    EXPECTED,
    has_no_float_reference,
    poor_db,
    precision_of,
    quantized_ops,
)
from bot.core.report import Finding
from bot.core.run import Case, Run
from bot.core.settings import Thresholds

NO_SIGNAL_DB, NO_NOISE_DB = -200, 200


def _describe(alike: Alike) -> str:
    first = alike.findings[0]
    words = f"from {first.base_value:.1f} dB to {first.head_value:.1f} dB"
    if first.head_value == NO_SIGNAL_DB:
        words += ", which stands for NaN or a wrong shape"
    if len(alike.findings) > 1:
        words = f"at {'worst' if first.kind == 'accuracy_lost' else 'best'} {words}"
    return f"{words} ({first.detail})" if first.detail else words


_kind, _heading = partial(FindingKind, describe=_describe), partial(Heading, label="new-failures")
_LOST = _heading("Accuracy Regression", "still passes, with less signal to noise", "ACCURACY")
#: Accuracy fell by `snr_db` or more, which regresses unless a coarser precision explains it.
ACCURACY_LOST = _kind("accuracy_lost", "Accuracy fell in {cases}", 200, _LOST)
#: Accuracy rose.
ACCURACY_GAINED = _kind("accuracy_gained", "Accuracy rose in {cases}", 600)


def _describe_wrong(alike: Alike) -> str:
    first = alike.findings[0]
    is_void = first.head_value == NO_SIGNAL_DB
    figure = "NaN, a wrong shape or no signal" if is_void else f"{first.head_value:.1f} dB"
    return f"{'at worst ' if len(alike.findings) > 1 else ''}{figure}, {first.detail}"


#: A case passes, but its accuracy has become poor for its precision.
WRONG_OUTPUT = FindingKind(
    "wrong_output",
    "Outputs are far from the float model's in {cases}",
    45,
    _heading("Wrong Output", "too noisy for its precision, though it passes"),
    Heading("Possible Wrong Output", "not shown to be the PR's doing"),
    rows="failures",
    describe=_describe_wrong,
)


class WrongOutputs:
    """Judges a passing case on its own, since a test's tolerance can exceed a small output."""

    def __init__(self, base: Run, thresholds: Thresholds) -> None:
        self._margin_db = thresholds.snr_db
        # A test that the PR renames is a new case with a model that the base has.
        self._by_model = defaultdict(list)
        for case in base.cases:
            if case.fingerprint:
                self._by_model[case.flow, case.fingerprint].append(case)

    def check(self, base: Case | None, head: Case, *, can_blame: bool) -> Finding | None:
        decibels = head.snr_db if head.steady_snr_db is None else head.steady_snr_db
        # Either the example or the calibration is unlike real data, and only the team knows which.
        if is_doubtful := head.is_file and (decibels or 0) >= poor_db(head):
            decibels = head.snr_db
        if head.outcome != "passed" or decibels is None or decibels >= poor_db(head):
            return None
        if base and can_pass(base) and base.snr_db is not None and poor_db(base) >= poor_db(head):
            return None  # any fall is `accuracy_lost`
        earlier = [base] if base else self._by_model.get((head.flow, head.fingerprint), [])
        as_poor = [case for case in earlier if self._was_as_poor(case, head, decibels)]
        if any(map(can_pass, as_poor)):
            return None
        return WRONG_OUTPUT.of(
            head,
            excused=bool(as_poor) or is_doubtful or not can_blame,
            detail=f"where {precision_of(head)} should give over {poor_db(head)} dB"
            + ("; an output steps, or the example is unlike the calibration data" * is_doubtful),
            base_value=poor_db(head),
            head_value=decibels,
        )

    def _was_as_poor(self, base: Case, head: Case, decibels: float) -> bool:
        if base.snr_db is not None:
            return (base.snr_db - poor_db(base)) - (decibels - poor_db(head)) < self._margin_db
        is_same_program = base.pte and head.pte and base.pte.digest == head.pte.digest
        return bool(is_same_program) and base.outcome in ("passed", "lowered")


def _compare(match: Match) -> Iterator[Finding]:
    base, head, limits = match.base, match.head, match.thresholds
    before, after = base.snr_db, head.snr_db
    if before is None or after is None or not (can_pass(base) and can_pass(head)):
        return
    old, new = precision_of(base), precision_of(head)
    cap = EXPECTED[old].rounding_db
    fall = min(before, cap) - min(after, cap)
    if not fall or not abs(fall) >= limits.snr_db:
        return
    if fall < 0 and has_no_float_reference(head) != has_no_float_reference(base):
        return  # It was measured against another model, which shows no gain.
    why = _explanation(base, head, fall - limits.snr_db) if fall > 0 else ""
    is_poor = after < EXPECTED[new].poor_db
    is_unsteady = head.steady_snr_db == NO_NOISE_DB and not head.is_file
    if fall > 0 and is_unsteady and model_changed(base, head):
        why, is_poor = "the new model is as noisy on its own", False
    detail = f"{why}, and poor for that precision" if why and is_poor else why
    if head.reference:
        model = "quantized model as exported" if has_no_float_reference(head) else "float model"
        detail = "; ".join(filter(None, (detail, f"against the {model}")))
    yield (ACCURACY_LOST if fall > 0 else ACCURACY_GAINED).of(
        head,
        excused=not match.is_seeded or (bool(why) and not is_poor),
        detail=detail,
        base_value=before,
        head_value=after,
    )


def _explanation(base: Case, head: Case, excess_db: float) -> str:
    """Names a choice of the PR that is bound to cost accuracy, such as a coarser precision."""
    old, new = precision_of(base), precision_of(head)
    order = list(EXPECTED)
    if order.index(new) > order.index(old):
        return f"now in {new}"
    # Each quantized tensor adds its own noise.
    before, after = quantized_ops(base), quantized_ops(head)
    if 0 < before < after and excess_db < 10 * math.log10(after / before):
        return "more of it is quantized"
    return ""


def _is_expected(case: Case, other: Case) -> bool:
    """Accuracy may vanish only with a change to the model, which may have no float output."""
    is_explained = model_changed(case, other) and "accuracy" not in case.unavailable
    return other.snr_db is not None and not is_explained


ACCURACY = Fact(
    "accuracy",
    "accuracy",
    _compare,
    20,
    ACCURACY_LOST.name,
    suppliers=("backends/test/harness/", "backends/test/suite/runner.py"),
    needs_a_run=True,
    is_recorded=lambda case: case.snr_db is not None,
    is_expected=_is_expected,
    gap="accuracy_missing",
)
