"""Decides how much of the base's result also holds for the head. When in doubt, none does."""

import posixpath
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from bot.core.attempts import BROKEN
from bot.core.callers import IMPORTING
from bot.core.run import Case, Reads, Run
from bot.core.shards import durations
from bot.diff.changes import changed_paths, versions
from bot.diff.comments import is_same_code
from bot.diff.edits import (
    UNSEEN,
    Confined,
    confinement,
    mentions,
    stays_in_its_tests,
    with_new_docs,
)
from bot.diff.git import SUBMODULE, SYMLINK, Commit
from bot.diff.native import COMPILED, INERT
from bot.diff.package_layout import PackageLayout, layout_of

# Native code can read files unseen, so in an application only these are safe to ignore.
HARMLESS = re.compile(r"\.(py|pyi)$|^\.github/(workflows/|drpte\.toml$)")
NAMING_FILES = (".py", ".yaml", ".yml", ".json", ".toml")
# Finds a module's members without spelling out their names.
LOOKUP = rb"\b(getattr|hasattr|getmembers|vars|dir)\(\s*[\w.]*\bMODULE\b\s*[,)]|\bMODULE\.__dict__"
DIED = ("crash", "timeout")
SHORT_SECONDS = 60


@dataclass(frozen=True)
class Reuse:
    stale: frozenset[str]  # tests and test files to run again, as they are named in case ids
    functions: frozenset[str]  # those that changed, as "path::name"
    callers: frozenset[str]  # the stale tests that ran one of them
    changes_import: bool  # the head must show that it still imports the same modules

    @property
    def is_whole(self) -> bool:
        return not (self.stale or self.changes_import)


def plan_reuse(run: Run, base: Commit, head: Commit) -> Reuse | None:
    """Says what the head must rerun of `run`, the base's Run. None means everything.

    The caller must know that both run on the same binaries and packages. None of their code runs.
    """
    reads, layout = run.reads, layout_of(head)
    if reads is None or layout != layout_of(base):
        return None
    relevant = _relevant(changed_paths(base, head), reads, base, head, layout)
    if not all(_is_edited_python(path, base, head) for path in relevant):
        return None
    edits: dict[str, Confined] = {}
    test_files: set[str] = set()
    documented: set[str] = set()
    recorded = set() if _is_link_in_use(reads, base) else run.ran.keys() - reads.tests.keys()
    for path, old, new in versions(base, head, relevant):
        is_recorded = path in recorded and not reads.callers.of(f"{path}::{UNSEEN}")
        edit = confinement(old, new) if is_recorded else None
        documented |= with_new_docs(old, new, _module_of(path))
        # What a test imports late is not tried by importing the suite.
        if edit and (not edit.changes_import or IMPORTING in reads.callers.of(f"{path}::")):
            edits[path] = edit
        elif not is_same_code(path, old, new):
            if path not in reads.tests or not stays_in_its_tests(old, new):
                return None
            test_files.add(path)
    if not _are_own_names(edits, reads, base, head):
        return None
    if documented and _reads_docs(documented, reads, head):
        return None
    if test_files and _mentioned_elsewhere(test_files, reads, head):
        return None
    functions = {f"{path}::{name}" for path, edit in edits.items() for name in edit.functions}
    callers = set().union(*map(reads.callers.of, functions))
    if IMPORTING in callers or _are_most(callers, durations(run)):
        return None
    has_new_headers = any(edit.changes_import for edit in edits.values())
    stale = callers | {reads.tests[path] for path in test_files}
    stale |= {case.test for case in run.cases if _left_no_record(case, has_new_headers)}
    # Code that compiles in this Python may not compile in another.
    is_same_python = run.environment.python.split(".")[:2] == list(map(str, sys.version_info[:2]))
    changes_import = bool(has_new_headers or test_files or (relevant and not is_same_python))
    return Reuse(frozenset(stale), frozenset(functions), frozenset(callers), changes_import)


def _are_most(tests: set[str], seconds: Mapping[str, float]) -> bool:
    """They would run twice, to show caches, so past a half it is quicker to run all once."""
    cost = sum(seconds.get(test, 0) for test in tests)
    is_half = 2 * len(tests & seconds.keys()) > len(seconds)
    return cost > sum(seconds.values()) / 2 and (is_half or cost > SHORT_SECONDS)


