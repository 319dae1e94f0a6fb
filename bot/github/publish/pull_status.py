"""Where a PR stands: waiting, stopped, or with a result that is current."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal, get_args

from msgspec.structs import replace

from bot.core.compare.news import has_news
from bot.core.digests import digest_of
from bot.core.errors import InputError
from bot.core.report import Comparison
from bot.github.acceptance import CONCERNS_FORMAT, concerns
from bot.github.client.api import Refused
from bot.github.client.payloads import WorkflowRun, login_of
from bot.github.comment_state import CommentState, Result, state_line
from bot.github.labels import report_labels
from bot.github.live_pull import LivePull, is_planned
from bot.github.publish.annotations import line_notes
from bot.github.publish.uploaded_results import EXPIRED, NoResult, UploadedResults
from bot.report.text.comment import render_comment

# The rest of a comment is for the notes, and for an acceptance, which can take 22,000 characters.
RESULT_ROOM = 38_000
# Reruns are limited, since a PR can edit its workflow to never measure what is expected.
LAST_AUTOMATIC_ATTEMPT = 3

Waiting = Literal["no_run", "conflict", "awaiting_approval", "pending"]
Stopped = Literal["cancelled", "timed_out", "failed", "refused", "stale", "skipped"]
WAITING = get_args(Waiting)
Recall = Callable[[Comparison], Comparison]  # adds what the record of the trunk knows


@dataclass(frozen=True)
class PullStatus:
    phase: Waiting | Stopped | Literal["result", "breaks_settings", "broken_settings"]
    run: WorkflowRun | None = None  # the one that explains the phase
    detail: str = ""
    result: Result | None = None
    comparison: Comparison | None = None  # only if the result was computed just now
    rerun: tuple[WorkflowRun, ...] = ()


def assess(
    pull: LivePull, shown: Result | None, report_url: str, recall: Recall, settings_fault: str = ""
) -> PullStatus:
    """This only reads. The caller starts any reruns that the answer lists.

    `settings_fault` says why the default branch's settings cannot be read.
    """
    if pull.skipped_by:
        return PullStatus("skipped", detail=pull.skipped_by)
    if settings_fault:
        return PullStatus("broken_settings", detail=settings_fault)
    if pull.is_open and pull.settings_fault:
        return PullStatus("breaks_settings", detail=pull.settings_fault)
    runs = list(pull.runs.values())
    if not runs:
        return PullStatus("conflict" if pull.data.mergeable is False else "no_run")
    if run := next((run for run in runs if run.under_way), None):
        return PullStatus("pending", run)
    if run := next((run for run in runs if run.awaits_approval), None):
        return PullStatus("awaiting_approval", run)
    if pull.is_open and (outdated := pull.runs_before_rerun_label()):
        return _rerun(pull, outdated, "a rerun was asked for")
    try:
        return _result(pull, shown, report_url, recall)
    except NoResult as why:
        if why.phase != "stale":
            return PullStatus(why.phase, why.run, why.detail)
        by_bot = login_of(why.run.triggering_actor) == pull.settings.github.login
        if by_bot and why.run.run_attempt >= LAST_AUTOMATIC_ATTEMPT:
            return cannot_rerun(why.run, why.detail, "it has been rerun enough")
        return _rerun(pull, [why.run], why.detail)
    except InputError as error:
        return PullStatus("refused", runs[0], str(error))
    except Refused as error:
        if error.status != 410:
            raise
        return _rerun(pull, runs, EXPIRED)


def cannot_rerun(run: WorkflowRun, reason: str, obstacle: str) -> PullStatus:
    return PullStatus("stale", run, f"It must be measured again, since {reason}, but {obstacle}.")


def _rerun(pull: LivePull, runs: list[WorkflowRun], reason: str) -> PullStatus:
    for run in runs:
        if obstacle := pull.why_not_rerun(run):
            return cannot_rerun(run, reason, obstacle)
    return PullStatus("pending", runs[0], reason, rerun=tuple(runs))


def _result(pull: LivePull, shown: Result | None, report_url: str, recall: Recall) -> PullStatus:
    base_runs = {
        workflow: pull.merge_base_run(workflow)
        for workflow, run in pull.runs.items()
        if not is_planned(run)
    }
    progress = [run.progress for run in (*pull.runs.values(), *base_runs.values()) if run]
    key = digest_of(progress, pull.merge_base, pull.asked, pull.settings, version("drpte"))
    if shown and shown.key == key:
        return PullStatus("result", result=shown)
    try:
        comparison = recall(UploadedResults(pull, base_runs).comparison())
        result = _fitted(pull, key, comparison, report_url)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        # A Run can fit the schema and still make no sense. It must not stop other PRs.
        raise InputError(f"Its Runs do not fit together ({error!r}).") from None
    return PullStatus("result", result=result, comparison=comparison)


def _fitted(pull: LivePull, key: str, comparison: Comparison, report_url: str) -> Result:
    """The comment holds a result's text twice: to be seen, and packed in the state."""
    report, found = comparison.report, concerns(comparison, pull.patch)
    result = Result(key, pull.head, report.verdict, report_labels(report), found)
    result = replace(result, format=CONCERNS_FORMAT, url=report_url, has_news=has_news(comparison))
    result = replace(result, is_covered=not report.coverage or report.coverage.is_enough)
    # In the merge queue, the commit and its line numbers are not the PR's.
    number = None if pull.is_queued else pull.number
    notes = line_notes(comparison, pull.files or ()) if number else ()
    for limit, most_notes in ((RESULT_ROOM, 50), (16_000, 10), (8000, 5), (4000, 0)):
        text = render_comment(comparison, report_url=report_url, pr_number=number, limit=limit)
        result = replace(result, text=text.strip(), notes=notes[:most_notes])
        if len(state_line(CommentState(result)) + text) <= RESULT_ROOM:
            break
    return result
