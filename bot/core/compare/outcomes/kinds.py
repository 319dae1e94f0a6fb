"""The kinds of finding about outcomes, and about cases that come or go."""

from functools import partial

from bot.core.attempts import BROKEN
from bot.core.compare.declarations import Alike, FindingKind, Heading, as_one_cause
from bot.core.compare.figures import byte_totals
from bot.core.compare.outcomes.failures import describe_failures, shared_error
from bot.core.words import quote, size

_failure = partial(FindingKind, rows="failures", subjects=shared_error, describe=describe_failures)
_failing = partial(Heading, label="new-failures")
WHEELS = "it may come from the wheels"
_UNEXPLAINED = "no edit to their test files explains it"


def _new_failure_title(alike: Alike) -> str:
    count = len(alike.pairs)
    return f"{count:,} failures share this error" if count > 1 else "A new failure in {cases}"


def _describe_added(alike: Alike) -> str:
    if alike.findings[0].head_bytes is None:
        return describe_failures(alike)
    return size(byte_totals(alike.findings)[1])


_NEW = _failing("New Failure", "did not fail on the base"), Heading("Possible New Failure", WHEELS)
#: A case fails, crashes or times out, and did not on the base, or a flow no longer works.
NEW_FAILURE = _failure("new_failure", _new_failure_title, 10, *_NEW)

_SKIPS = "Newly Skipped|Newly Skipped"
_SKIPPED = _failing(_SKIPS, "the runner now gives up"), Heading(_SKIPS, WHEELS)
#: The runner now gives up on a case, as when its export fails.
NEWLY_SKIPPED = _failure("newly_skipped", "The runner now skips {cases}", 20, *_SKIPPED)

_UNMATCHED = Heading("Unmatched Failure", "no result on the base")
#: A case fails, and the base never got as far as that case.
UNMATCHED_FAILURE = _failure(
    "unmatched_failure", "A failure in {cases} with no result on the base", 40, as_change=_UNMATCHED
)

_WORSE = _failing("Worse Failure", "failed later on the base")
_OTHER = Heading("Changed Failure", "broken on the base in another way")
#: A broken case fails in another way, which regresses only if it no longer yields a PTE.
CHANGED_FAILURE = _failure("changed_failure", "A different failure in {cases}", 50, _WORSE, _OTHER)

_FIXED = Heading("Fixed|Fixed", "", folded=True, label="improved")
#: A case that failed or was skipped now works.
FIXED = FindingKind("fixed", "{cases} fixed", 60, as_change=_FIXED)

_FLAKY = Heading("Flaky|Flaky", "", folded=True)
#: A failure did not recur, comes and goes on both sides, or is listed in `unstable`.
FLAKY = _failure("flaky", "A flaky result in {cases}", 70, as_change=_FLAKY)

#: A case is now marked to skip or fail, which regresses unless the PR's edits to tests explain it.
DISABLED = FindingKind(
    "disabled",
    "{cases} disabled",
    130,
    Heading("Case No Longer Runs|Cases No Longer Run", _UNEXPLAINED, "NO LONGER RUN"),
    Heading("Disabled|Disabled"),
    subjects=as_one_cause,
    describe=lambda alike: quote(alike.findings[0].detail),
)

_VANISHED = Heading("Case Vanished|Cases Vanished", _UNEXPLAINED, "VANISHED")
#: A case is gone, which regresses unless the PR's edits to tests explain it.
REMOVED = FindingKind("removed", "{cases} removed", 140, _VANISHED, Heading("Removed|Removed"))

_FAILING_NEW = Heading("Failing New Case", "the base has no such case")
#: The PR adds a case or a flow.
ADDED = FindingKind(
    "added",
    "{cases} added",
    900,
    as_change=Heading("Added|Added"),
    describe=_describe_added,
    subjects=lambda finding, pair: [f"{finding.detail} {pair.head and pair.head.outcome}"],
    variant=(
        lambda finding, pair: pair.head and pair.head.outcome in BROKEN,
        _failure("added", "{cases} added", 30, as_change=_FAILING_NEW),
    ),
)
#: An exported or native file has another name.
RENAMED = FindingKind("renamed", "{cases} renamed", 910, as_change=Heading("Renamed|Renamed"))
#: An earlier failure ended this case's test or file.
NOT_REACHED = FindingKind(
    "not_reached", "{cases} not reached, after a test or its file ended early", 920, is_change=False
)

#: A case fails in the same way on both sides.
BROKEN_TRUNK = _failure(
    "broken_trunk",
    "The same failure on the base in {cases}",
    930,
    as_change=Heading("", "fails alike on the base", "BROKEN TRUNK", folded=True),
    is_change=False,
)
