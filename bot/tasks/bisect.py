"""Finds the commit behind a finding: measures the ends, searches between them, and confirms."""

import dataclasses
from collections.abc import Callable, Iterator

from bot.core.compare.comparison import compare
from bot.core.errors import InputError
from bot.core.words import named
from bot.diff.git import GitRepository
from bot.history.bisect.answer import ANSWER_SCHEMA, Answer, Candidate
from bot.history.bisect.bench import Bench
from bot.history.bisect.hunt import Catch, hunt
from bot.history.bisect.suspects import Suspects
from bot.history.bisect.symptom import Symptom, require_kind, selection_for_pattern
from bot.history.commits import line_between
from bot.history.settings_drift import settings_caveats
from bot.measure.parts import measure_pair
from bot.measure.session import Session
from bot.report.summary.causes import causes
from bot.system.host import Progress
from bot.tasks.review import reporting_to

NEARLY_ALL = 0.9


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
    caveats = list(settings_caveats(repository, line))
    try:
        symptom = Symptom.worst(ends, session.settings, pattern, kind)
    except InputError as error:
        raise type(error)(" ".join([str(error), *caveats])) from None
    tell(f"Following {named(symptom.finding.kind)} in {named(symptom.finding.case)}")

    # A session that is a part may find no test, as on a commit that lacks this one.
    session = dataclasses.replace(session, selection=symptom.selection, is_part=True)
    bench = Bench(session, symptom, tell)
    catch = hunt(bench, Suspects(repository, line, symptom))
    searched, weights = catch.suspects.line, catch.suspects.weights
    share = symptom.share_of(catch.found) if catch.found else None
    return Answer(
        schema=ANSWER_SCHEMA,
        result=catch.result,
        commit=searched[catch.places[-1]].sha if catch.result == "found" else None,
        candidates=tuple(
            Candidate(searched[at].sha, searched[at].subject, weights[at] > 0)
            for at in catch.places
        ),
        last_good=searched[catch.places.start - 1].sha,
        finding=symptom.finding,
        title=symptom.cause.qualified_title,
        effect=_effect(catch, symptom),
        share=share,
        commits=len(searched) - 1,
        suspects=sum(weight > 0 for weight in weights),
        measurements=bench.measurements,
        trials=tuple(bench.trials.values()),
        notes=(*_notes(catch, line[0].sha, share), *caveats),
    )


def _effect(catch: Catch, symptom: Symptom) -> str:
    if not (catch.step and catch.found):
        return ""
    holding = [cause for cause in causes(catch.step) if catch.found in cause.findings]
    cause = max(holding, key=lambda cause: cause.subject == symptom.cause.subject)
    return ": ".join(filter(None, (cause.qualified_title, cause.detail))) + "."


def _notes(catch: Catch, good: str, share: float | None) -> Iterator[str]:
    repository, line = catch.suspects.repository, catch.suspects.line
    first, last, culprit = line[0].sha, line[-1].sha, line[catch.places[-1]]
    span = f"{first[:10]}..{last[:10]}"
    if first != good:
        yield f"GOOD is on a side branch, whose merge is not behind it. Searched {named(span)}."
    if catch.result == "unconfirmed" and not catch.step:
        yield "GOOD is on the branch that this merge brought in. Move GOOD to the trunk."
    if share is not None and share < NEARLY_ALL:
        command = f"drpte history {span} --measure"
        yield f"It made {share:.0%} of the change. {named(command)} shows the other steps."
    for branch in culprit.parents[1:] if catch.found else ():
        if fork := repository.ask("merge-base", culprit.parents[0], branch):
            command = f"drpte bisect {fork[:10]} {branch[:10]}"
            yield f"It is a merge. To look inside, run {named(command)} with the same options."
