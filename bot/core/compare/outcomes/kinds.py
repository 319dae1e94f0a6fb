"""The kinds of finding about outcomes, and about cases that come or go."""

from functools import partial

from bot.core.attempts import BROKEN
from bot.core.compare.declarations import Alike, FindingKind, Heading
from bot.core.compare.figures import byte_totals
from bot.core.compare.outcomes.failures import describe_failures, shared_error
from bot.core.words import quote, size

_failure = partial(FindingKind, rows="failures", subjects=shared_error, describe=describe_failures)
WHEELS = "it may come from the wheels"
_UNEXPLAINED = "no edit to their test files explains it"


def _new_failure_title(alike: Alike) -> str:
    count = len(alike.pairs)
    return f"{count:,} failures share this error" if count > 1 else "A new failure in {cases}"


def _describe_added(alike: Alike) -> str:
    if alike.findings[0].head_bytes is None:
        return describe_failures(alike)
    return size(byte_totals(alike.findings)[1])


NEW_FAILURE = _failure(
    "new_failure", _new_failure_title, "regressed", "new-failures", 10,
    as_regression=Heading("New Failure", "did not fail on the base"),
    as_change=Heading("Possible New Failure", WHEELS),
)  # fmt: skip
NEWLY_SKIPPED = _failure(
    "newly_skipped", "The runner now skips {cases}", "regressed", "new-failures", 20,
    as_regression=Heading("Newly Skipped|Newly Skipped", "the runner now gives up"),
    as_change=Heading("Newly Skipped|Newly Skipped", WHEELS),
)  # fmt: skip
UNMATCHED_FAILURE = _failure(
    "unmatched_failure", "A failure in {cases} with no result on the base", rank=40,
    as_change=Heading("Unmatched Failure", "no result on the base"),
)  # fmt: skip
CHANGED_FAILURE = _failure(
    "changed_failure", "A different failure in {cases}", "regressed", "new-failures", 50,
    as_regression=Heading("Worse Failure", "failed later on the base"),
    as_change=Heading("Changed Failure", "broken on the base in another way"),
)  # fmt: skip
FIXED = FindingKind(
    "fixed", "{cases} fixed", label="improved", rank=60,
    as_change=Heading("Fixed|Fixed", "", folded=True),
)  # fmt: skip
FLAKY = _failure(
    "flaky", "A flaky result in {cases}", rank=70,
    as_change=Heading("Flaky|Flaky", "", folded=True),
)  # fmt: skip
DISABLED = FindingKind(
    "disabled", "{cases} disabled", "regressed", rank=130,
    as_regression=Heading("Case No Longer Runs|Cases No Longer Run", _UNEXPLAINED, "NO LONGER RUN"),
    as_change=Heading("Disabled|Disabled"), subjects=lambda finding, pair: [""],
    describe=lambda alike: quote(alike.findings[0].detail),
)  # fmt: skip
REMOVED = FindingKind(
    "removed", "{cases} removed", "regressed", rank=140,
    as_regression=Heading("Case Vanished|Cases Vanished", _UNEXPLAINED, "VANISHED"),
    as_change=Heading("Removed|Removed"),
)  # fmt: skip
ADDED = FindingKind(
    "added", "{cases} added", rank=900, as_change=Heading("Added|Added"), describe=_describe_added,
    subjects=lambda finding, pair: [f"{finding.detail} {pair.head and pair.head.outcome}"],
    variant=(
        lambda finding, pair: pair.head and pair.head.outcome in BROKEN,
        _failure(
            "added", "{cases} added", rank=30,
            as_change=Heading("Failing New Case", "the base has no such case"),
        ),
    ),
)  # fmt: skip
RENAMED = FindingKind("renamed", "{cases} renamed", rank=910, as_change=Heading("Renamed|Renamed"))
NOT_REACHED = FindingKind(
    "not_reached", "{cases} not reached, after a test or its file ended early", "clean", rank=920
)
BROKEN_TRUNK = _failure(
    "broken_trunk", "The same failure on the base in {cases}", "clean", rank=930,
    as_change=Heading("", "fails alike on the base", "BROKEN TRUNK", folded=True),
)  # fmt: skip
