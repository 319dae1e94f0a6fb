"""How the latest attempt of a workflow run ended, and which uploads count for it."""

from bot.github.client.payloads import Artifact, WorkflowRun
from bot.github.client.repository import ignoring
from bot.github.labels import RERUN
from bot.github.live_pull import LivePull

TIME_OUT = "exceeded the maximum execution time"


def timed_out(pull: LivePull, run: WorkflowRun) -> bool:
    """GitHub concludes a job that timed out as cancelled. Only an annotation tells them apart."""
    if run.conclusion == "cancelled":
        with ignoring(403, 404):
            jobs = [job for job in pull.repository.jobs(run.id) if job.conclusion == "cancelled"]
            if oldest := min(jobs, key=lambda job: job.started_at or "", default=None):
                notes = pull.repository.annotations(oldest.id)
                return any(TIME_OUT in (note.message or "") for note in notes)
    return run.conclusion == "timed_out"


def current_uploads(pull: LivePull, run: WorkflowRun, uploads: list[Artifact]) -> list[Artifact]:
    """A rerun of some jobs builds on earlier attempts' uploads. A failed one leaves no result."""
    if run.run_attempt == 1:
        return uploads
    uploads = _since(pull.last_added(RERUN, by=run.run_started_at), uploads)
    return uploads if _since(run.run_started_at, uploads) or not _failed(pull, run) else []


def _since(time: str, uploads: list[Artifact]) -> list[Artifact]:
    return [upload for upload in uploads if (upload.created_at or "") >= time]


def _failed(pull: LivePull, run: WorkflowRun) -> bool:
    if run.conclusion:
        return run.conclusion != "success"
    # The run that we are part of has no conclusion yet.
    jobs = pull.repository.jobs(run.id)
    return any(job.conclusion not in (None, "success", "skipped") for job in jobs)
