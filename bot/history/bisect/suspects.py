"""Judges from the diffs alone which commits can have brought a finding, or mended it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from bot.core.usage import IMPORTING
from bot.diff.change import Change, change_between
from bot.diff.git import GitRepository
from bot.diff.paths import COMPILED, INERT
from bot.history.bisect.symptom import Symptom
from bot.history.commits import Logged, commits_along
from bot.measure.reuse.rules import plan_reuse

SHORTEST_CLUE = 3
MOST_MENDERS = 3


class Suspects:
    """A commit that cannot affect the case weighs 0. One that names its op outweighs the rest."""

    def __init__(self, repository: GitRepository, line: Sequence[Logged], symptom: Symptom) -> None:
        self.repository, self.line = repository, line
        self._paths, can_affect = [set[str]()], [False]
        # A Change holds two whole trees, so only its paths are kept.
        for parent, commit in pairwise(commits_along(repository, line)):
            change = change_between(parent, commit)
            self._paths.append({file.path for file in change.files})
            can_affect.append(_can_affect(change, symptom))
        self.weights = list(map(int, can_affect))
        for place, paths in enumerate(self._paths):
            text = _letters(" ".join([line[place].subject, *paths]))
            if can_affect[place] and any(clue in text for clue in _clues(symptom)):
                self.weights[place] = sum(can_affect)

    def menders(self, blamed: range) -> list[int]:
        """Returns the later commits that may have undone the break, the likeliest first."""
        line, weights = self.line, self.weights
        # BAD still has the finding, so the last suspect before it cannot have mended it.
        if not (later := [place for place in range(blamed.stop, len(line)) if weights[place]][:-1]):
            return []
        own = {path for place in blamed for path in self._paths[place]}
        before = self.repository.commit(line[blamed.start - 1].sha)

        def signs(place: int) -> int:
            is_revert = line[place].subject.lower().startswith("revert")
            if not (shared := own & self._paths[place]):
                return is_revert
            since = change_between(before, self.repository.commit(line[place].sha))
            restores_a_file = bool(shared - {file.path for file in since.files})
            return 1 + is_revert + 2 * restores_a_file

        ranked = sorted(((signs(place), place) for place in later), reverse=True)
        # If no commit shows a sign, we try the last, unless only the blamed commit names the op.
        is_plain = max(weights[place] for place in blamed) > max(weights[blamed.stop :])
        return [at for score, at in ranked if score][:MOST_MENDERS] or later[-1:] * (not is_plain)


def _can_affect(change: Change, symptom: Symptom) -> bool:
    """A commit can affect the case if `drpte run` would run the case again for it."""
    runs, case = (symptom.ends.base, symptom.ends.head), symptom.case
    paths = [file.path for file in change.files if not INERT.search(file.path)]
    if not (paths and case):
        return bool(paths)
    # The rules of reuse take it that the binaries and packages stay the same.
    if runs[0].environment.digest != runs[1].environment.digest:
        pinned = {pin.file for run in runs if run.sources for pin in run.sources.pins or ()}
        if any(path in pinned or COMPILED.search(path) for path in paths):
            return True
    # The code that the case runs can differ at the two ends. So can the numbers of a function's
    # statements, so whole functions count.
    plans = ((run, plan_reuse(run, change)) for run in runs)
    return any(
        not reuse or {case.test, IMPORTING} & run.usage.users(*reuse.stretches)
        for run, reuse in plans
    )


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
