"""Finds the commit behind a finding: measures the ends, searches between them, and confirms."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from bot.core.compare.comparison import compare
from bot.core.errors import InputError
from bot.core.report import Comparison, Finding
from bot.core.run import Run
from bot.core.words import named, quote
from bot.history.bisect.answer import ANSWER_SCHEMA, Answer, Candidate, Ending, Trial
from bot.history.bisect.search import Search
from bot.history.bisect.suspects import weights_of
from bot.history.bisect.symptom import Symptom, require_kind, selection_for_pattern
from bot.history.commits import Logged, line_between
from bot.measure.parts import measure_pair
from bot.measure.session import Session
from bot.measure.source.git import GitRepository
from bot.measure.system.host import Progress
from bot.report.causes import causes
from bot.tasks.review import reporting_to

NEARLY_ALL = 0.9


@dataclass
class Bench:
    """Measures commits, and counts the times that the cache could not answer."""

    session: Session
    symptom: Symptom
    measurements: int = field(init=False)

    def __post_init__(self) -> None:
        self.measurements = _fresh_among(self.symptom.ends.base, self.symptom.ends.head)

    def trial(self, start: str, commit: str) -> Trial:
        try:
            if self.symptom.needs_both_sides:
                comparison = self.compared(start, commit)
            else:
                run = self.session.measure_one(commit)
                self.measurements += _fresh_among(run)
                comparison = self.symptom.against_start(run)
        except InputError as error:
            return Trial(commit, "unknown", f"it cannot be measured: {quote(str(error), 300)}")
        return Trial(commit, *self.symptom.sighting(comparison))

    def compared(self, base: str, head: str) -> Comparison:
        runs = self.session.measure_pair(base, head)
        self.measurements += _fresh_among(*runs)
        return compare(*runs, self.session.settings)


def bisect(
    session: Session,
    good: str,
    bad: str,
    pattern: str,
    kind: str,
    progress: Progress,
    tell: Callable[[str], None],
) -> Answer:
    require_kind(kind)
    repository = GitRepository.at(session.host.repo, session.host.environ)
    line = line_between(repository, good, bad)
    if len(line) == 1:
        raise InputError(f"{good!r} and {bad!r} are the same commit. Name two.")
    selection = selection_for_pattern(session.selection, pattern)
    session = reporting_to(session, None, progress)
    session = dataclasses.replace(session, selection=selection, reads_diff=False)
    ends = compare(*measure_pair(session, line[0].sha, line[-1].sha), session.settings)
    symptom = Symptom.worst(ends, session.settings, pattern, kind)
    tell(f"Following {named(symptom.finding.kind)} in {named(symptom.finding.case)}")

    # As a part, it may select no test on a commit that has none.
    bench = Bench(dataclasses.replace(session, selection=symptom.selection, is_part=True), symptom)
    search, trials = Search(weights_of(repository, line, symptom)), []
    while (place := search.next_place()) is not None:
        trials.append(trial := bench.trial(line[0].sha, line[place].sha))
        search.note(place, trial.sighting)
        tell(trial.sentence)

    left = range(search.absent + 1, search.present + 1)
    parent, last = line[search.absent], line[search.present]
    found, effect = None, ""
    if len(left) == 1:
        step = ends if len(line) == 2 else bench.compared(parent.sha, last.sha)
        found = symptom.found_in(step)
        effect = _effect(step, found, symptom) if found else ""
    share = symptom.share_of(found) if found else None
    result: Ending = "found" if found else "range" if len(left) > 1 else "unconfirmed"
    if found and found.severity != "regressed" and symptom.share_of(found) <= 0.5:
        result = "gradual"
    return Answer(
        schema=ANSWER_SCHEMA,
        result=result,
        commit=last.sha if result == "found" else None,
        candidates=tuple(
            Candidate(line[at].sha, line[at].subject, search.weights[at] > 0) for at in left
        ),
        last_good=parent.sha,
        finding=symptom.finding,
        title=symptom.cause.qualified_title,
        effect=effect,
        share=share,
        commits=len(line) - 1,
        suspects=sum(weight > 0 for weight in search.weights),
        measurements=bench.measurements,
        trials=tuple(trials),
        notes=tuple(_notes(line, last, share)) if share is not None else (),
    )


def _fresh_among(*runs: Run) -> int:
    return sum(not run.cases or run.reused_cases < len(run.cases) for run in runs)


def _effect(step: Comparison, found: Finding, symptom: Symptom) -> str:
    holding = [cause for cause in causes(step) if found in cause.findings]
    cause = max(holding, key=lambda cause: cause.subject == symptom.cause.subject)
    return ": ".join(filter(None, (cause.qualified_title, cause.detail))) + "."


def _notes(line: Sequence[Logged], culprit: Logged, share: float) -> Iterator[str]:
    if share < NEARLY_ALL:
        command = f"drpte history {line[0].sha[:10]}..{line[-1].sha[:10]} --measure"
        yield f"It made {share:.0%} of the change. {named(command)} shows the other steps."
    if len(culprit.parents) > 1:
        yield "It is a merge. To look inside, bisect the branch that it brought in."
