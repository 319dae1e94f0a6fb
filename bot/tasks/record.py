"""The action's steps that write and read the trunk's record. They run none of a PR's code."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from bot.core.compare.comparison import compare
from bot.core.errors import InputError
from bot.core.report import Comparison
from bot.diff.git import Commit, GitRepository
from bot.github.client.api import Refused
from bot.github.client.repository import Repository
from bot.github.jobs.actions_job import ActionsJob, warn
from bot.github.live_pull import LivePull
from bot.github.settings import SETTINGS_PATH, FileSettings
from bot.github.trunk.after_merge import (
    are_measured_alike,
    beyond,
    lasting,
    may_hide,
    pull_behind,
    regressions_in,
    tell,
)
from bot.github.trunk.pushed_runs import PushedRuns
from bot.history.badge import BADGE_FILE, render_badge
from bot.history.branch import FETCH, DataBranch, bare_repository
from bot.history.commits import DEPTH, Logged, trunk_up_to
from bot.history.entries import Snapshot
from bot.history.ledger import Ledger
from bot.history.timeline import timeline_of
from bot.history.trunk_context import recalled
from bot.measure.commits.fetch import fetch_commits, with_token
from bot.measure.reuse.drift import MOST_INHERITED
from bot.report.text.comment import render_comment
from bot.tasks.surroundings import measured_environ

MOST_MENDED, MOST_MENDED_BY_HAND = 3, 30  # One job makes up for this many lost entries.
MOST_PASSED_OVER = 10  # The search for a whole entry passes over this many incomplete ones.
# A server that stalls must not hold up the publisher.
PATIENCE = {"GIT_HTTP_LOW_SPEED_LIMIT": "1000", "GIT_HTTP_LOW_SPEED_TIME": "30"}


@dataclass
class Server:
    """The job's own repository, which is fetched as data and never checked out."""

    job: ActionsJob

    @cached_property
    def branch(self) -> DataBranch:
        return DataBranch(with_token(self._bare("record"), *self._access), "origin")

    def trunk(self, revision: str) -> list[Logged]:
        """Fetches the latest commits up to a branch or commit, without their files."""
        repository = with_token(self._bare("trunk"), *self._access)
        limits = f"--depth={DEPTH}", "--filter=tree:0"
        repository.git(*FETCH, *limits, "origin", f"+{revision}:refs/trunk")
        return trunk_up_to(repository, "refs/trunk")

    def commits(self, *names: str) -> list[Commit]:
        repository = self._bare("commits")
        fetch_commits(repository, names, *self._access)
        return [repository.commit(name) for name in names if name]

    def recall(self, settings: FileSettings, comparison: Comparison) -> Comparison:
        if not settings.github.history:
            return comparison
        return recalled(comparison, settings.thresholds, self.branch.read, self.trunk, warn)

    @property
    def _access(self) -> tuple[str, str]:
        return self.job["GITHUB_SERVER_URL"], self.job["GITHUB_TOKEN"]

    def _bare(self, name: str) -> GitRepository:
        job, server = self.job, self.job["GITHUB_SERVER_URL"]
        repository = bare_repository(job.folder / name, measured_environ() | PATIENCE)
        repository.git("config", "remote.origin.url", f"{server}/{job['GITHUB_REPOSITORY']}.git")
        return repository


def record(job: ActionsJob, repository: Repository) -> None:
    """Records the push that started it, and a few whose own jobs were lost."""
    event, settings = job.event(), repository.settings()
    if job["GITHUB_EVENT_NAME"] not in ("workflow_run", "workflow_dispatch"):
        raise InputError("`record` runs on `workflow_run`. Use `drpte init --history`.")
    if not settings.github.history:
        warn(f"Nothing is recorded, as `history` is not set under [github] in {SETTINGS_PATH}.")
        return
    runs = PushedRuns(repository, settings.github, event.repository or repository.home())
    if event.workflow_run and not event.workflow_run.is_of_the_trunk(runs.home):
        return
    server = Server(job)
    recorder = _Recorder(job, settings, runs, server)
    if event.workflow_run:
        repository.remember(event.workflow_run)
        recorder.take(event.workflow_run.head_sha)
    missing = {each.sha for each in recorder.line} - server.branch.read().commits
    lost = [commit for commit in runs.settled_commits() if commit in missing]
    for commit in lost[: MOST_MENDED if event.workflow_run else MOST_MENDED_BY_HAND]:
        try:
            recorder.take(commit)
        except InputError as error:
            warn(f"{commit[:7]} still has no entry. {error}")


