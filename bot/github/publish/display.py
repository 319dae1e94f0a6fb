"""Works out the comment, labels and check that a PR should have. Writes nothing."""

from dataclasses import dataclass

from bot.core.digests import digest_of
from bot.github import labels
from bot.github.acceptance import Acceptance
from bot.github.comment_state import RESULT_END, RESULT_START, CommentState, Result
from bot.github.live_pull import LivePull
from bot.github.publish.pull_notes import notes_on
from bot.github.publish.pull_status import WAITING, PullStatus
from bot.report.templates import render

# Branch protection takes "skipped" as a pass, which is what a maintainer's `drpte: skip` means.
CONCLUSIONS = {
    "clean": "success",
    "changed": "success",
    "uncovered": "neutral",
    "accepted": "success",
    "skipped": "skipped",
    "cancelled": "cancelled",
    "timed_out": "timed_out",
}


@dataclass(frozen=True)
class Display:
    status: str  # a verdict, "accepted", or a phase with no result
    text: str
    key: str  # changes with the text, except for its link to the publisher's run
    labels: frozenset[str]
    conclusion: str | None  # None: the check is in progress
    wants_comment: bool  # A comment that exists is kept up to date in any case.

    @property
    def passes(self) -> bool:
        return self.conclusion in ("success", "neutral", "skipped")


def display_for(pull: LivePull, pull_status: PullStatus, state: CommentState) -> Display:
    head, github, notes = pull.head, pull.settings.github, list(notes_on(pull))
    result, acceptance = pull_status.result, state.acceptance
    accepted = bool(result and acceptance and acceptance.covers(result.concerns))
    status = "accepted" if accepted else result.verdict if result else pull_status.phase
    text = render(
        "github/comment.md.j2",
        status=pull_status,
        shown=state.result,
        acceptance=acceptance,
        accepted=accepted,
        head=head,
        notes=notes,
        github=github,
        result_start=RESULT_START,
        result_end=RESULT_END,
    )
    if result:
        wanted = _labels_of(result, acceptance)
    elif pull_status.phase in WAITING:
        wanted = set()
        if state.result and state.result.head == head:  # A rerun leaves the labels as they were.
            wanted = _labels_of(state.result, acceptance)
    else:
        wanted = set() if status == "skipped" else {labels.INCONCLUSIVE}
    quiet = status in ("clean", "uncovered", "pending", "awaiting_approval", "skipped")
    return Display(
        status=status,
        text=text.strip(),
        key=digest_of(status, result.key if result else text, acceptance, notes),
        labels=frozenset(wanted),
        conclusion=None if status in WAITING else CONCLUSIONS.get(status, "failure"),
        wants_comment=status != "no_run" and not (github.silent_when_clean and quiet and not notes),
    )


def _labels_of(result: Result, acceptance: Acceptance | None) -> set[str]:
    is_accepted = acceptance and acceptance.covers(result.concerns)
    return {*result.labels, labels.ACCEPTED} if is_accepted else set(result.labels)
