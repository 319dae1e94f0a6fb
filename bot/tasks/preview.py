"""Says what a review would run, why, and about how long. It installs and imports nothing."""

import dataclasses
from collections.abc import Iterator
from pathlib import PurePath

from bot.backends import backend_of
from bot.core.ids import TestId
from bot.core.record import Record
from bot.core.run import DEFAULT_SUITES, SEARCH_SUITE, Selection
from bot.core.shards import durations
from bot.core.words import counted, duration, in_full, listed, named
from bot.measure.parts import parts_of
from bot.measure.reuse.cache import RunCache
from bot.measure.reuse.rules import doubtful_tests, plan_reuse
from bot.measure.reuse.starting_points import RUNS_OF_A_SELECTED_TEST
from bot.measure.session import Session
from bot.measure.side.measuring_code import digest_of_measuring
from bot.measure.side.outside import is_unchanged
from bot.system.host import default_jobs
from bot.tasks.review import Scope

SECONDS_TO_START, SECONDS_OF_A_TEST_FILE = 10, 20


class PlannedPart(Record, frozen=True):
    """The flows or tests that run together."""

    names: dict[str, str]  # each with the reason that it was selected
    work: str
    seconds: int | None  # None: it has not run here, and nothing typical is known


class Preview(Record, frozen=True, omit_defaults=False):
    base: str
    head: str
    product_code: tuple[str, ...]  # the changed files
    steps: tuple[PlannedPart, ...]
    left_out: dict[str, str]
    not_compiled: tuple[str, ...]  # changed native files that no `build` compiles
    budget_seconds: float | None

    def sentences(self) -> Iterator[str]:
        changed = counted(len(self.product_code), "file")
        yield f"{named(self.head)} against {named(self.base)}: {changed} of product code changed."
        for step in self.steps:
            for why in dict.fromkeys(step.names.values()):
                yield f"{in_full(n for n in step.names if step.names[n] == why)}, since {why}."
            time = (
                "No time is known." if step.seconds is None else f"About {duration(step.seconds)}."
            )
            yield f"→ {step.work} {time}"
        for why in dict.fromkeys(self.left_out.values()):
            names = [PurePath(path).name for path in self.left_out if self.left_out[path] == why]
            yield f"Left out, since {why}: {listed(names, 5)}."
        if self.not_compiled:
            yield f"Not compiled, since no `build` is set: {listed(self.not_compiled, 5)}."
        times = [step.seconds for step in self.steps]
        total = sum(filter(None, times))
        if total:
            about = "At least" if None in times else "About"
            yield f"{about} {duration(total)} in all, and more to install or build."
        if self.budget_seconds and total > self.budget_seconds:
            yield f"The budget would stop it after {duration(self.budget_seconds)}."


def preview(session: Session, scope: Scope) -> Preview:
    session, change = (
        dataclasses.replace(session, selection=scope.choice.selection),
        scope.change,
    )
    files = (
        [f.path for f in change.files if f.kind == "product" and not f.is_cosmetic]
        if change
        else []
    )
    native = {path for paths in change.native.values() for path in paths} if change else set()
    is_built = session.settings.build_for(session.selection.flows)
    return Preview(
        base=change.base.sha[:7] if change else scope.base.name,
        head=scope.head.label or (change.head.sha[:7] if change else scope.head.name),
        product_code=tuple(files),
        steps=tuple(_step(part, scope) for part in parts_of(session)),
        left_out=dict(scope.choice.left_out),
        not_compiled=() if is_built else tuple(sorted(native)),
        budget_seconds=session.seconds if session.seconds < float("inf") else None,
    )


def _step(part: Session, scope: Scope) -> PlannedPart:
    selection, change, cache = part.selection, scope.change, RunCache(part.host.cache)
    if selection.searched:
        why = "it is selected" if SEARCH_SUITE in part.settings.suites else "it uses changed Python"
        limit = round(SECONDS_TO_START + 60 * part.settings.search_minutes)
        return PlannedPart(dict.fromkeys(selection.searched, why), "Tries generated models.", limit)
    names = (*selection.flows, *selection.tests, *filter(None, [selection.export]))
    reasons = {name: scope.choice.reasons.get(name, "it is selected") for name in names}
    what = listed(selection.suites) or ("the tests" if selection.tests else "the command")
    probe = digest_of_measuring(part.settings.definitions(), part.tuning.shortcuts)
    may_reuse = change and not (part.tuning.fresh or selection.export)
    stored = (
        cache.of_any_setup(change.base.tree, selection, probe) if change and may_reuse else None
    )
    if not (stored and change and is_unchanged(stored.usage.outside, part.host.environ)):
        work, seconds = f"Runs {what} on both sides.", _seconds_of_a_side(selection, cache)
        seconds = None if seconds is None else 2 * seconds
    elif reuse := plan_reuse(stored, change):
        times, again = durations(stored), doubtful_tests(stored)
        count = len(times.keys() & (reuse.tests | again))
        work = f"The base is stored, and {count:,} of {len(times):,} tests run."
        seconds = RUNS_OF_A_SELECTED_TEST * sum(times.get(test, 0) for test in reuse.tests)
        seconds += 2 * sum(times[test] or 1 for test in again)
    else:
        work = f"The base is stored. Runs {what} on the head."
        seconds = sum(durations(stored).values())
    jobs = part.tuning.jobs or default_jobs(selection)
    return PlannedPart(
        reasons, work, None if seconds is None else round(SECONDS_TO_START + seconds / jobs)
    )


def _seconds_of_a_side(selection: Selection, cache: RunCache) -> float | None:
    """The time on one core. A flow's default suites have a typical one, and a test its last."""
    if selection.export or selection.keyword or not {*selection.suites} <= {*DEFAULT_SUITES}:
        return None
    share = len(selection.suites) / len(DEFAULT_SUITES)
    seconds = sum(60 * share * backend_of(flow).minutes for flow in selection.flows)
    known = cache.durations()
    for path in selection.tests:
        times = (time for test, time in known.items() if path.endswith(TestId.parse(test).file))
        seconds += sum(times) or SECONDS_OF_A_TEST_FILE
    return seconds
