"""One side's Run as it is put together, from what was reused and what was measured."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.attempts import BROKEN
from bot.core.merge import patched
from bot.core.run import Case, Run
from bot.measure.reuse.rules import Reuse
from bot.measure.side.side import Side, Work

AS_THE_BASE = "they ran nothing that the PR changes, so the base's results hold."


class Results(NamedTuple):
    side: Side
    run: Run
    reused: frozenset[str] = frozenset()  # the tests that have not run on this side

    def with_work(self, work: Work) -> "Results":
        return self.with_run(self.side.run(work), work.units or ())

    def with_run(self, fresh: Run, units: Collection[str] = ()) -> "Results":
        reused = self.reused.difference(units, (case.test for case in fresh.cases))
        return Results(self.side, patched(self.run, fresh, units), reused)

    def only(self, tests: Collection[str]) -> Run:
        return replace(self.run, cases=tuple(c for c in self.run.cases if c.test in tests))

    @property
    def finished(self) -> Run:
        count = sum(case.test in self.reused for case in self.run.cases)
        return replace(self.run, reused_cases=count, reused=self.run.reused if count else "")


def carried_over(run: Run, onto: Run, reuse: Reuse, why: str) -> Run:
    """The results of `run` under the identity of `onto`."""
    origin = "" if run.tree == onto.tree else run.tree
    cases = (replace(case, carried_from=case.carried_from or origin) for case in run.cases)
    return replace(
        onto,
        flows=run.flows,
        cases=tuple(map(_without_needless_reruns, cases)),
        usage=run.usage.after(reuse.stretches, reuse.tests) if reuse.stretches else run.usage,
        test_files=run.test_files,
        notes=tuple(dict.fromkeys((*onto.notes, *run.notes))),
        reused=why,
        inherited=run.inherited + (run.tree != onto.tree),
    )


def why_stored(run: Run, tree: str, source: str) -> str:
    since = f"they ran nothing that has changed since {run.commit[:7]}, whose results hold."
    return source if run.tree == tree else since


def _without_needless_reruns(case: Case) -> Case:
    """Reruns that all passed were evidence about an earlier PR only."""
    is_steady = case.reruns and case.outcome not in BROKEN and not case.rerun_failures
    return replace(case, reruns=()) if is_steady else case
