"""Measures a selection in the parts that share an environment, and joins the results."""

import dataclasses
import re
from functools import partial

from msgspec.structs import replace

from bot.core.merge import merge_runs
from bot.core.run import Run
from bot.diff.choice import split
from bot.measure.session import Session, no_test_in
from bot.system.host import Progress


def measure_one(session: Session, revision: str | None) -> Run:
    runs = [part.measure_one(revision) for part in _parts(session)]
    _require_a_match(session, runs)
    return _joined(runs)


def measure_pair(session: Session, base: str, head: str) -> tuple[Run, Run]:
    pairs = [part.measure_pair(base, head) for part in _parts(session)]
    _require_a_match(session, [run for pair in pairs for run in pair])
    return _joined([pair[0] for pair in pairs]), _joined([pair[1] for pair in pairs])


def _require_a_match(session: Session, runs: list[Run]) -> None:
    """Refuses a -k that matched nothing. An empty shard or a broken flow is no such mistake."""
    has_trouble = any(flow.error for run in runs for flow in run.flows.values())
    is_empty = not (session.tuning.shards or has_trouble or any(run.cases for run in runs))
    if is_empty and session.selection.keyword:
        raise no_test_in(session.selection)


def _parts(session: Session) -> list[Session]:
    selection, host = session.selection, session.host
    usual = set(selection.flows) - set(selection.optional)
    parts = split(selection, session.settings, usual)
    if len(parts) > 1 and selection.export and parts[0].flows:
        # On one machine `export` can share the first part's checkout.
        parts[0] = replace(parts[0], export=parts.pop().export)
    if len(parts) == 1:
        return [session]
    sessions: list[Session] = []
    for part in parts:
        name = part.flows[0] if part.flows else "export" if part.export else "tests"
        logs = host.logs and host.logs / re.sub(r"\W", "_", name)
        own = dataclasses.replace(host, logs=logs, progress=partial(_named, host.progress, name))
        sessions.append(
            dataclasses.replace(
                session, selection=part, host=own, is_part=True, reads_diff=not sessions
            )
        )
    return sessions


def _named(progress: Progress, name: str, task: str, done: int, total: int | None) -> None:
    progress(f"{task} ({name})", done, total)


def _joined(runs: list[Run]) -> Run:
    if len(runs) == 1:
        return runs[0]
    return replace(merge_runs([replace(run, shard=None) for run in runs]), shard=runs[0].shard)
