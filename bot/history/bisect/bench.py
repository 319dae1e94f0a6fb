"""Measures the commits of a bisection, each once."""

import multiprocessing
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from bot.core.compare.comparison import compare
from bot.core.errors import InputError
from bot.core.report import Comparison
from bot.core.run import Run
from bot.core.words import quote
from bot.history.bisect.answer import Trial
from bot.history.bisect.search import Sighting
from bot.history.bisect.symptom import Symptom
from bot.measure.session import Session
from bot.system.host import default_jobs, no_progress


@dataclass
class Bench:
    session: Session
    symptom: Symptom
    good: str
    bad: str
    tell: Callable[[str], None]
    measurements: int = field(init=False)  # the times that the cache could not answer
    trials: dict[str, Trial] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.measurements = _fresh_among(self.symptom.ends.base, self.symptom.ends.head)
        self._seen: dict[str, Comparison | str] = {}

    def sighting(self, commit: str, level: float) -> Sighting:
        """A figure is present once it is past `level` of the whole change."""
        if commit not in self._seen:
            self._seen[commit] = self._against_good(commit)
        if isinstance(seen := self._seen[commit], str):
            trial = Trial(commit, "unknown", seen)
        else:
            trial = Trial(commit, *self.symptom.sighting(seen, level))
        if commit not in self.trials:
            self.tell(trial.sentence)
        self.trials[commit] = trial
        return trial.sighting

    def compared(self, base: str, head: str) -> Comparison:
        if (base, head) == (self.good, self.bad):
            return self.symptom.ends
        runs = self.session.measure_pair(base, head)
        self.measurements += _fresh_among(*runs)
        return compare(*runs, self.session.settings)

    def measure_together(self, commits: Sequence[str]) -> None:
        """One test keeps one core busy, so the others take commits that will likely be needed."""
        session = self.session
        jobs = session.tuning.jobs or default_jobs(session.selection)
        # Builds and exports use every core, and times are true only on a quiet machine.
        is_light = not (
            session.settings.build_for(session.selection.flows) or session.selection.export
        )
        if jobs == 1 or not is_light or self.symptom.needs_both_sides or commits[0] in self._seen:
            return
        unseen = [each for each in dict.fromkeys(commits) if each not in self._seen][: jobs + 1]
        quiet = replace(session, host=replace(session.host, progress=no_progress))
        task = f"measuring {', '.join(each[:7] for each in unseen)}"
        session.host.progress(task, 0, len(unseen))
        with multiprocessing.get_context("fork").Pool(len(unseen)) as pool:
            results = pool.imap(partial(_measured, quiet), unseen)
            for done, (commit, run) in enumerate(zip(unseen, results, strict=True), 1):
                self._seen[commit] = self._judged(run)
                session.host.progress(task, done, len(unseen))

    def _against_good(self, commit: str) -> Comparison | str:
        if not self.symptom.needs_both_sides:
            return self._judged(_measured(self.session, commit))
        try:
            return self.compared(self.good, commit)
        except InputError as error:
            return _why_not(error)

    def _judged(self, run: Run | str) -> Comparison | str:
        if isinstance(run, str):
            return run
        self.measurements += _fresh_among(run)
        return self.symptom.against_start(run)


def _measured(session: Session, commit: str) -> Run | str:
    try:
        return session.measure_one(commit)
    except InputError as error:
        return _why_not(error)


def _why_not(error: InputError) -> str:
    return f"it cannot be measured: {quote(str(error), 300)}"


def _fresh_among(*runs: Run) -> int:
    return sum(not run.cases or run.reused_cases < len(run.cases) for run in runs)
