"""What differs between two commits. Flow choice, reuse, coverage and bisect all read this."""

import difflib
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from msgspec.structs import replace

from bot.core.compare.gaps.native_changes import differing
from bot.core.run import ChangedLine, ChangedSources, Run
from bot.core.usage import TOP_LEVEL
from bot.core.words import listed, named
from bot.diff.comments import normalized
from bot.diff.examples import imported_examples
from bot.diff.git import SUBMODULE, SYMLINK, Commit
from bot.diff.lines import python_lines
from bot.diff.native import by_backend_and_fact, native_files
from bot.diff.paths import CODE, PathKind, kind_of
from bot.diff.python import UNREADABLE, PythonEdit, python_edit, syntax_errors

FLOW_FILE = re.compile(r"backends/test/suite/flows/(\w+)\.py")
HAS_CODE = re.compile(rb"\s*(?!//|/\*|\*( |/|$)|# )\S")  # a line that is not blank or a comment
FLOW_CONSTANT = re.compile(rb"(?m)^(\w+_FLOW)\b[^=\n]*=")


@dataclass(frozen=True)
class FileChange:
    path: str
    modes: tuple[str | None, str | None]  # git's, on the base and the head. None: it is absent
    kind: PathKind
    # Only source code is read. These are empty for any other file, or if a partial clone lacks it.
    old: bytes | None = None
    new: bytes | None = None

    @property
    def is_link(self) -> bool:
        return bool({SYMLINK, SUBMODULE} & {*self.modes})

    @property
    def is_edit(self) -> bool:
        """Whether both sides hold it as source code."""
        return self.old is not None and self.new is not None

    @cached_property
    def python(self) -> PythonEdit | None:
        is_python = self.path.endswith(".py") and not self.is_link
        return python_edit(self.old or b"", self.new or b"") if is_python else None

    @cached_property
    def blocks(self) -> tuple[frozenset[str], frozenset[str]]:
        """The changed blocks that the base has, and those that the head has."""
        if self.python:
            return self.python.base_blocks, self.python.head_blocks
        old, new = (normalized(self.path, text or b"") for text in (self.old, self.new))
        is_same = self.is_edit and old is not None and old == new
        whole = frozenset([] if is_same else [TOP_LEVEL])
        return whole, whole

    @property
    def is_cosmetic(self) -> bool:
        """Whether only comments, docstrings or formatting changed."""
        return self.is_edit and not any(self.blocks)

    @cached_property
    def lines(self) -> tuple[dict[int, bytes], dict[int, bytes]]:
        """The lines that the base loses, and those that the head gains, by their numbers."""
        old, new = ((text or b"").splitlines() for text in (self.old, self.new))
        removed, added = dict(enumerate(old, 1)), dict(enumerate(new, 1))
        for first, second, size in difflib.SequenceMatcher(None, old, new).get_matching_blocks():
            for offset in range(1, size + 1):
                del removed[first + offset], added[second + offset]
        return removed, added

    @property
    def counted_lines(self) -> tuple[ChangedLine, ...]:
        """The changed lines that coverage counts. Only Python's can run one without another."""
        with suppress(*UNREADABLE):
            if self.python:
                return tuple(python_lines(self.old or b"", self.new or b"", self.lines[1]))
        removed, added = ([n for n in side if HAS_CODE.match(side[n])] for side in self.lines)
        return tuple(map(ChangedLine, added or [0] * len(removed) or [0]))


@dataclass(frozen=True)
class Change:
    base: Commit
    head: Commit
    files: tuple[FileChange, ...]

    @property
    def paths_with_effect(self) -> set[str]:
        return {file.path for file in self.files if not file.is_cosmetic}

    @cached_property
    def native(self) -> dict[str, tuple[str, ...]]:
        """By area, the inputs of a build that differ in more than comments or formatting."""
        old, new = native_files(self.base), native_files(self.head)
        paths = differing(old, new)
        before, after = (_without_comments(each, paths) for each in (self.base, self.head))
        found: dict[str, tuple[str, ...]] = {}
        for path in paths:
            if before.get(path) is None or before[path] != after.get(path):
                area = (new.get(path) or old[path]).area
                found[area] = (*found.get(area, ()), path)
        return dict(sorted(found.items()))

    def recorded_in(self, head: Run, python: Path) -> Run:
        """Gives the head's Run what a comparison needs, since the publisher has no commits."""
        product = [file for file in self.files if file.kind == "product" and any(file.blocks)]
        lines = {file.path: file.counted_lines for file in product}
        # Importing a file says nothing of the rest of the PR, so imports count only by themselves.
        product = [f for f in product if not (f.python and f.python.is_wiring)] or product
        changes, deleted = {}, {}
        for file in product:
            before, after = file.blocks
            changes[file.path] = tuple(sorted(before | after))
            if gone := before - after if file.modes[1] else before:
                deleted[file.path] = tuple(sorted(gone))
        lost = tuple(sorted(native_files(self.base).keys() - native_files(self.head).keys()))
        backends, facts = by_backend_and_fact(self.head, sorted(self.paths_with_effect))
        return replace(
            head,
            changed_sources=ChangedSources(
                self.native, tuple(backends), tuple(facts), lost, self.base.tree
            ),
            changes=changes,
            deleted=deleted,
            lines=lines,
            syntax_errors=self._new_syntax_errors(python),
            notes=(*head.notes, *self._notes_on_new_flows()),
        )

    def _new_syntax_errors(self, python: Path) -> dict[str, str]:
        """A file that did not compile on the base either, even under another name, is no news."""
        files = [file for file in self.files if file.python]
        errors = syntax_errors({file.path: file.new for file in files if file.new}, python)
        old = {file.path: file.old for file in files if file.old and errors}
        known = {old[path] for path in syntax_errors(old, python)}
        news = (file.path for file in files if not known & {file.old, file.new})
        return {path: errors[path] for path in news if path in errors}

    def _notes_on_new_flows(self) -> Iterator[str]:
        """This reads the source, since importing a flow that nobody selected could fetch an SDK."""
        for file in (each for each in self.files if FLOW_FILE.search(each.path)):
            old, new = ({*FLOW_CONSTANT.findall(text or b"")} for text in (file.old, file.new))
            if names := listed(name.decode() for name in sorted(new - old)):
                where = named(file.path)
                yield f"The PR adds the flow {names} in {where}. Select it to measure it."


@lru_cache(8)
def change_between(base: Commit, head: Commit) -> Change:
    paths = sorted({path for path, _ in base.entries.items() ^ head.entries.items()})
    old, new = (_contents(commit, filter(CODE.search, paths)) for commit in (base, head))
    files = (
        FileChange(
            p, (_mode(base, p), _mode(head, p)), _kind(p, base, head), old.get(p), new.get(p)
        )
        for p in paths
    )
    return Change(base, head, tuple(files))


def _kind(path: str, *commits: Commit) -> PathKind:
    kind, folder = kind_of(path), posixpath.dirname(path)
    is_module = kind == "example" and path.endswith(".py")
    return "product" if is_module and any(folder in imported_examples(c) for c in commits) else kind


def _mode(commit: Commit, path: str) -> str | None:
    return commit.entries[path].mode if path in commit.entries else None


def _contents(commit: Commit, paths: Iterable[str]) -> dict[str, bytes | None]:
    present = [path for path in paths if _mode(commit, path) not in (None, SYMLINK, SUBMODULE)]
    return dict(commit.read(present))


def _without_comments(commit: Commit, paths: Iterable[str]) -> dict[str, str | None]:
    contents = _contents(commit, paths).items()
    return {path: normalized(path, text) for path, text in contents if text is not None}
