"""Measures the commits of a bisection, each once."""

from collections.abc import Callable
from dataclasses import dataclass, field

from bot.core.compare.comparison import compare
from bot.core.errors import InputError
from bot.core.report import Comparison
from bot.core.run import Run
from bot.core.words import quote
from bot.history.bisect.answer import Trial
from bot.history.bisect.search import Sighting
from bot.history.bisect.symptom import Symptom
from bot.measure.session import Session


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

    def _against_good(self, commit: str) -> Comparison | str:
        try:
            if self.symptom.needs_both_sides:
                return self.compared(self.good, commit)
            run = self.session.measure_one(commit)
        except InputError as error:
            return f"it cannot be measured: {quote(str(error), 300)}"
        self.measurements += _fresh_among(run)
        return self.symptom.against_start(run)


def _fresh_among(*runs: Run) -> int:
    return sum(not run.cases or run.reused_cases < len(run.cases) for run in runs)
