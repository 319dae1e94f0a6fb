"""Decides how much of the base's result also holds for the head. When in doubt, none does."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from bot.core.run import Reads, Run
from bot.measure.env.target import Target
from bot.measure.source.changes import changed_paths
from bot.measure.source.digests import COMPILED, INERT, native_digests
from bot.measure.source.git import SUBMODULE, SYMLINK, Commit
from bot.measure.source.package_layout import PackageLayout

# Native code can read files unseen, so in an application only these are safe to ignore.
HARMLESS = re.compile(r"\.(py|pyi)$|^\.github/(workflows/|drpte\.toml$)")


@dataclass(frozen=True)
class Reuse:
    changed_files: int
    stale_tests: frozenset[str]  # test files to run again, as they are named in case ids


def plan_reuse(run: Run, base: Target, head: Target) -> Reuse | None:
    """Says what the head must rerun of `run`, the base's Run. None means everything."""
    if run.reads is None or not base.commit or not head.commit or base.layout != head.layout:
        return None
    if base.install != head.install:  # each build can have installed its own commit's code
        return None
    flows = run.selection.flows
    if native_digests(base.sources, flows) != native_digests(head.sources, flows):
        return None
    changed = changed_paths(base.commit, head.commit)
    relevant = _relevant(changed, run.reads, base.commit, head.commit, head.layout)
    if not relevant <= run.reads.tests.keys() & head.commit.entries.keys():
        return None
    if relevant and _mentioned_elsewhere(relevant, run.reads, head.commit):
        return None
    return Reuse(len(changed), frozenset(run.reads.tests[path] for path in relevant))


def _relevant(
    changed: set[str], reads: Reads, base: Commit, head: Commit, layout: PackageLayout | None
) -> set[str]:
    """The changed paths that could affect a result."""
    touched, listed = set(reads.paths), set(reads.listed)
    folders_in_use = {posixpath.dirname(path) for path in touched & base.entries.keys()}
    # Folders count too, since an import or a listing can find a new one.
    added_or_removed = _with_folders(base.entries) ^ _with_folders(head.entries)
    # What is read through a link is recorded under the link's name, not its own.
    link_in_use = any(
        base.entries[path].mode == SYMLINK for path in _with_folders(touched) & base.entries.keys()
    )

    def matters(path: str) -> bool:
        if path in touched or any(
            each in added_or_removed and (each in touched or posixpath.dirname(each) in listed)
            for each in _with_folders([path])
        ):
            return True
        if INERT.search(path):
            return False
        modes = {commit.entries[path].mode for commit in (base, head) if path in commit.entries}
        if link_in_use or modes & {SYMLINK, SUBMODULE}:
            return True
        if HARMLESS.search(path):
            return False
        if layout is None:
            return True
        if COMPILED.search(path):
            return False  # plan_reuse has checked that the flows' binaries are the same
        is_own_suite = any(layout.in_package(test) is None for test in reads.tests)
        is_packaged = layout.in_package(path) is not None
        # A tool such as flatc follows includes to the neighbours of a file.
        return is_own_suite or (is_packaged and posixpath.dirname(path) in folders_in_use)

    return set(filter(matters, changed))


def _with_folders(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = posixpath.dirname(path)
    return found


def _mentioned_elsewhere(test_files: set[str], reads: Reads, head: Commit) -> bool:
    """Whether another module names one of the test files, and so may import it."""
    modules = [path for path in reads.paths if path.endswith(".py") and path in head.entries]
    names = "|".join(re.escape(posixpath.basename(path)[:-3]) for path in test_files)
    mention = re.compile(rf"(?<!def )\b({names})\b".encode())
    return any(
        posixpath.basename(path)[:-3].encode() != name
        for path, content in head.read(modules)
        for name in mention.findall(content or b"")
    )
