"""What a bisection found, as data and in words."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from bot.core.report import Finding
from bot.core.words import case_name, counted, named, quote
from bot.history.bisect.search import Sighting

ANSWER_SCHEMA = 1
MOST_LISTED = 20

Ending = Literal[
    "found",
    "range",
    "gradual",  # the search ended on a commit that made a small and harmless part of the change
    "unconfirmed",  # it ended on one that does not show the finding against its parent
]


class Trial(Struct, frozen=True):
    commit: str
    sighting: Sighting
    why: str = ""  # why the sighting is unknown

    @property
    def sentence(self) -> str:
        words = {"absent": "good", "present": "bad", "unknown": f"stepped over, as {self.why}"}
        return f"{named(self.commit[:10])}: {words[self.sighting]}"


class Candidate(Struct, frozen=True):
    commit: str
    subject: str
    can_affect: bool

    @property
    def words(self) -> str:
        return f"{named(self.commit[:10])} ({quote(self.subject, 200)})"


class Answer(Struct, frozen=True):
    schema: int
    result: Ending
    commit: str | None  # None unless it was found
    candidates: tuple[Candidate, ...]  # oldest first; one, unless the result is a range
    last_good: str
    finding: Finding  # between GOOD and BAD
    title: str  # of its cause there
    effect: str  # what the commit did, against its parent
    share: float | None  # of the change between GOOD and BAD that the commit made
    commits: int
    suspects: int  # the commits that could affect the case
    measurements: int  # how many times tests were run on a commit
    trials: tuple[Trial, ...]
    notes: tuple[str, ...]


def sentences(answer: Answer) -> Iterator[tuple[str, str]]:
    """Yields each sentence with its style in a terminal."""
    commit, case = answer.candidates[0].words, case_name(answer.finding.case)
    yield f"Between the two: {answer.title}. Followed {named(answer.finding.kind)} in {case}.", ""
    if answer.result == "found":
        yield f"The commit is {commit}", "bold"
        yield f"Against its parent: {answer.effect}", ""
    elif answer.result == "gradual":
        yield f"No one commit is behind it. One small step is {commit}", "bold yellow"
    elif answer.result == "unconfirmed":
        yield f"No commit is confirmed. The search ended on {commit}", "bold yellow"
        yield (
            "It does not show the finding against its parent. The case may be flaky, or the two "
            "may have been measured in different environments.",
            "",
        )
    else:
        count = len(answer.candidates)
        yield f"It is one of these {count:,} commits, which cannot be told apart:", "bold yellow"
        for each in answer.candidates[:MOST_LISTED]:
            remark = "" if each.can_affect else " (unlikely)"
            yield f"{each.words}{remark}", ""
        if count > MOST_LISTED:
            yield f"{count - MOST_LISTED:,} more left out; --format json has all.", "dim"
        inside = {each.commit for each in answer.candidates}
        blind = [t for t in answer.trials if t.sighting == "unknown" and t.commit in inside]
        yield from ((trial.sentence, "dim") for trial in blind[:3])
    yield from ((note, "") for note in answer.notes)
    yield (
        f"{counted(answer.commits, 'commit')}, of which {answer.suspects:,} could affect it. "
        f"{counted(answer.measurements, 'measurement')}.",
        "dim",
    )