@dataclass
class _Recorder:
    job: ActionsJob
    settings: FileSettings
    runs: PushedRuns
    server: Server

    def __post_init__(self) -> None:
        self._fetch_line()

    def _fetch_line(self) -> None:
        self.line = self.server.trunk(f"refs/heads/{self.runs.home.default_branch}")

    def _split_at(self, commit: str) -> tuple[list[str], list[str]] | None:
        """Returns the commits before and after one, or None if it was force-pushed away."""
        shas = [each.sha for each in self.line]
        if commit not in shas:
            return None
        return shas[: shas.index(commit)], shas[shas.index(commit) + 1 :]

    def take(self, commit: str) -> None:
        run = self.runs.run_of(commit) if self._split_at(commit) else None
        # The badge can be out of date even with no new entry, as after a force-push.
        if self.server.branch.add(Snapshot.of(run) if run else None, self._badge):
            self.job.add_summary(f"Recorded `{commit[:7]}`.")
        if not run:
            self.job.add_summary(f"`{commit[:7]}` has no result yet, or has left the trunk.")
            return
        # If two jobs record neighbouring commits at once, the later one finds both entries here.
        recorded = self.server.branch.read().commits
        self._fetch_line()
        latest = next((each.sha for each in reversed(self.line) if each.sha in recorded), commit)
        for step in self._steps_around(commit, recorded):
            self._report(step, latest)

    def _badge(self, ledger: Ledger) -> dict[str, bytes]:
        self._fetch_line()  # The line must have each commit that the ledger has.
        if not (timeline := timeline_of(ledger, self.line)).recorded:
            return {}
        is_behind = bool(timeline.unrecorded) and self.runs.has_ended_empty(self.line[-1].sha)
        return {BADGE_FILE: render_badge(timeline, is_behind=is_behind).encode()}

    def _steps_around(self, commit: str, recorded: set[str]) -> Iterator[list[str]]:
        """Yields the stretch from the last recorded commit to this one, and that to the next."""
        before, after = self._split_at(commit) or ([], [])
        if start := next((sha for sha in reversed(before) if sha in recorded), None):
            yield [*before[before.index(start) :], commit]
        if end := next((sha for sha in after if sha in recorded), None):
            yield [commit, *after[: after.index(end) + 1]]

    def _compared(self, older: str, newer: str) -> Comparison | None:
        before, after = self.runs.run_of(older), self.runs.run_of(newer)
        return compare(before, after, self.settings) if before and after else None

    def _report(self, step: list[str], latest: str) -> None:
        names = f"{step[0][:7]} and {step[-1][:7]}"
        try:
            if not (whole := self._compared(step[0], step[-1])):
                warn(f"{names} cannot be compared, as the results of one are not at hand.")
            # Upstream's reports are unseeded, so two of them always differ.
            elif whole.head.origin == "suite":
                self._report_hidden(step, whole)
                if found := regressions_in(whole):
                    self._report_found(step, found, latest)
        except (InputError, Refused) as error:
            warn(f"No PR was told of what changed between {names}. {error}")

    def _report_found(self, step: list[str], found: Comparison, latest: str) -> None:
        if not are_measured_alike(found.base, found.head):
            self._show(found, "The two were not measured alike, which may be the cause.")
            return
        # An entry can come so late that the trunk has been mended since.
        if latest != step[-1]:
            since, unsure = self._compared(step[0], latest), f"{latest[:7]} may still have it."
            if not (since and are_measured_alike(since.base, since.head)):
                self._show(found, unsure)
                return
            live = lasting(found, since)
            if (rest := beyond(found, live)) and may_hide(rest, since):
                self._show(rest, unsure)
            if not live:
                return
            found = live
        repository = self.runs.repository
        # The periodic fresh run also shows what earlier commits did, and reuse had missed.
        if found.base.inherited >= MOST_INHERITED:
            self._show(found, "The later was measured afresh, so the cause may be older.")
        elif pull := pull_behind(repository, self.runs.home.default_branch, step[1:]):
            self.job.add_summary(render_comment(found))
            tell(LivePull(repository, self.settings, pull), found)
        else:
            self._show(found, "No single PR is behind that.")

    def _report_hidden(self, step: list[str], direct: Comparison) -> None:
        """A case that has no result just before the step is judged by the last whole entry."""
        if not Snapshot.of(direct.base).conditions.trouble:
            return
        ledger, (before, _) = self.server.branch.read(), self._split_at(step[0]) or ([], [])
        earlier = [sha for sha in reversed(before) if sha in ledger.commits][:MOST_PASSED_OVER]
        known = ledger.conditions_of(earlier)
        start = next((sha for sha in earlier if sha in known and not known[sha].trouble), "")
        across = self._compared(start, step[-1]) if start else None
        if not (across and (old := self._compared(start, step[0]))):
            warn(f"{step[0][:7]} lacks results, so a regression in {step[-1][:7]} can be unseen.")
        elif (found := regressions_in(across)) and (hidden := beyond(found, old, direct)):
            self._show(hidden, f"No PR is told, as {step[0][:7]} lacks results.")

    def _show(self, found: Comparison, why: str) -> None:
        self.job.add_summary(render_comment(found))
        names = f"{found.base.commit[:7]} and {found.head.commit[:7]}"
        warn(f"The trunk regressed between {names}. {why}")
