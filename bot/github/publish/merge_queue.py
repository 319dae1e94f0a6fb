"""Gives a PR's commit in the merge queue its verdict. A failure is explained in a reply."""

from collections.abc import Sequence

from bot.github.client.payloads import Comment, login_of
from bot.github.comment_state import MAX_COMMENT, cut_to
from bot.github.publish.commit_status import posted_status
from bot.github.publish.display import Display
from bot.github.queued_pull import QueuedPull
from bot.report.escaping import code

QUEUE_MARKER = "<!-- drpte:queue "


def has_verdict(queued: QueuedPull) -> bool:
    posted, runs = posted_status(queued), queued.runs.values()
    if not posted or posted.state == "pending" or any(run.under_way for run in runs):
        return False
    return all(run.updated_at <= posted.created_at for run in runs)


def explain_failure(queued: QueuedPull, display: Display, comments: Sequence[Comment]) -> None:
    # GitHub cancels runs whenever it rebuilds the queue, which is no news.
    if display.passes or display.conclusion in (None, "cancelled"):
        return
    marker, bot = f"{QUEUE_MARKER}{queued.head} -->", queued.settings.github.login
    if not any(login_of(each.user) == bot and each.body.startswith(marker) for each in comments):
        opening = (
            f"This PR did not pass the merge queue, as commit {code(queued.head[:7])}. "
            "Rebase it to see the same result here, and then fix or accept that."
        )
        body = cut_to(MAX_COMMENT, f"{marker}\n{opening}\n\n{display.text}")
        queued.repository.add_only_comment(queued.number, body, marker, bot)
