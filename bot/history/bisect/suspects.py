"""Weighs each commit by how likely it is to be behind a finding, without running any code."""

import re
from collections.abc import Sequence
from functools import lru_cache

from bot.core.run import Run
from bot.diff.change import change_between
from bot.diff.git import GitRepository
from bot.diff.package_layout import layout_of
from bot.diff.paths import COMPILED, INERT
from bot.history.bisect.symptom import Symptom
from bot.history.commits import Logged, paths_changed
from bot.measure.reuse.rules import plan_reuse

SHORTEST_CLUE = 3


def weights_of(repository: GitRepository, line: Sequence[Logged], symptom: Symptom) -> list[float]:
    """A commit that cannot affect the case weighs 0. One that names its op outweighs the rest."""
    paths = paths_changed(repository, line)
    suspects = _suspects(repository, line, paths, symptom)
    clues = _clues(symptom)
    weights = [0.0] * len(line)
    for place in suspects:
        text = _letters(" ".join([line[place].subject, *paths[place]]))
        weights[place] = len(suspects) if any(clue in text for clue in clues) else 1
    return weights


def _suspects(
    repository: GitRepository, line: Sequence[Logged], paths: list[list[str]], symptom: Symptom
) -> list[int]:
    runs, case = (symptom.ends.base, symptom.ends.head), symptom.case
    commit = lru_cache(2)(repository.commit)
    live = [[path for path in each if not INERT.search(path)] for each in paths]
    if not (case and all(run.usage.is_complete for run in runs)):
        return [place for place, changed in enumerate(live) if changed]
    read = {path for run in runs for path in run.usage.paths}
    pinned = {pin.file for run in runs if run.sources for pin in run.sources.pins or ()}
    is_elsewhere = runs[0].environment.digest != runs[1].environment.digest
    is_application = layout_of(commit(line[0].sha)) is None

    def is_suspect(place: int) -> bool:
        changed = live[place]
        if is_elsewhere and any(path in pinned or COMPILED.search(path) for path in changed):
            return True
        # Reading a whole commit is slow, and most touch nothing that the run did.
        if not any(path in read or (is_application and path[-3:] != ".py") for path in changed):
            return False
        # The code that the case runs can differ at the two ends.
        return any(affects(run, place) for run in runs)

    def affects(run: Run, place: int) -> bool:
        change = change_between(commit(line[place - 1].sha), commit(line[place].sha))
        reuse = plan_reuse(run, change)
        return not reuse or case.test in reuse.tests

    return list(filter(is_suspect, range(1, len(line))))


def _clues(symptom: Symptom) -> set[str]:
    """The names of the finding's ops and of its test file are clues to the commit."""
    names = [op.partition(".")[0].rpartition("::")[2] for op in symptom.finding.ops]
    if symptom.case:
        names.append(symptom.case.test_id.file.rpartition("/")[2].partition(".")[0])
    clues = {_letters(name.removeprefix("test_").removesuffix("_copy")) for name in names}
    return {clue for clue in clues if len(clue) >= SHORTEST_CLUE}


def _letters(text: str) -> str:
    """This makes one word of avg_pool2d, AvgPool2d and avgpool2d."""
    return re.sub(r"[_-]", "", text.lower())
