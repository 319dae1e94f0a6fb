"""Gives a PR's commit in the merge queue its verdict. A failure is explained in a reply.

A queue can be set to merge a whole group on its last commit's status. That commit is compared
with the one ahead, and shows none of its regressions. So it passes only if that one has.
"""

from dataclasses import replace

from bot.core.digests import digest_of
from bot.github.live_pull import CONTEXT
from bot.github.publish.display import TITLES, Display
from bot.github.queued_pull import QueuedPull
from bot.report.templates import render

QUEUE_MARKER = "<!-- drpte:queue "


def hold_on(queued: QueuedPull) -> str:
    """Returns the status that the entry ahead forces on this one, if it does."""
    ahead = queued.repository.status(queued.merge_base, CONTEXT)
    if (ahead and ahead.state == "success") or queued.is_merged(queued.merge_base):
        return ""
    return "failed_ahead" if ahead and ahead.state != "pending" else "waiting_ahead"


def held(display: Display, hold: str) -> Display:
    if not (hold and display.passes):
        return display
    text = f"{TITLES[hold]}\n\n{display.text}"
    return replace(display, status=hold, text=text, key=digest_of(display.key, hold))


def has_verdict(queued: QueuedPull, hold: str) -> bool:
    if not (posted := queued.final_status()):
        return False
    if posted.state == "success":
        return not hold
    return posted.description != TITLES["failed_ahead"] or hold == "failed_ahead"


def explain_failure(queued: QueuedPull, display: Display) -> None:
    marker = f"{QUEUE_MARKER}{queued.head} -->"
    # GitHub cancels runs whenever it rebuilds the queue, which is no news.
    if display.passes or display.conclusion in (None, "cancelled") or queued.has_posted(marker):
        return
    opening = render(
        "github/queue_reply.md.j2",
        head=queued.head,
        status=display.status,
        pull=queued.data,
        github=queued.settings.github,
    )
    queued.post_once(marker, f"\n{opening.strip()}\n\n{display.text}")