def _is_edited_python(path: str, base: Commit, head: Commit) -> bool:
    modes = {each.entries[path].mode if path in each.entries else None for each in (base, head)}
    return path.endswith(".py") and not modes & {None, SYMLINK, SUBMODULE}


def _left_no_record(case: Case, has_new_signatures: bool) -> bool:
    """A call with the wrong arguments fails before the function can note that it ran."""
    if case.outcome in BROKEN and has_new_signatures and "TypeError" in case.error:
        return True
    return case.stage in DIED or case.outcome == "unmeasured"


def _are_own_names(edits: Mapping[str, Confined], reads: Reads, base: Commit, head: Commit) -> bool:
    """Whether each name that comes or goes is used by name, and only by the side that has it."""
    renaming = {p: e for p, e in edits.items() if e.added | e.removed | e.unimported}
    if not renaming:
        return True
    in_use = [path for path in reads.paths if path.endswith(NAMING_FILES)]
    found = list(versions(base, head, in_use))
    old, new = b"\n".join(each[1] for each in found), b"\n".join(each[2] for each in found)
    for path, edit in renaming.items():
        for names, owner, other in ((edit.added, new, old), (edit.removed, old, new)):
            if any(mentions(other, name) or mentions(owner, name) < 2 for name in names):
                return False
        module = _module_of(path)
        importers = [text for _, _, text in found if mentions(text, module)]
        if any(mentions(text, name) for text in importers for name in edit.unimported):
            return False
        lookup = LOOKUP.replace(b"MODULE", re.escape(module.encode()))
        if any(re.search(lookup, text) for text in importers):
            return False
        if any(f"{mark}{name}{mark}".encode() in new for name in edit.unimported for mark in "'\""):
            return False
    return True


def _module_of(path: str) -> str:
    return posixpath.basename(path.removesuffix("/__init__.py")).removesuffix(".py")


def _modules_in_use(reads: Reads, head: Commit) -> Iterator[tuple[str, bytes | None]]:
    return head.read(
        [path for path in reads.paths if path.endswith(".py") and path in head.entries]
    )


def _reads_docs(names: set[str], reads: Reads, head: Commit) -> bool:
    name = "|".join(map(re.escape, names))
    reading = re.compile(rf"\b({name})\.__doc__|getdoc\([\w.]*\b({name})\)".encode())
    texts = (text for _, text in _modules_in_use(reads, head) if text and b"doc" in text)
    return any(map(reading.search, texts))


def _relevant(
    changed: set[str], reads: Reads, base: Commit, head: Commit, layout: PackageLayout | None
) -> set[str]:
    """The changed paths that could affect a result."""
    touched, listed = set(reads.paths), set(reads.listed)
    folders_in_use = {posixpath.dirname(path) for path in touched & base.entries.keys()}
    # Folders count too, since an import or a listing can find a new one.
    added_or_removed: set[str] = set()
    if base.entries.keys() != head.entries.keys():
        added_or_removed = _with_folders(base.entries) ^ _with_folders(head.entries)
    link_in_use = _is_link_in_use(reads, base)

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
            return False  # the binaries are the same
        is_own_suite = any(layout.in_package(test) is None for test in reads.tests)
        is_packaged = layout.in_package(path) is not None
        # A tool such as flatc follows includes to the neighbours of a file.
        return is_own_suite or (is_packaged and posixpath.dirname(path) in folders_in_use)

    return set(filter(matters, changed))


def _is_link_in_use(reads: Reads, base: Commit) -> bool:
    """What is read through a link is recorded under the link's name, not its own."""
    in_use = _with_folders(reads.paths) & base.entries.keys()
    return any(base.entries[path].mode == SYMLINK for path in in_use)


def _with_folders(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = posixpath.dirname(path)
    return found


def _mentioned_elsewhere(test_files: set[str], reads: Reads, head: Commit) -> bool:
    """Whether another module names one of the test files, and so may import it."""
    names = "|".join(re.escape(posixpath.basename(path)[:-3]) for path in test_files)
    mention = re.compile(rf"(?<!def )\b({names})\b".encode())
    others = (text for path, text in _modules_in_use(reads, head) if path not in test_files)
    return any(mention.search(text or b"") for text in others)
