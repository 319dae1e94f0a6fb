"""The action's step that holds the write token. It runs none of the PR's code."""

import msgspec
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.report import Comparison
from bot.formats.files import write_whole
from bot.github.client.api import OutOfQuota
from bot.github.client.repository import Repository
from bot.github.jobs.actions_job import ActionsJob, WebhookEvent, warn
from bot.github.publish.cursor import load_cursor
from bot.github.publish.reconcile import Publisher, Reconciled
from bot.github.publish.sweep import Sweep
from bot.github.settings import FileSettings
from bot.tasks.outputs import EXIT_STATUS, write_outputs


def publish(job: ActionsJob, repository: Repository, fail_on_regression: bool) -> int:
    """Returns the exit status."""
    event = job.event()
    if job["GITHUB_EVENT_NAME"] == "pull_request_target":
        raise InputError("Dr. PTE does not run on `pull_request_target`. Use `drpte init`.")
    if job["GITHUB_EVENT_NAME"] != "pull_request" or not event.pull_request:
        try:
            return _sweep(job, repository, event)
        except OutOfQuota as error:
            warn(f"{error}. The next run goes on from here, oldest first.")
            return 0
    settings = repository.settings()
    github = replace(settings.github, workflows=(job.workflow,))
    publisher = _publisher(job, repository, replace(settings, github=github))
    outcome = publisher.reconcile(event.pull_request.number, repository.run(job.run_id))
    _write_step_results(job, outcome)
    if not outcome.display:
        job.add_summary("Dr. PTE left the PR alone: it is closed, or has a newer commit.")
    if not fail_on_regression or (outcome.display and outcome.display.passes):
        return 0
    regressed = outcome.display and outcome.display.status == "regressed"
    return EXIT_STATUS["regressed" if regressed else "inconclusive"]


def _sweep(job: ActionsJob, repository: Repository, event: WebhookEvent) -> int:
    if job["GITHUB_EVENT_NAME"] == "push":
        return 0  # The two-job workflow has stored a baseline, and there is no PR.
    home = event.repository or repository.home()
    publisher = _publisher(job, repository, repository.settings())
    sweep = Sweep(publisher, load_cursor(repository, home.default_branch))
    sweep.discover(old_runs=not (event.workflow_run or event.comment))
    try:
        named = sweep.pulls_of(event.workflow_run) if event.workflow_run else []
        if event.comment and (number := sweep.pull_commanded_by(event.comment)):
            named.append(number)
        for number in named:
            sweep.cursor.enqueue(number)
        for number, outcome in sweep.work():
            if outcome.display:
                job.add_summary(f"# PR {number}")
            _write_step_results(job, outcome, outputs=number in named)
    finally:
        write_whole(job.folder / "cursor/cursor.json", msgspec.json.encode(sweep.cursor))
    if sweep.failures:
        failed = sweep.failures
        raise InputError(f"Publishing failed on {failed} of the PRs. See the warnings above.")
    return 0


def _publisher(job: ActionsJob, repository: Repository, settings: FileSettings) -> Publisher:
    def keep_report(number: int, comparison: Comparison) -> None:
        write_outputs(comparison, job.folder / f"report/pr-{number}")

    return Publisher(repository, settings, job.artifacts_url, keep_report, warn)


def _write_step_results(job: ActionsJob, outcome: Reconciled, *, outputs: bool = True) -> None:
    if outcome.display:
        job.add_summary(outcome.display.text)
        if outputs:
            labels = msgspec.json.encode(sorted(outcome.display.labels)).decode()
            job.set_outputs(verdict=outcome.display.status, labels=labels)
