"""Says when the working tree's settings, which apply to every commit, are not each commit's own."""

from collections.abc import Iterator, Sequence

from bot.core.words import named
from bot.diff.git import GitRepository
from bot.github.settings import SETTINGS_PATH
from bot.history.commits import Logged, logged


def settings_caveats(repository: GitRepository, line: Sequence[Logged]) -> Iterator[str]:
    def stored(commit: str) -> str:
        return repository.ask("rev-parse", "--verify", "--quiet", f"{commit}:{SETTINGS_PATH}") or ""

    used = repository.ask("hash-object", "--", str(repository.root / SETTINGS_PATH)) or ""
    opening = f"The working tree's {named(SETTINGS_PATH)} applies to every commit"
    first, last = line[0].sha, line[-1].sha
    if used != stored(last):
        is_committed = used == stored("HEAD")
        why = f"differs from that of {named(last[:10])}" if is_committed else "is not committed"
        yield f"{opening}, and it {why}."
    options = ("--first-parent", "-1", f"{first}..{last}")
    if changes := logged(repository, *options, paths=[SETTINGS_PATH]):
        yield f"{opening}, so what {changes[0].words} changed in it does not show."
