"""Measures a selection in the parts that share an environment, and joins the results."""

import dataclasses
import math
import re
import time
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from bot.core.compare.comparison import compare
from bot.core.errors import InputError, Interrupted
from bot.core.merge import merge_runs
from bot.core.run import Gap, Run, Selection
from bot.core.words import counted, in_full
from bot.diff.choice import split
from bot.measure.budget import unmeasured_tests
from bot.measure.session import Session, no_test_in
from bot.system.host import Progress


def measure_one(session: Session, revision: str | None) -> Run:
    runs = [part.measure_one(revision) for part in parts_of(session)]
    _require_a_match(session, runs)
    return _joined(runs)


def measure_pair(session: Session, base: str, head: str) -> tuple[Run, Run]:
    """The parts share `session.seconds`, and one that ends early leaves its rest to the others."""
    waiting, pairs = parts_of(session), list[Sequence[Run]]()
    until = time.monotonic() + session.seconds
    try:
        while waiting and ((left := until - time.monotonic()) > 0 or not pairs):
            weights = [_weight(each.selection, session.selection) for each in waiting]
            if waiting[0].selection.searched and pairs and session.host.alert:
                session.host.alert(compare(*_sides_of(pairs), session.settings))
            part = dataclasses.replace(waiting[0], seconds=left * weights[0] / sum(weights))
            pairs.append(part.measure_pair(base, head))
            del waiting[0]
    except Interrupted as stop:
        pairs += [stop.runs] if stop.runs else []
        runs = pairs and _cut_short(pairs, "Ctrl-C stopped the run", waiting[bool(stop.runs) :])
        raise Interrupted(runs) from None
    every = [run for pair in pairs for run in pair]
    if waiting or (math.isfinite(until) and any(map(unmeasured_tests, every))):
        return _cut_short(pairs, "The budget ran out", waiting)
    _require_a_match(session, every)
    return _sides_of(pairs)


def _sides_of(pairs: list[Sequence[Run]]) -> tuple[Run, Run]:
    return _joined([pair[0] for pair in pairs]), _joined([pair[1] for pair in pairs])


def _weight(part: Selection, whole: Selection) -> float:
    """A flow that the diff did not call for is less likely to reach it than those that it did."""
    if part.searched:
        return 0.5
    if part.tests:
        return len(part.tests) / len(whole.tests)
    return 1 if part.optional or not whole.optional else 0.5


def _cut_short(pairs: list[Sequence[Run]], why: str, waiting: list[Session]) -> tuple[Run, Run]:
    base, head = _sides_of(pairs)
    tests = {case.test for case in (*base.cases, *head.cases)}
    unrun = len(unmeasured_tests(base) | unmeasured_tests(head))
    words = f"{why}, with {unrun:,} of {counted(len(tests), 'test')} not run."
    parts = (each.selection for each in waiting)
    if names := [n for each in parts for n in each.flows + each.tests or [_name_of(each)]]:
        words += f" It did not start {in_full(dict.fromkeys(names))}."
    gap = Gap("cut_short", words)
    return base, replace(head, gaps=(gap, *head.gaps))


def _require_a_match(session: Session, runs: list[Run]) -> None:
    """Refuses a -k that matched nothing. An empty shard or a broken flow is no such mistake."""
    has_trouble = any(flow.error for run in runs for flow in run.flows.values())
    is_empty = not (session.tuning.shards or has_trouble or any(run.cases for run in runs))
    if is_empty and session.selection.keyword:
        raise no_test_in(session.selection)


def parts_of(session: Session) -> list[Session]:
    selection, host = session.selection, session.host
    usual = set(selection.flows) - set(selection.optional)
    parts = split(selection, session.settings, usual)
    if not parts:
        raise InputError("The suite `search` takes `drpte run`, with no -k and some minutes.")
    if selection.export and parts[0].flows:
        # On one machine `export` can share the first part's checkout.
        parts = [
            replace(parts[0], export=selection.export),
            *(p for p in parts[1:] if not p.export),
        ]
    if math.isfinite(session.seconds):  # The most telling come first.
        parts.sort(key=lambda part: (bool(part.searched), not part.tests, not part.optional))
    if len(parts) == 1:
        return [session]
    sessions: list[Session] = []
    for part in parts:
        name = part.flows[0] if part.flows else _name_of(part)
        share = len(part.searched) / len(selection.searched) if part.searched else 1
        settings = replace(session.settings, search_minutes=share * session.settings.search_minutes)
        logs = host.logs and host.logs / re.sub(r"\W", "_", name)
        own = dataclasses.replace(host, logs=logs, progress=partial(_named, host.progress, name))
        sessions.append(
            dataclasses.replace(
                session,
                selection=part,
                settings=settings,
                host=own,
                is_part=True,
                reads_diff=not sessions,
            )
        )
    return sessions


def _name_of(part: Selection) -> str:
    return (
        f"search of {part.searched[0]}" if part.searched else "export" if part.export else "tests"
    )


def _named(progress: Progress, name: str, task: str, done: int, total: int | None) -> None:
    progress(f"{task} ({name})", done, total)


def _joined(runs: list[Run]) -> Run:
    if len(runs) == 1:
        return runs[0]
    return replace(merge_runs([replace(run, shard=None) for run in runs]), shard=runs[0].shard)
