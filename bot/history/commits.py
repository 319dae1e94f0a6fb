"""Lists commits in a line, oldest first. Git alone says in which order they came."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bot.core.errors import InputError
from bot.core.words import named, quote
from bot.diff.git import Commit, Entry, GitRepository

DEPTH = 3000  # how many commits a review looks back


class Logged(NamedTuple):
    sha: str
    time: int  # when it was committed, in seconds since 1970
    subject: str
    parents: tuple[str, ...]

    @property
    def words(self) -> str:
        subject = quote(self.subject, 100)
        return named(self.sha[:10]) + (f" ({subject})" if subject else "")


def logged(repository: GitRepository, *arguments: str, paths: Sequence[str] = ()) -> list[Logged]:
    options = ("-z", "--reverse", "--no-show-signature", "--encoding=UTF-8")
    output = repository.git("log", *options, "--format=%H%n%ct%n%P%n%s", *arguments, "--", *paths)
    records = (each.split("\n", 3) for each in output.decode(errors="replace").split("\0")[:-1])
    return [
        Logged(sha, int(time or 0), subject, tuple(parents.split()))
        for sha, time, parents, subject in records
    ]


def trunk_up_to(repository: GitRepository, commit: str, most: int = -1) -> list[Logged]:
    """A merge stands for the branch that it brought in."""
    return logged(repository, "--first-parent", f"--max-count={most}", commit)


def line_between(repository: GitRepository, older: str, newer: str) -> list[Logged]:
    """Lists both ends and the commits between, through a merge's first parent where it can."""
    first, last = repository.commit_id(older), repository.commit_id(newer)
    between = {each.sha: each for each in logged(repository, "--ancestry-path", f"{first}..{last}")}
    if first != last and last not in between:
        raise InputError(
            f"{older!r} is not an ancestor of {newer!r}. {_cure(repository, first, last)}"
        )
    line = []
    while last != first:
        line.append(between[last])
        last = next(each for each in line[-1].parents if each in between or each == first)
    return [*logged(repository, "-1", first), *reversed(line)]


def commits_along(repository: GitRepository, line: Sequence[Logged]) -> Iterator[Commit]:
    """Makes each commit from the one before, which is far quicker than listing all its files."""
    yield (commit := repository.commit(line[0].sha))
    options = ("-r", "-z", "--always", "--no-renames", "--ignore-submodules=none", "--format=%T")
    for each in line[1:]:
        pair = f"{each.sha} {commit.sha}\n".encode()
        output = repository.git("diff-tree", "--stdin", *options, stdin=pair)
        tree, *fields = output.decode(errors="surrogateescape").split("\0")[:-1]
        entries = dict(commit.entries)
        for meta, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, name, status = meta.split()
            entries[path] = Entry(mode, name)
            if status == "D":
                del entries[path]
        yield (commit := Commit(repository, each.sha, tree, entries))


def _cure(repository: GitRepository, first: str, last: str) -> str:
    shared = repository.ask("merge-base", first, last)
    if shared == last:
        return "Name the older commit first."
    if shared:
        return f"Start from their merge base, {shared[:10]}."
    if repository.text("rev-parse", "--is-shallow-repository") == "true":
        return "This clone is shallow: run `git fetch --unshallow`."
    return "Their histories are unrelated."
