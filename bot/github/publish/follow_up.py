"""Starts the next publisher when no event will: after the bot's rerun, or for work left over."""

from collections.abc import Sequence
from datetime import timedelta

from bot.github.client.api import OutOfQuota, Refused, Unavailable
from bot.github.client.repository import Repository
from bot.github.publish.cursor import Cursor
from bot.github.settings import PUBLISHER

PAUSE = timedelta(minutes=1)
POLL_SECONDS = 30  # for each run, so that waiting takes 120 requests an hour
# Waiting is paid for by the minute, so all of it is bounded.
MAX_PAUSES = 3
LONGEST_WAIT = timedelta(hours=1)
LONGEST_RUN = timedelta(hours=6)


def plan_follow_up(cursor: Cursor, repository: Repository, *, go_on: bool) -> list[int] | None:
    """Returns the runs to wait for. An empty list asks for a pause, and None for no follow-up."""
    api = repository.api
    awaited = {run for runs in cursor.awaited.values() for run in runs}
    # A PR can go on waiting for one run after another has ended.
    known, started = repository.seen_runs(), cursor.unannounced
    awaited -= {r.id for r in known if not r.under_way and r.updated_at > started.get(r.id, "")}
    cursor.unannounced = {
        run: time for run, time in started.items() if run in awaited and time > api.ago(LONGEST_RUN)
    }
    is_due = cursor.queue or any(due <= api.ago(-PAUSE) for _, due in cursor.retries.values())
    if go_on or not is_due:
        cursor.pauses = 0
    if go_on or (is_due and cursor.pauses < MAX_PAUSES):
        cursor.pauses += 1
        return []
    return sorted(cursor.unannounced) or None


def follow_up(repository: Repository, runs: Sequence[int]) -> None:
    api, branch = repository.api, repository.home().default_branch
    deadline = api.now + LONGEST_WAIT
    api.sleep(POLL_SECONDS * len(runs) or PAUSE.total_seconds())
    while runs and all(_is_under_way(repository, run) for run in runs) and api.now < deadline:
        api.sleep(POLL_SECONDS * len(runs))
    repository.dispatch(PUBLISHER, branch)


def _is_under_way(repository: Repository, run: int) -> bool:
    try:
        return repository.run(run).under_way
    except (Unavailable, OutOfQuota):
        return True
    except Refused:
        return False
