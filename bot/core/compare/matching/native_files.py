"""Pairs each library or package that moved or was renamed with its old self."""

from collections.abc import Iterator
from itertools import accumulate

from msgspec.structs import replace

from bot.core.compare.matching.cases import renamed_files
from bot.core.run import Run


def parents_of(name: str) -> Iterator[str]:
    """The folders and packages around a file."""
    return accumulate(name.split("/")[:-1], "{}/{}".format)


def with_new_names(base: Run, head: Run) -> tuple[Run, dict[str, str]]:
    """The base with its files named as on the head, and the renames to report."""
    renames = renamed_files(_only_in(base, head), _only_in(head, base))
    binaries = {renames.get(name, name): each for name, each in base.binaries.items()}
    unread = {renames.get(name, name): each for name, each in base.unread.items()}
    # A library that only went along with its package is no news.
    return replace(base, binaries=binaries, unread=unread), {
        old: new
        for old, new in renames.items()
        if not any(renames.get(each, each) + old[len(each) :] == new for each in parents_of(old))
    }


def _only_in(run: Run, other: Run) -> dict[str, str]:
    digests = {name: each.digest for name, each in run.binaries.items() if not each.in_wheel}
    digests |= {name: each.digest for name, each in run.unread.items() if each.fault}
    shared = {*other.binaries, *other.unread, *(case.test for case in other.cases)}
    return {name: digest for name, digest in digests.items() if name not in shared}
