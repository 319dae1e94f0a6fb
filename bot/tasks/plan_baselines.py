"""Plans a push's baselines for the flows that only some PRs measure, and for the search."""

from datetime import timedelta

from msgspec.structs import replace

from bot.backends import all_backends
from bot.core.by_flow import selections_by_flow
from bot.core.errors import InputError
from bot.core.run import Run, Selection
from bot.diff.choice import is_search_on, split
from bot.github.client.payloads import Repo
from bot.github.client.repository import Repository
from bot.github.jobs.actions_job import ActionsJob
from bot.github.jobs.baselines import Baselines, KeptBaseline, kept_baselines
from bot.github.jobs.matrix import plan_groups
from bot.github.jobs.plan_files import Plan, Subject
from bot.github.settings import FileSettings
from bot.measure.reuse.forecast import holds_for
from bot.measure.reuse.rules import is_storable
from bot.tasks.record import Server

# The plan cannot see that the runner or a loose pin has moved, and artifacts expire.
RENEWED_AFTER = timedelta(days=7)
# What gave no baseline would most likely give none on the next push either.
RETRIED_AFTER = timedelta(days=1)


def plan_baselines(
    job: ActionsJob, repository: Repository, settings: FileSettings, home: Repo, subject: Subject
) -> tuple[Plan, Baselines]:
    """The plan has only the flows whose last baseline no longer serves."""

    def holds(run: Run) -> bool:
        try:
            earlier, commit = Server(job).commits(run.commit, subject.head)
        except InputError:  # A force-push can have removed it.
            return False
        return holds_for(run, earlier, commit, settings)

    def serves(last: KeptBaseline) -> bool:
        if last.run and last.run.selection.searched:  # Seeds serve whatever has changed.
            return last.uploaded_at > repository.api.ago(RENEWED_AFTER)
        if not (last.run and is_storable(last.run)):
            return last.uploaded_at > repository.api.ago(RETRIED_AFTER)
        return last.uploaded_at > repository.api.ago(RENEWED_AFTER) and holds(last.run)

    due: dict[Selection, KeptBaseline] = {}
    # A PR can join the baselines of one commit only, so a backend's flows are renewed together.
    added = _flows_of_diffs(settings)
    for together in added + _searches(settings, added):
        # Each is measured alone, so that its record serves a PR that leaves the others out.
        parts = (replace(each, optional=each.flows) for each in selections_by_flow(together))
        last = {p: next(kept_baselines(p, repository, home), KeptBaseline()) for p in parts}
        due |= {} if all(map(serves, last.values())) else last
    baselines = {part: last.run for part, last in due.items() if last.run}
    return Plan(subject, settings, job.attempt, plan_groups([*due], settings, baselines)), baselines


def _searches(settings: FileSettings, added: list[Selection]) -> list[Selection]:
    usual = settings.selection()
    flows = {"portable", *usual.flows, *(flow for each in added for flow in each.flows)}
    return [Selection(searched=(f,)) for f in sorted(flows) if is_search_on(usual, settings)]


def _flows_of_diffs(settings: FileSettings) -> list[Selection]:
    """The flows that a diff can add to the usual ones, grouped as a PR's plan groups them."""
    usual = settings.selection()
    flows = {flow for backend in all_backends() if backend.folders for flow in backend.flows}
    flows &= {*settings.github.all_flows}
    flows |= {flow for rule in settings.path_rules().values() for flow in rule.flows}
    added = Selection(tuple(sorted(flows - {*usual.flows})), usual.suites, usual.keyword)
    return split(added, settings, usual.flows) if usual.suites else []
