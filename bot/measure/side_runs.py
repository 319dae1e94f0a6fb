"""Gets each side its Run with the least measuring: from the cache, a baseline or another commit."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.core.errors import InputError
from bot.core.run import Run
from bot.core.shards import durations
from bot.measure.reuse import stored_runs
from bot.measure.reuse.cache import RunCache, key_of, setup_of
from bot.measure.reuse.impact import Reuse
from bot.measure.reuse.partial_runs import AS_THE_BASE, measured_from, reuse_for, since
from bot.measure.side.side import Side
from bot.measure.side.workspace import Tuning

MOST_EARLIER_RUNS = 3


@dataclass(frozen=True)
class SideRuns:
    cache: RunCache
    tuning: Tuning

    def of_same_tree(self, side: Side, baseline: Run | None = None) -> Run | None:
        if not self._may_reuse(side):
            return None
        if run := self.cache.get(key_of(side.empty_run)):
            return stored_runs.reused_for(run, side, "this machine's earlier Run of the same tree.")
        share = stored_runs.share_of(baseline, side)
        if share and share.tree == side.empty_run.tree:
            return stored_runs.reused_for(share, side, "a stored baseline.")
        return None

    def from_an_earlier_commit(self, side: Side, baseline: Run | None) -> Run | None:
        """Builds on whichever known Run leaves the least to do."""
        if not (plans := list(self._plans(side, baseline))):
            return None
        run, earlier, reuse = min(plans, key=lambda plan: _seconds(plan[0], plan[2]))
        return measured_from(run, earlier, side, reuse, since(run))

    def from_the_base(self, base: Run, base_side: Side, side: Side) -> Run | None:
        is_alike = setup_of(side.empty_run) == setup_of(base)
        may_reuse = is_alike and self._may_reuse(side) and stored_runs.is_sound(base)
        if not (reuse := may_reuse and reuse_for(base, base_side, side)):
            return None
        if reuse.callers and self.tuning.jobs != 1:
            side.start()
            base_side.start()  # it confirms any regression, and the two imports then overlap
        return measured_from(base, base_side, side, reuse, AS_THE_BASE)

    def store(self, side: Side, run: Run) -> None:
        self.cache.remember_durations(run)
        if side.is_repeatable and stored_runs.is_sound(run):
            self.cache.put(run)

    def _may_reuse(self, side: Side) -> bool:
        is_debugged = self.tuning.pdb and side.role != "base"
        return side.is_repeatable and not self.tuning.fresh and not is_debugged

    def _plans(self, side: Side, baseline: Run | None) -> Iterator[tuple[Run, Side, Reuse]]:
        target = side.target
        # An application's build can install its own code, and we cannot know the earlier one's.
        if not (target.commit and self._may_reuse(side)) or (target.built and not target.layout):
            return
        known = self.cache.latest_like(side.empty_run, MOST_EARLIER_RUNS)
        for run in filter(None, [stored_runs.share_of(baseline, side), *known]):
            try:
                commit = target.commit.repository.commit(run.commit)
            except InputError:  # it is another repository's, or was never fetched
                continue
            earlier = side.at(commit, run.sources)
            if commit.tree == run.tree and (reuse := reuse_for(run, earlier, side)):
                yield run, earlier, reuse


def _seconds(run: Run, reuse: Reuse) -> tuple[float, bool]:
    seconds = durations(run)
    return sum(seconds.get(test, 1) for test in reuse.stale), reuse.changes_import
