"""Posts the verdict as a commit status, which is what branch protection should require.

A check run made with a workflow's token is lost from view when a label starts that workflow again.
"""

from bot.github.client.payloads import CommitStatus
from bot.github.live_pull import LivePull
from bot.github.publish.display import Display

CONTEXT = "Dr. PTE verdict"


def posted_status(pull: LivePull) -> CommitStatus | None:
    return pull.repository.status(pull.head, CONTEXT)


def write_status(pull: LivePull, display: Display) -> None:
    posted = posted_status(pull)
    state = "success" if display.passes else "failure" if display.conclusion else "pending"
    is_current = posted and (posted.state, posted.description) == (state, display.title)
    if not is_current and (posted or display.wants_status):
        link = {"target_url": display.url} if display.url else {}
        fields = {"context": CONTEXT, "state": state, "description": display.title, **link}
        pull.repository.add_status(pull.head, fields)
