"""Finds the PRs on which anything happened since the last publisher ran, and reconciles them.

All publishers share one concurrency group, so none race. The group drops pending runs, which
costs nothing: whichever run is left finds the same work, whatever event started it.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from bot.core.digests import digest_of
from bot.github.client.api import PAGE_SIZE, OutOfQuota, Refused, Unavailable
from bot.github.client.payloads import Comment, WorkflowRun, iso, login_of
from bot.github.client.repository import ignoring
from bot.github.commands.runner import commands_in
from bot.github.labels import label_catalogue
from bot.github.live_pull import RERUN_WINDOW, RUN_TITLE
from bot.github.publish.cursor import Cursor
from bot.github.publish.reconcile import Publisher, Reconciled, pull_digest

OVERLAP = timedelta(minutes=5)  # GitHub's lists lag behind its writes.
RESERVED_REQUESTS = 100  # All the repository's workflows share the quota.
TIME_ALLOWED = timedelta(minutes=10)
RETRY_WAIT = timedelta(minutes=10)  # shorter than the time between scheduled runs
MAX_RETRIES = 5


@dataclass
class Sweep:
    publisher: Publisher
    cursor: Cursor
    failures: int = 0

    def __post_init__(self) -> None:
        self._repository = self.publisher.repository
        self._github = self.publisher.settings.github

    def discover(self, *, old_runs: bool) -> None:
        """Queues the PRs that changed. If this raises, the cursor must not be saved."""
        since = iso(self._repository.api.now, before=OVERLAP)
        changes = [*self._changed_pulls(), *self._commands(), *self._changed_runs(old_runs)]
        now = iso(self._repository.api.now)
        changes += [(due, number) for number, (_, due) in self.cursor.retries.items() if due <= now]
        for number, (sibling, seen) in list(self.cursor.siblings.items()):
            if self.cursor.pulls.get(sibling, "") != seen:  # The check may be free now.
                changes.append((now, number))
                del self.cursor.siblings[number]
        for _, number in sorted(changes):
            self.cursor.enqueue(number)
        self.cursor.since = since
        self.cursor.forget_the_oldest()

    def work(self) -> Iterator[tuple[int, Reconciled]]:
        """A PR leaves the queue only when it is done, so this can stop anywhere."""
        api, cursor = self._repository.api, self.cursor
        deadline = api.now + TIME_ALLOWED
        self._create_labels()
        for number in list(cursor.queue):
            if api.remaining is not None and api.remaining < RESERVED_REQUESTS:
                raise OutOfQuota("GitHub's rate limit is nearly used up")
            if api.now > deadline:
                return
            try:
                outcome = self.publisher.reconcile(number)
            except OutOfQuota:
                raise
            except SystemExit:
                cursor.queue.remove(number)  # If it timed the job out, others go first next time.
                cursor.queue.append(number)
                raise
            except Exception as error:  # No PR may hold up the rest.
                self._failed(number, error)
                continue
            cursor.retries.pop(number, None)
            cursor.pulls[number] = outcome.pull_digest
            if sibling := outcome.sibling:
                cursor.siblings[number] = (sibling, cursor.pulls.get(sibling, ""))
            cursor.awaited[number] = outcome.awaited
            if not outcome.awaited:
                del cursor.awaited[number]
            if not outcome.again:
                cursor.queue.remove(number)
            yield number, outcome

    def _failed(self, number: int, error: Exception) -> None:
        self.failures += 1
        self.publisher.warn(f"PR {number} was not brought up to date: {error!r}")
        denied = isinstance(error, Refused) and error.status in (401, 403)
        if not denied and not isinstance(error, Unavailable):
            # This error may repeat until the PR changes, so the retries are limited.
            self.cursor.queue.remove(number)
            self.cursor.awaited.pop(number, None)
            failed, _ = self.cursor.retries.pop(number, (0, ""))
            if failed < MAX_RETRIES:
                due = iso(self._repository.api.now + RETRY_WAIT)
                self.cursor.retries[number] = (failed + 1, due)

    def pulls_of(self, run: WorkflowRun) -> list[int]:
        """For a fork, GitHub links a run to no PR. The title is only a hint of where to look."""
        if run.event != "pull_request" or run.conclusion == "skipped":
            return []
        if title := RUN_TITLE.fullmatch(run.display_title):
            if title[2]:
                return []
            if int(title[1]) in self.cursor.pulls:
                return [int(title[1])]
        if not run.head_repository or not run.head_branch:
            return []
        pulls = self._repository.pulls_from(login_of(run.head_repository.owner), run.head_branch)
        return [pull.number for pull in pulls if pull.head.sha == run.head_sha]

    def _create_labels(self) -> None:
        wanted = digest_of(label_catalogue(self.publisher.settings))
        self.publisher.has_labels = self.cursor.labels == wanted
        with ignoring(403):
            self.publisher.create_labels()
            self.cursor.labels = wanted

    def _changed_pulls(self) -> Iterator[tuple[str, int]]:
        for page in self._repository.pulls_by_update():
            for pull in page:
                if pull.updated_at < self.cursor.since:
                    return
                known = self.cursor.pulls.get(pull.number)
                self.cursor.pulls[pull.number] = current = pull_digest(pull, pull.label_names)
                if known != current and (known or pull.state == "open"):
                    yield pull.updated_at, pull.number

    def _commands(self) -> Iterator[tuple[str, int]]:
        for comment in self._repository.comments_since(self.cursor.since):
            if comment.id not in self.cursor.commands and (
                number := self.pull_commanded_by(comment)
            ):
                self.cursor.commands.append(comment.id)
                yield comment.created_at, number

    def pull_commanded_by(self, comment: Comment) -> int | None:
        on_pull = re.search(r"/pull/(\d+)#", comment.html_url)
        if on_pull and commands_in(comment, self._github.prefix, self._github.login):
            return int(on_pull[1])
        return None

    def _changed_runs(self, old_runs: bool) -> Iterator[tuple[str, int]]:
        runs = {run.id: run for run in self._listed_runs(old_runs)}
        # A rerun that the bot started ends with no event, and is listed by its first attempt.
        for number, awaited in self.cursor.awaited.items():
            for run_id in awaited:
                if run_id not in runs:
                    with ignoring(404):
                        runs[run_id] = self._repository.run(run_id)
                run = runs.get(run_id)
                if not run or run.progress != self.cursor.runs.get(run_id):
                    yield (run.updated_at if run else ""), number
        for run in runs.values():
            known, self.cursor.runs[run.id] = self.cursor.runs.get(run.id), run.progress
            if known != run.progress and run.updated_at >= self.cursor.began:
                yield from ((run.updated_at, number) for number in self.pulls_of(run))

    def _listed_runs(self, old_runs: bool) -> Iterable[WorkflowRun]:
        long_lists = []
        for workflow in self._github.workflows:
            for index, page in enumerate(self._repository.run_pages(workflow)):
                yield from page
                if index == 0 and len(page) == PAGE_SIZE:
                    long_lists.append(workflow)
                if not page or page[-1].created_at < self.cursor.since:
                    break
        if old_runs and long_lists:
            yield from self._next_page_of_old_runs(long_lists)

    def _next_page_of_old_runs(self, workflows: list[str]) -> Iterator[WorkflowRun]:
        """A person can rerun or approve any run of the last 30 days, and its events can drop."""
        oldest = iso(self._repository.api.now, before=RERUN_WINDOW)
        more = False
        for workflow in workflows:
            page = next(self._repository.run_pages(workflow, 2 + self.cursor.old_page), [])
            more |= len(page) == PAGE_SIZE and page[-1].created_at >= oldest
            yield from page
        self.cursor.old_page = self.cursor.old_page + 1 if more else 0
