"""Measures a side from another commit's Run, running only what the diff between them can affect."""

from collections.abc import Iterable

from msgspec.structs import replace

from bot.core.attempts import BROKEN
from bot.core.callers import SMOKE
from bot.core.ids import TestId
from bot.core.run import Reads, Run
from bot.measure.reuse.impact import Reuse, plan_reuse
from bot.measure.reuse.stored_runs import patched, reused_for
from bot.measure.side.side import Side

AS_THE_BASE = "they ran nothing that the PR changes, so the base's results hold."


def since(run: Run) -> str:
    return f"they ran nothing that has changed since {run.commit[:7]}, whose results hold."


def reuse_for(run: Run, earlier: Side, side: Side) -> Reuse | None:
    """`run` is the earlier side's."""
    before, after = earlier.target, side.target
    # Each build can have installed its own commit's code.
    if not (before.commit and after.commit) or before.install != after.install:
        return None
    reuse = plan_reuse(run, before.commit, after.commit)
    # A shard would not learn of a cache that another shard's test meets.
    return None if reuse and reuse.callers and side.empty_run.shard else reuse


def without_changed(run: Run, reuse: Reuse) -> Run:
    """Only the new side's own tests can show that it runs an edited function."""
    ran = {
        path: tuple(name for name in names if f"{path}::{name}" not in reuse.functions)
        for path, names in run.ran.items()
    }
    reads = run.reads and replace(run.reads, callers=run.reads.callers.without(reuse.functions))
    return replace(run, ran=ran, reads=reads)


def measured_from(run: Run, earlier: Side, side: Side, reuse: Reuse, why: str) -> Run:
    kept = reused_for(without_changed(run, reuse), side, why)
    if reuse.is_whole:
        return kept
    with side.checking_for_caches(reuse.functions) as process:
        fresh = side.measure_suite(reuse.stale)
    if process.met_cache or fresh.flows != kept.flows or not (fresh.reads and run.reads):
        return side.measure()
    if reuse.changes_import and fresh.reads.modules != run.reads.modules:
        return side.measure()
    if any(map(side.is_in_shard, _unknown_tests(process.collection.tests, run, reuse))):
        return side.measure()
    if doubtful := _cut_short(run, run.reads, fresh, fresh.reads, reuse):
        # The warm-up repeats the smoke test, and so fills a cache before any test can meet it.
        if any(test.startswith(SMOKE) for test in doubtful):
            return side.measure()
        with earlier.checking_for_caches(reuse.functions) as process:
            # Once the smoke test has passed, the reruns that follow start warm.
            earlier.run_tests({*doubtful, *process.collection.smoke}, "looking for caches")
        if process.met_cache or _has_lost_callers(
            run.reads, process.usage.reads({}), doubtful, reuse
        ):
            return side.measure()
    return patched(kept, fresh, reuse.stale)


def _unknown_tests(collected: Iterable[str], run: Run, reuse: Reuse) -> list[str]:
    """A test file can make its tests from what another module holds."""
    new = set(collected) - {case.test for case in run.cases}
    return [test for test in new if TestId.parse(test).file not in reuse.stale]


def _has_lost_callers(recorded: Reads, seen: Reads | None, tests: set[str], reuse: Reuse) -> bool:
    """A caller from an older commit may have filled a cache for a test that still needs it."""
    return not seen or any(
        recorded.callers.of(function) & tests - seen.callers.of(function)
        for function in reuse.functions
    )


def _cut_short(old: Run, old_reads: Reads, new: Run, new_reads: Reads, reuse: Reuse) -> set[str]:
    """The tests that may no longer get as far as a cache that they filled before."""
    before, after = ({c.id for c in run.cases if c.outcome in BROKEN} for run in (old, new))
    tests = {case.test for case in new.cases if case.id in after - before}
    for function in reuse.functions:
        tests |= old_reads.callers.of(function) - new_reads.callers.of(function)
    return tests & reuse.callers
