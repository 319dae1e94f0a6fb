"""What can be asked of a repository's own jobs, which follow no plan of ours."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from bot.backends import backend_of
from bot.core.run import Run, Selection
from bot.github.client.payloads import RunJob
from bot.github.settings import FileSettings


def skips_a_job(jobs: Sequence[RunJob]) -> bool:
    """A called workflow's jobs, named "CALLER / JOB", count as one: some are always skipped."""
    ran = {job.name.partition(" / ")[0] for job in jobs if job.conclusion != "skipped"}
    return any(job.name.partition(" / ")[0] not in ran for job in jobs)


def is_variant(name: str, measured: set[str], wanted: Selection) -> bool:
    """A variant is an extra flow of a measured backend, which often only a push runs."""
    backends = set(map(backend_of, measured))
    words = set(re.findall(r"\w+", name)) - measured - set(wanted.flows)
    return any("_" in word and backend_of(word) in backends for word in words)


def narrowed(run: Run, flows: set[str]) -> Run:
    """Keeps only `flows`. Upstream's reports keep all, since a head omits a flow that broke."""
    if run.origin == "upstream":
        return run
    dropped = set(run.selection.flows) - flows
    kept = tuple(flow for flow in run.selection.flows if flow in flows)
    return replace(
        run,
        selection=replace(run.selection, flows=kept),
        flows={name: flow for name, flow in run.flows.items() if name not in dropped},
        cases=tuple(case for case in run.cases if case.flow not in dropped),
    )


def as_own_jobs_can(wanted: Selection, settings: FileSettings) -> Selection:
    """Leaves out what only drpte's own jobs know to run, unless the settings ask for it."""
    by_rule = {flow for rule in settings.path_rules().values() for flow in rule.flows}
    flows = tuple(flow for flow in wanted.flows if flow not in wanted.optional or flow in by_rule)
    suites = tuple(s for s in wanted.suites if s != "composites" or s in settings.suites)
    return replace(wanted, flows=flows, suites=suites, tests=())
