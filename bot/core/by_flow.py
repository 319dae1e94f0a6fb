"""Takes Runs apart by flow, so that what is stored serves any selection with one of its flows."""

from collections.abc import Iterable
from functools import reduce

from msgspec.structs import replace

from bot.core.digests import digest_of
from bot.core.merge import patched
from bot.core.run import Run, Selection


def selections_by_flow(selection: Selection) -> list[Selection]:
    alone = (Selection((flow,), selection.suites, selection.keyword) for flow in selection.flows)
    return list(alone) or [selection]


def by_flow(run: Run) -> list[Run]:
    """A test that belongs to no flow, and a file that was not collected, go into every part.

    So does the whole record of what ran, since one flow's test can fill a cache that another uses.
    """
    parts = []
    for selection in selections_by_flow(run.selection):
        others = run.flows.keys() - set(selection.flows) if selection.flows else set()
        part = replace(
            run,
            selection=selection,
            flows={name: flow for name, flow in run.flows.items() if name not in others},
            cases=tuple(case for case in run.cases if case.flow not in others),
        )
        parts.append(part)
    return parts


def setup_of(run: Run) -> str:
    """A digest of what a Run depends on, other than its selection and its tree."""
    return digest_of(run.seed, run.probe, run.environment.digest, run.shard)


def assembled(runs: Iterable[Run], selection: Selection) -> Run | None:
    """What Runs of one tree hold of a selection. The result names the flows that were found."""
    wanted = selections_by_flow(selection)
    parts = [part for run in runs for part in by_flow(run) if part.selection in wanted]
    if not (parts := [part for part in parts if setup_of(part) == setup_of(parts[0])]):
        return None
    flows = tuple(sorted({flow for part in parts for flow in part.selection.flows}))
    inherited = max(part.inherited for part in parts)
    run = reduce(patched, parts)
    return replace(run, selection=replace(run.selection, flows=flows), inherited=inherited)
