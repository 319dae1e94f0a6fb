"""Measures the commits of a bisection, each once."""

import multiprocessing
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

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

Seen = Comparison | str  # a commit against GOOD, or why it has no result


class Bench:
    def __init__(self, session: Session, symptom: Symptom, tell: Callable[[str], None]) -> None:
        self._session, self.symptom, self._tell = session, symptom, tell
        self._seen: dict[str, Seen] = {}
        self.trials: dict[str, Trial] = {}
        self.measurements = _fresh_among(symptom.ends.base, symptom.ends.head)

    def sighting(self, commit: str, level: float) -> Sighting:
        """A figure is present once it is past `level` of the whole change."""
        if commit not in self._seen:
            self._keep(commit, self._against_good(self._session, commit))
        if isinstance(seen := self._seen[commit], str):
            trial = Trial(commit, "unknown", seen)
        else:
            trial = Trial(commit, *self.symptom.sighting(seen, level))
        if commit not in self.trials:
            self._tell(trial.sentence)
        self.trials[commit] = trial
        return trial.sighting

    def compared(self, base: str, head: str) -> Comparison:
        if (base, head) == (self.symptom.ends.base.commit, self.symptom.ends.head.commit):
            return self.symptom.ends
        runs = self._session.measure_pair(base, head)
        self.measurements += _fresh_among(*runs)
        return compare(*runs, self._session.settings)

    def measure_together(self, commits: Sequence[str]) -> None:
        """One test needs only one core, so idle cores measure the commits that may come next."""
        session, selection = self._session, self._session.selection
        jobs = session.tuning.jobs or default_jobs(selection)
        # Builds and exports use every core, and times are true only on a quiet machine.
        is_heavy = session.settings.build_for(selection.flows) or selection.export
        if jobs == 1 or is_heavy or self.symptom.needs_both_sides or commits[0] in self._seen:
            return
        unseen = [each for each in dict.fromkeys(commits) if each not in self._seen][: jobs + 1]
        quiet = replace(session, host=replace(session.host, progress=no_progress))
        task = f"measuring {', '.join(each[:7] for each in unseen)}"
        session.host.progress(task, 0, len(unseen))
        with ExitStack() as stack:
            answers = [self._start(quiet, commit, stack) for commit in unseen]
            for done, (commit, answer) in enumerate(zip(unseen, answers, strict=True), 1):
                # A child that was killed gives no answer. Its commit is measured when needed.
                with suppress(EOFError, OSError):
                    self._keep(commit, answer())
                session.host.progress(task, done, len(unseen))

    def _start(self, session: Session, commit: str, stack: ExitStack) -> Callable[[], Seen]:
        """Each child has a pipe of its own, since a pool would wait for ever for a killed one."""
        fork = multiprocessing.get_context("fork")
        receiver, sender = fork.Pipe(duplex=False)
        child = fork.Process(target=lambda: sender.send(self._against_good(session, commit)))
        with sender:
            child.start()
        stack.callback(child.join)
        stack.callback(child.terminate)
        return stack.enter_context(receiver).recv

    def _against_good(self, session: Session, commit: str) -> Seen:
        try:
            if self.symptom.needs_both_sides:
                return self.compared(self.symptom.ends.base.commit, commit)
            return self.symptom.against_start(session.measure_one(commit))
        except InputError as error:
            return f"it cannot be measured: {quote(str(error), 300)}"

    def _keep(self, commit: str, seen: Seen) -> None:
        self._seen[commit] = seen
        if not (isinstance(seen, str) or self.symptom.needs_both_sides):
            self.measurements += _fresh_among(seen.head)


def _fresh_among(*runs: Run) -> int:
    """Counts the Runs that the cache could not supply whole."""
    return sum(not run.cases or run.reused_cases < len(run.cases) for run in runs)
