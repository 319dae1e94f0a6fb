"""Decides, once for all the jobs of a run, what is measured and against which baseline."""

from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.words import quote
from bot.diff.choice import split
from bot.github.client.api import ApiError
from bot.github.client.payloads import Repo
from bot.github.client.repository import Repository
from bot.github.jobs.actions_job import ActionsJob, WebhookEvent, warn
from bot.github.jobs.baselines import Baselines, baselines_for
from bot.github.jobs.matrix import plan_groups
from bot.github.jobs.plan_files import FORMAT, Plan, Subject, job_artifacts
from bot.github.jobs.uploads import Uploads
from bot.github.labels import RERUN
from bot.github.live_pull import LivePull, queued_number
from bot.github.settings import FileSettings

MOST_FOUND_MODELS = 40


def plan_run(
    job: ActionsJob, repository: Repository, settings: FileSettings, home: Repo, subject: Subject
) -> tuple[Plan, Baselines]:
    """Returns the plan, and the Runs on which it may build."""
    usual = settings.selection().flows
    parts = split(subject.selection, settings, usual)
    baselines = baselines_for(parts, usual, repository, home, job.workflow, subject.merge_base)
    plan = Plan(subject, settings, job.attempt, plan_groups(parts, settings, baselines))
    if subject.selection.searched:
        plan = replace(plan, found_models=_found_models(repository, job.workflow, subject.pull))
    # A fresh run builds on none, but they still tell which cases fail even with the secrets.
    return plan, baselines if settings.github.secrets or not subject.fresh else {}


def subject_of(
    job: ActionsJob, repository: Repository, settings: FileSettings, event: WebhookEvent
) -> tuple[Subject, bool]:
    """Returns what the event asks to have measured, and whether that is still wanted."""
    if group := event.merge_group:
        if not (number := queued_number(group.head_ref)):
            raise InputError(f"The merge queue's branch {quote(group.head_ref)} names no PR.")
        pull = LivePull(repository, settings, repository.pull(number))
        subject = Subject(FORMAT, group.head_sha, pull.asked, number, group.base_sha)
        return replace(subject, request=pull.request), not pull.skipped_by
    if not event.pull_request:
        return Subject(FORMAT, job["GITHUB_SHA"], settings.selection()), True
    # A rerun repeats the event as it was, so the PR's labels are read again.
    pull = LivePull(repository, settings, repository.pull(event.pull_request.number))
    head, fresh = event.pull_request.head.sha, RERUN in pull.labels
    subject = Subject(FORMAT, head, pull.asked, pull.number, pull.merge_base, fresh, pull.request)
    return subject, pull.head == head and not pull.skipped_by


def _found_models(
    repository: Repository, workflow: str, number: int
) -> tuple[tuple[str, str], ...]:
    """The PR's last search ran those of the search before it, so it holds all that still fail."""
    uploads, branch = Uploads(repository), repository.pull(number).head
    runs = next(repository.run_pages(workflow, 1, event="pull_request", branch=branch.ref), [])
    found: dict[tuple[str, str], None] = {}
    for run in (each for each in runs if each.comes_from(branch.repo)):
        try:
            jobs = [uploads.of_job(each) for each in job_artifacts(repository.artifacts(run.id))]
        except (ApiError, InputError) as error:  # as when its artifacts have expired
            warn(f"The models of an earlier search could not be read. {error}")
            break
        heads = [head for each in jobs for head in each.head if head.selection.searched]
        failed = (case for head in heads for case in head.cases if case.outcome == "failed")
        found |= dict.fromkeys((case.model, case.flow) for case in failed)
        planned = {flow for each in jobs for flow in each.manifest.subject.selection.searched}
        ended = {flow for head in heads if not head.gaps for flow in head.selection.searched}
        if planned and planned <= ended:
            break
    return tuple(found)[:MOST_FOUND_MODELS]
