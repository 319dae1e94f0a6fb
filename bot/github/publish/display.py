"""Works out the comment, labels and check that a PR should have. Writes nothing."""

from dataclasses import dataclass
from datetime import timedelta

from bot.core.digests import digest_of
from bot.github import labels
from bot.github.comment_state import CommentState, LineNote, Result
from bot.github.live_pull import LivePull, is_planned
from bot.github.publish.pull_notes import notes_on, withheld_secrets
from bot.github.publish.pull_status import WAITING, PullStatus
from bot.report.templates import render

# Branch protection takes "skipped" as a pass, which is what a maintainer's `drpte: skip` means.
# None leaves the check in progress, and a status that is not listed fails.
CONCLUSIONS: dict[str, str | None] = {
    **dict.fromkeys((*WAITING, "waiting_ahead")),
    "clean": "success",
    "changed": "success",
    "uncovered": "neutral",
    "accepted": "success",
    "skipped": "skipped",
    "cancelled": "cancelled",
    "timed_out": "timed_out",
}
TITLES = {
    "no_run": "Not started. Push a commit, or close and reopen the PR.",
    "failed_ahead": "It holds a PR ahead of it in the merge queue, which did not pass.",
    "waiting_ahead": "Waiting for the PR ahead of it in the merge queue.",
}
START_DELAY = timedelta(minutes=2)  # how long GitHub may take to show a new commit's run


@dataclass(frozen=True)
class Display:
    status: str  # a verdict, "accepted", or a phase with no result
    text: str
    key: str  # changes with the text, except for its link to the publisher's run
    labels: frozenset[str]
    wants_comment: bool  # A comment that exists is kept up to date in any case.
    wants_status: bool  # A status or a check that exists is kept up to date too.
    line_notes: tuple[LineNote, ...]
    url: str
    is_covered: bool = True

    @property
    def title(self) -> str:
        return TITLES.get(self.status) or self.status.replace("_", " ").capitalize()

    @property
    def conclusion(self) -> str | None:
        is_partial = self.status == "changed" and not self.is_covered
        return "neutral" if is_partial else CONCLUSIONS.get(self.status, "failure")

    @property
    def state(self) -> str:
        """A commit status has fewer states than a check has conclusions."""
        return "success" if self.passes else "failure" if self.conclusion else "pending"

    @property
    def passes(self) -> bool:
        return self.conclusion in ("success", "neutral", "skipped")


def display_for(pull: LivePull, pull_status: PullStatus, state: CommentState) -> Display:
    head, github, notes = pull.head, pull.settings.github, list(notes_on(pull))
    result, acceptance = pull_status.result, state.acceptance
    accepted = bool(result and acceptance and acceptance.covers(result.concerns))
    status = "accepted" if accepted else result.verdict if result else pull_status.phase
    if status in ("regressed", "inconclusive", "failed"):
        notes += (note for note in withheld_secrets(pull) if not result or note not in result.text)
    text = render(
        "github/comment.md.j2",
        status=pull_status,
        shown=state.result,
        acceptance=acceptance,
        accepted=accepted,
        head=head,
        notes=notes,
        github=github,
        queued=pull.is_queued,
        measuring=next(filter(is_planned, pull.runs.values()), None),
    )
    wanted = set() if status in (*WAITING, "skipped") else {labels.INCONCLUSIVE}
    # A rerun leaves the labels as they were.
    if (shown := state.result) and (result or (status in WAITING and shown.head == head)):
        is_covered = acceptance and acceptance.covers(shown.concerns)
        wanted = {*shown.labels, labels.ACCEPTED} if is_covered else set(shown.labels)
    wants_status = status != "no_run" or pull.expects_a_run
    is_early = status == "no_run" and may_yet_start(pull)
    return Display(
        status=status,
        text=text.strip(),
        key=digest_of(status, result.key if result else text, acceptance, notes),
        labels=frozenset(wanted),
        wants_comment=wants_status
        and not is_early
        and bool(notes or _is_news(pull, status, result)),
        wants_status=wants_status,
        is_covered=not result or result.is_covered,
        line_notes=result.notes if result else (),
        url=result.url if result else pull_status.run.html_url if pull_status.run else "",
    )


def _is_news(pull: LivePull, status: str, result: Result | None) -> bool:
    """A run that is under way is no news, since its result may turn out to be none."""
    if status in ("pending", "awaiting_approval"):
        return False
    if pull.settings.github.silent_when_clean and status in ("clean", "uncovered", "skipped"):
        return False
    if status in ("no_run", "conflict", "skipped"):
        return pull.touches_code
    return not result or result.has_news


def may_yet_start(pull: LivePull) -> bool:
    is_new = pull.data.updated_at > pull.repository.api.ago(START_DELAY)
    return is_new and pull.expects_a_run
