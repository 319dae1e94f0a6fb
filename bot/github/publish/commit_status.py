"""Posts the verdict as a commit status, which is what branch protection should require.

GitHub stops showing a check that a workflow's token made, once a label starts that workflow again.
A commit has one status, so PRs that share a commit get the worst of their verdicts.
"""

import re
from collections.abc import Callable, Iterator, Mapping

from bot.github.client.payloads import CommitStatus
from bot.github.client.repository import ignoring
from bot.github.live_pull import CONTEXT, RUN_TITLE, LivePull
from bot.github.publish.display import Display

WORST_FIRST = ("failure", "pending", "success")
MAX_DESCRIPTION = 140


def write_status(
    pull: LivePull,
    display: Display,
    check_owner: int | None,
    display_of: Callable[[LivePull], Display | None],
) -> dict[int, int]:
    """Maps each PR on the commit to the other PR that decides its status."""
    posted, displays = pull.repository.status(pull.head, CONTEXT), {}
    try:
        for other in _others_on_commit(pull, posted, check_owner):
            if (theirs := display_of(other)) and theirs.wants_status:
                displays[other.number] = theirs
    except Exception:
        if pull.is_open and not display.passes:  # An old success must not stay.
            _post(pull, posted, {pull.number: display})
        raise
    if not displays or (pull.is_open and display.wants_status):
        displays[pull.number] = display
    worst = _post(pull, posted, displays)
    return dict.fromkeys(displays.keys() - {worst}, worst)


def _others_on_commit(
    pull: LivePull, posted: CommitStatus | None, check_owner: int | None
) -> Iterator[LivePull]:
    """GitHub lists no fork's PR by commit, so the numbers come from runs, check and status."""
    if pull.is_queued:
        return
    repository, runs = pull.repository, pull.repository.seen_runs()
    titles = (RUN_TITLE.fullmatch(run.display_title) for run in runs if run.head_sha == pull.head)
    numbers = {int(title[1]) for title in titles if title} | {check_owner or pull.number}
    numbers.update(map(int, re.findall(r"#(\d{1,9})", (posted and posted.description) or "")))
    for number in sorted(numbers - {pull.number}):
        with ignoring(404):
            other = LivePull(repository, pull.settings, repository.pull(number))
            if other.is_open and other.head == pull.head:
                yield other


def _post(pull: LivePull, posted: CommitStatus | None, displays: Mapping[int, Display]) -> int:
    """`displays` has each PR that counts for this commit. Returns the number of the worst."""
    worst = min(displays, key=lambda number: (WORST_FIRST.index(displays[number].state), number))
    display, description = displays[worst], displays[worst].title
    if len(displays) > 1:
        others = ", ".join(f"#{number}" for number in sorted(displays.keys() - {worst}))
        description = f"#{worst} (same commit as {others})"[: MAX_DESCRIPTION - 60]
        description += f": {display.title}"
    is_current = posted and (posted.state, posted.description) == (display.state, description)
    if not is_current and (posted or display.wants_status):
        link = {"target_url": display.url} if display.url else {}
        fields = {"context": CONTEXT, "state": display.state, "description": description, **link}
        pull.repository.add_status(pull.head, fields)
    return worst
