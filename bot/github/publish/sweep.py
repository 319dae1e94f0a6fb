"""Reconciles the PRs that are due.

All publishers share one concurrency group, so none race. The group drops pending runs, which
costs nothing: whichever run is left finds the same work, whatever event started it.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from bot.core.digests import digest_of
from bot.github.client.api import OutOfQuota, Refused, Unavailable
from bot.github.labels import label_catalogue
from bot.github.publish.cursor import Cursor
from bot.github.publish.follow_up import PAUSE
from bot.github.publish.reconcile import Publisher, Reconciliation, pull_digest
from bot.github.publish.report_links import MAX_PAGES

RESERVED_REQUESTS = 100  # All the repository's workflows share the quota.
RESERVED_FROM_BACKLOG = 500
TIME_ALLOWED = timedelta(minutes=10)
MAX_RETRIES = 5


@dataclass
class Sweep:
    publisher: Publisher
    cursor: Cursor
    failures: int = 0
    should_go_on: bool = False  # The sweep reached its own limits, and work is left.

    def work(self) -> Iterator[Reconciliation]:
        """A PR leaves the queue only when it is done, so this can stop anywhere."""
        api, cursor = self.publisher.repository.api, self.cursor
        deadline = api.now + TIME_ALLOWED
        self._create_labels()
        queue, followed = list(cursor.queue), set[tuple[int, int]]()
        due = list(dict.fromkeys([*queue, *cursor.backlog]))
        while due:
            number = due.pop(0)
            remaining = RESERVED_FROM_BACKLOG if api.remaining is None else api.remaining
            if api.now > deadline or len(self.publisher.reported) >= MAX_PAGES:
                self.should_go_on = not self.failures
                return
            if number not in queue and (self.failures or remaining < RESERVED_FROM_BACKLOG):
                return
            if remaining < RESERVED_REQUESTS:
                raise OutOfQuota("GitHub's rate limit is nearly used up")
            cursor.enqueue(number)
            if outcome := self._reconcile(number):
                for behind in sorted(outcome.behind - {number}):
                    cursor.enqueue(behind)
                    # Entries can change places, so each link is followed once.
                    if (number, behind) not in followed:
                        followed.add((number, behind))
                        queue.append(behind)
                        due = list(dict.fromkeys([behind, *due]))
                yield outcome

    def _reconcile(self, number: int) -> Reconciliation | None:
        cursor = self.cursor
        try:
            outcome = self.publisher.reconcile(number, cursor.comments.get(number, (0, ""))[0])
        except OutOfQuota:
            raise
        except SystemExit:
            cursor.queue.remove(number)  # This PR may have timed the job out, so others go first.
            cursor.queue.append(number)
            raise
        except Exception as error:  # No PR may hold up the rest.
            self._failed(number, error)
            return None
        cursor.retries.pop(number, None)
        cursor.pulls[number] = pull_digest(outcome.pull.data, outcome.pull.labels)
        for each, sibling in outcome.writes.siblings.items():
            cursor.siblings[each] = (sibling, cursor.pulls.get(sibling, ""))
        cursor.awaited.pop(number, None)
        if outcome.awaited:
            cursor.awaited[number] = outcome.awaited
        cursor.unannounced |= outcome.unannounced
        cursor.comments.pop(number, None)
        if outcome.comment and outcome.display and outcome.pull.is_open:
            cursor.comments[number] = outcome.comment, outcome.display.key
        if outcome.writes.was_denied:
            self.failures += 1
            cursor.put_off(number)
        elif not outcome.again:
            cursor.queue.remove(number)
        return outcome

    def _failed(self, number: int, error: Exception) -> None:
        self.failures += 1
        self.publisher.warn(f"PR {number} was not brought up to date: {error!r}")
        if isinstance(error, Refused) and error.status in (401, 403):
            self.cursor.put_off(number)
        elif not isinstance(error, Unavailable):
            # This error may repeat until the PR changes, so the retries are limited.
            self.cursor.queue.remove(number)
            self.cursor.awaited.pop(number, None)
            failed, _ = self.cursor.retries.pop(number, (0, ""))
            if failed < MAX_RETRIES:
                due = self.publisher.repository.api.ago(-PAUSE * 4**failed)
                self.cursor.retries[number] = (failed + 1, due)

    def _create_labels(self) -> None:
        wanted = digest_of(label_catalogue(self.publisher.settings))
        self.publisher.has_labels = self.cursor.labels == wanted
        with suppress(Refused, Unavailable):  # A PR that needs a label tries again and warns.
            self.publisher.create_labels()
            self.cursor.labels = wanted
