"""Decides, once for all the jobs of a run, what is measured and against which baseline."""

from collections import defaultdict

from bot.core.errors import InputError
from bot.core.merge import merge_runs
from bot.core.run import Run, Selection
from bot.github.client.api import ApiError
from bot.github.client.archives import Archives
from bot.github.client.payloads import Pull, Repo
from bot.github.client.repository import Repository
from bot.github.jobs.actions_job import ActionsJob, warn
from bot.github.jobs.matrix import plan_groups
from bot.github.jobs.plan_files import FORMAT, Plan, Subject, job_artifacts
from bot.github.jobs.uploads import Uploads
from bot.github.labels import RERUN
from bot.github.live_pull import LivePull
from bot.github.settings import FileSettings

Baselines = dict[Selection, Run]


def plan_run(
    job: ActionsJob, repository: Repository, settings: FileSettings, home: Repo, event: Pull | None
) -> tuple[Plan, Baselines]:
    """Returns the plan, and the Runs that may stand for the base. `event` is None on a push."""
    if event:
        # A rerun repeats the event as it was, so the PR's labels are read again.
        pull = LivePull(repository, settings, repository.pull(event.number))
        head, fresh = event.head.sha, RERUN in pull.labels
        subject = Subject(FORMAT, head, pull.selection, event.number, pull.merge_base, fresh)
        if pull.head != head or pull.skipped_by:
            return Plan(subject, settings, job.attempt, ()), {}
    else:
        subject = Subject(FORMAT, job["GITHUB_SHA"], settings.selection())
    baselines = _baselines(repository, home, job.workflow, subject.merge_base)
    plan = Plan(subject, settings, job.attempt, plan_groups(subject.selection, settings, baselines))
    return plan, baselines if event and not subject.fresh else {}


def _baselines(repository: Repository, home: Repo, workflow: str, commit: str) -> Baselines:
    """The commit's own Runs, or else the latest, whose durations still balance the shards."""

    def latest_push(**query: str) -> int | None:
        pages = repository.run_pages(workflow, 1, event="push", status="success", **query)
        for run in next(pages, []):
            if run.comes_from(home) and run.head_branch == home.default_branch:
                return run.id
        return None

    try:
        run = latest_push(head_sha=commit) if commit else None
        run = run or latest_push(branch=home.default_branch)
        uploads = Uploads(Archives(repository))
        shards = defaultdict(list)
        for artifact in job_artifacts(repository.artifacts(run)) if run else ():
            for shard in uploads.of_job(artifact).head:
                shards[shard.selection].append(shard)
        merged = {selection: merge_runs(runs) for selection, runs in shards.items()}
    except (ApiError, InputError) as error:
        warn(f"The baseline could not be read, so the base will be measured. {error}")
        return {}
    return {selection: run for selection, run in merged.items() if not run.gaps}
