"""Picks the later commits that may have undone a break, so that it had to come back."""

from collections.abc import Sequence

from bot.diff.git import GitRepository
from bot.history.commits import Logged, paths_changed

MOST_CHECKS = 3


def likely_menders(
    repository: GitRepository, line: Sequence[Logged], weights: Sequence[float], blamed: range
) -> list[int]:
    """Returns the places to try, the likeliest first."""
    # The last suspect left things as they are at the end.
    later = [place for place in range(blamed.stop, len(line)) if weights[place]][:-1]
    if not later:
        return []
    paths = paths_changed(repository, line)
    own = {path for place in blamed for path in paths[place]}

    def signs(place: int) -> int:
        shared = own.intersection(paths[place])
        since = paths_changed(repository, [line[blamed.start - 1], line[place]]) if shared else [[]]
        is_restored = bool(shared.difference(since[-1]))
        return 2 * is_restored + bool(shared) + line[place].subject.lower().startswith("revert")

    ranked = sorted(((signs(place), place) for place in later), reverse=True)
    # With no sign, one is tried at a venture, unless the blamed commit alone names the op.
    is_plain = max(weights[place] for place in blamed) > max(weights[blamed.stop :])
    return [place for score, place in ranked if score][:MOST_CHECKS] or later[-1:] * (not is_plain)
