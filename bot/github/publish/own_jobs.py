"""What can be asked of a repository's own jobs, which follow no plan of ours."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from bot.backends import backend_of
from bot.core.patterns import path_matches
from bot.core.run import Run, Selection
from bot.github.client.payloads import RunJob
from bot.github.live_pull import LivePull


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


def asked_of_own_jobs(pull: LivePull) -> Selection:
    """Own jobs must run what the labels and the settings' rules ask for, and nothing else."""
    asked, settings, paths = pull.asked, pull.settings, pull.paths
    flows = set(asked.flows)
    for pattern, rule in settings.path_rules().items():
        if paths is None or any(path_matches(path, pattern) for path in paths):
            flows.update(rule.flows)
    suites = tuple(s for s in asked.suites if s != "composites" or s in settings.suites)
    return replace(asked, flows=tuple(sorted(flows)), suites=suites)
