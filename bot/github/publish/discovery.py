"""Finds the PRs on which anything happened since the last publisher ran."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from bot.github.client.api import PAGE_SIZE
from bot.github.client.payloads import Comment, WorkflowRun, login_of
from bot.github.client.repository import Repository, ignoring
from bot.github.commands.runner import commands_in
from bot.github.comment_state import find_posted
from bot.github.live_pull import RERUN_WINDOW, RUN_TITLE, queued_number
from bot.github.publish.cursor import Cursor
from bot.github.publish.reconcile import pull_digest
from bot.github.settings import GitHubSettings

OVERLAP = timedelta(minutes=5)  # GitHub's lists lag behind its writes.
SURVEYED = timedelta(days=30)  # An older PR is left in peace until something happens on it.
MAX_AUDITED = 50


@dataclass
class Discovery:
    repository: Repository
    github: GitHubSettings
    cursor: Cursor

    def queue_changes(self, *, old_runs: bool) -> None:
        """If this raises, the cursor must not be saved."""
        cursor, since = self.cursor, self.repository.api.ago(OVERLAP)
        changes = [*self._changed_pulls(), *self._comments(), *self._changed_runs(old_runs)]
        now = self.repository.api.ago()
        changes += [(due, number) for number, (_, due) in cursor.retries.items() if due <= now]
        for number, (sibling, seen) in list(cursor.siblings.items()):
            if cursor.pulls.get(sibling, "") != seen:  # It may have left the commit.
                changes.append((now, number))
                del cursor.siblings[number]
        for _, number in sorted(changes):
            cursor.enqueue(number)
        cursor.since, cursor.is_surveyed = since, True
        cursor.forget_the_oldest()

    def queue_deleted_comments(self) -> None:
        """No list shows a deletion, and its event can drop, so we look for our comments in turn."""
        comments = self.cursor.comments
        for number in list(comments)[:MAX_AUDITED]:
            if not self.repository.has_comment(comments[number][0]):
                self.cursor.enqueue(number)
            comments[number] = comments.pop(number)

    def pulls_of(self, run: WorkflowRun) -> list[int]:
        """For a fork, GitHub links a run to no PR. The title is only a hint of where to look."""
        if run.event == "merge_group" and (number := queued_number(run.head_branch)):
            return [number]
        if run.event != "pull_request" or run.conclusion == "skipped":
            return []
        if title := RUN_TITLE.fullmatch(run.display_title):
            if title[2]:
                return []
            if int(title[1]) in self.cursor.pulls:
                return [int(title[1])]
        if not run.head_repository or not run.head_branch:
            return []
        pulls = self.repository.pulls_from(login_of(run.head_repository.owner), run.head_branch)
        return [pull.number for pull in pulls if pull.head.sha == run.head_sha]

    def pulls_named_by(self, comment: Comment) -> list[int]:
        """A comment's event matters if it brings a command, or edits or deletes our comment."""
        number = _pull_of(comment)
        is_ours = self.cursor.comments.get(number, (0, ""))[0] == comment.id
        return [number] if number and (is_ours or self._has_command(comment)) else []

    def _has_command(self, comment: Comment) -> bool:
        return bool(commands_in(comment, self.github.prefix, self.github.login))

    def _changed_pulls(self) -> Iterator[tuple[str, int]]:
        cursor = self.cursor
        oldest = cursor.since
        if not cursor.is_surveyed:
            oldest = min(oldest, self.repository.api.ago(SURVEYED))
        for page in self.repository.pulls_by_update():
            for pull in page:
                if pull.updated_at < oldest:
                    return
                if not cursor.is_surveyed and pull.state == "open":
                    cursor.backlog.append(pull.number)
                if pull.updated_at >= cursor.since:
                    known = cursor.pulls.get(pull.number)
                    cursor.pulls[pull.number] = current = pull_digest(pull, pull.label_names)
                    if known != current and (known or pull.state == "open"):
                        yield pull.updated_at, pull.number

    def _comments(self) -> Iterator[tuple[str, int]]:
        for comment in self.repository.comments_since(self.cursor.since):
            if not (number := _pull_of(comment)):
                continue
            if comment.id not in self.cursor.commands and self._has_command(comment):
                self.cursor.commands.append(comment.id)
                yield comment.created_at, number
            elif written := self.cursor.comments.get(number):
                # A person may have edited it, or another publisher written beside us.
                posted = find_posted([comment], self.github.login, written[0])
                is_as_written = posted.is_intact and (comment.id, posted.state.display) == written
                if posted.comment and not is_as_written:
                    yield comment.updated_at, number

    def _changed_runs(self, old_runs: bool) -> Iterator[tuple[str, int]]:
        runs = {run.id: run for run in self._listed_runs(old_runs)}
        # A rerun that the bot started ends with no event, and is listed by its first attempt.
        for number, awaited in self.cursor.awaited.items():
            for run_id in awaited:
                if run_id not in runs:
                    with ignoring(404):
                        runs[run_id] = self.repository.run(run_id)
                run = runs.get(run_id)
                if not run or run.progress != self.cursor.runs.get(run_id):
                    yield (run.updated_at if run else ""), number
        for run in runs.values():
            known, self.cursor.runs[run.id] = self.cursor.runs.get(run.id), run.progress
            if known != run.progress and run.updated_at >= self.cursor.began:
                yield from ((run.updated_at, number) for number in self.pulls_of(run))

    def _listed_runs(self, old_runs: bool) -> Iterable[WorkflowRun]:
        long_lists = []
        for workflow in self.github.workflows:
            for index, page in enumerate(self.repository.run_pages(workflow)):
                yield from page
                if index == 0 and len(page) == PAGE_SIZE:
                    long_lists.append(workflow)
                if not page or page[-1].created_at < self.cursor.since:
                    break
        if old_runs and long_lists:
            yield from self._next_page_of_old_runs(long_lists)

    def _next_page_of_old_runs(self, workflows: list[str]) -> Iterator[WorkflowRun]:
        """A person can rerun or approve any run of the last 30 days, and its events can drop."""
        oldest = self.repository.api.ago(RERUN_WINDOW)
        more = False
        for workflow in workflows:
            page = next(self.repository.run_pages(workflow, 2 + self.cursor.old_page), [])
            more |= len(page) == PAGE_SIZE and page[-1].created_at >= oldest
            yield from page
        self.cursor.old_page = self.cursor.old_page + 1 if more else 0


def _pull_of(comment: Comment) -> int:
    """Returns 0 for a comment on an issue."""
    match = re.search(r"/pull/(\d+)#", comment.html_url)
    return int(match[1]) if match else 0
