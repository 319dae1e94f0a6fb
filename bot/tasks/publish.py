"""The action's steps that hold the write token. They run none of the PR's code."""

import json
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.report import Comparison
from bot.formats.files import write_whole
from bot.github.client.api import ApiError, OutOfQuota
from bot.github.client.payloads import WorkflowRun
from bot.github.client.repository import Repository
from bot.github.jobs.actions_job import ActionsJob, WebhookEvent, warn
from bot.github.jobs.plan_files import decode
from bot.github.publish.cursor import load_cursor
from bot.github.publish.discovery import Discovery
from bot.github.publish.follow_up import follow_up, plan_follow_up
from bot.github.publish.reconcile import Publisher, Reconciliation
from bot.github.publish.report_links import MAX_PAGES, link_pages
from bot.github.publish.sweep import Sweep
from bot.tasks.outputs import EXIT_STATUS, write_outputs
from bot.tasks.record import Server


def publish(job: ActionsJob, repository: Repository, fail_on_regression: bool) -> int:
    """Returns the exit status."""
    event = job.event()
    if job["GITHUB_EVENT_NAME"] == "pull_request_target":
        raise InputError("Dr. PTE does not run on `pull_request_target`. Use `drpte init`.")
    if event.merge_group:
        raise InputError("A merge queue needs the workflows that `drpte init` writes.")
    if job["GITHUB_EVENT_NAME"] != "pull_request" or not event.pull_request:
        try:
            return _sweep(job, repository, event)
        except OutOfQuota as error:
            warn(f"{error}. The next run goes on from here, oldest first.")
            return 0
    pull, publisher = event.pull_request, _publisher(job, repository, repository.run(job.run_id))
    outcome = publisher.reconcile(pull.number)
    _write_step_results(job, outcome)
    if not outcome.display:
        job.add_summary("Dr. PTE left the PR alone: it is closed, or has a newer commit.")
    if outcome.writes.was_denied and not pull.is_from_an_outsider:
        raise InputError("The result was not published in full. See the warnings above.")
    if not fail_on_regression or (outcome.display and outcome.display.passes):
        return 0
    regressed = outcome.display and outcome.display.status == "regressed"
    return EXIT_STATUS["regressed" if regressed else "inconclusive"]


def link(job: ActionsJob, repository: Repository) -> None:
    """Runs once the pages are uploaded. The comments are right without it, so it only warns."""
    try:
        settings, _ = repository.usable_settings()
        link_pages(repository, job.run_id, job.url, settings.github.login)
    except ApiError as error:
        warn(f"The comment links to this run's artifacts, not to the report itself. {error}")


def wait(job: ActionsJob, repository: Repository, awaited: str) -> None:
    """`awaited` is the output of that name from `publish`."""
    follow_up(repository, decode(awaited.encode(), list[int], "The input `awaited`"))


def _sweep(job: ActionsJob, repository: Repository, event: WebhookEvent) -> int:
    if job["GITHUB_EVENT_NAME"] == "push":
        return 0  # The two-job workflow has stored a baseline, and there is no PR.
    home = event.repository or repository.home()
    publisher = _publisher(job, repository)
    cursor = load_cursor(repository, home.default_branch)
    discovery = Discovery(repository, publisher.settings.github, cursor)
    sweep = Sweep(publisher, cursor)
    discovery.queue_changes(old_runs=not (event.workflow_run or event.comment))
    try:
        named = discovery.pulls_named_by(event.comment) if event.comment else []
        if event.workflow_run:
            repository.remember(event.workflow_run)
            named = discovery.pulls_of(event.workflow_run)
        for number in named:
            cursor.enqueue(number)
            cursor.pauses = 0
        if job["GITHUB_EVENT_NAME"] == "schedule":
            discovery.queue_deleted_comments()
        for outcome in sweep.work():
            if outcome.display:
                job.add_summary(f"# PR {outcome.pull.number}")
            _write_step_results(job, outcome, outputs=outcome.pull.number in named)
        if (awaited := plan_follow_up(cursor, repository, go_on=sweep.should_go_on)) is not None:
            job.set_outputs(awaited=json.dumps(awaited))
    finally:
        write_whole(job.folder / "cursor/cursor.json", msgspec.json.encode(cursor))
    if sweep.failures:
        failed = sweep.failures
        raise InputError(f"Publishing failed on {failed} of the PRs. See the warnings above.")
    return 0


def _publisher(
    job: ActionsJob, repository: Repository, own_run: WorkflowRun | None = None
) -> Publisher:
    settings, fault = repository.usable_settings()
    if fault:
        warn(f"Nothing can be measured until the default branch's settings are mended. {fault}")
    if own_run:
        settings = replace(settings, github=replace(settings.github, workflows=(job.workflow,)))
    pages: list[Path] = []

    def keep_report(name: str, comparison: Comparison) -> None:
        folder = job.folder / f"report/{name}"
        write_outputs(comparison, folder)
        # A file that is uploaded alone gives the artifact its name.
        page = job.folder / f"pages/drpte-{name}-attempt-{job.attempt}.html"
        if page not in pages:
            pages.append(page)
        if (slot := pages.index(page) + 1) <= MAX_PAGES:
            write_whole(page, (folder / "report.html").read_bytes())
            job.set_outputs(**{f"page-{slot}": str(page)})

    recall = partial(Server(job).recall, settings)
    url = f"{job.url}#artifacts"
    return Publisher(repository, settings, url, keep_report, warn, recall, fault, own_run)


def _write_step_results(job: ActionsJob, outcome: Reconciliation, *, outputs: bool = True) -> None:
    if outcome.display:
        job.add_summary(outcome.display.text)
        if outputs:
            labels = msgspec.json.encode(sorted(outcome.display.labels)).decode()
            job.set_outputs(verdict=outcome.display.status, labels=labels)
