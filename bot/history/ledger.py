"""The record as one commit of its branch holds it: reads entries, and commits one more."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import msgspec

from bot.diff.git import Commit, GitRepository
from bot.history.entries import CaseKey, Chapter, Conditions, Reading, Snapshot, decode_entry

CHAPTER_LENGTH = 500
# Later entries build on each one, so it has a spare. Git stores the two as one object.
ENTRIES, SPARES = "entries/", "spares/"
ENTRY_PATH = re.compile(rf"(?:{ENTRIES}|{SPARES})(\d{{4,9}})/(\d{{3}})-([0-9a-f]{{40,64}})\.json")
IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Dr. PTE"), ("EMAIL", "drpte@invalid"))
}


class Filed(NamedTuple):
    number: int  # in its chapter
    commit: str
    paths: list[str]  # of the entry and its spare, as far as they exist


class Written(NamedTuple):
    commit: str
    conditions: Conditions
    changes: dict[CaseKey, Reading | None]  # from the entry that was read before it


@dataclass
class Ledger:
    repository: GitRepository
    tip: Commit | None  # It is None while there is no record.
    unreadable: set[str] = field(default_factory=set)  # the paths that reading had to leave out

    @classmethod
    def at(cls, repository: GitRepository, ref: str) -> "Ledger":
        exists = repository.ask("rev-parse", "--verify", "--quiet", ref)
        return cls(repository, repository.commit(exists) if exists else None)

    @property
    def sha(self) -> str:
        return self.tip.sha if self.tip else ""

    @cached_property
    def _chapters(self) -> dict[int, list[Filed]]:
        copies, chapters = defaultdict(list), defaultdict(list)
        for path in sorted(self.tip.entries if self.tip else ()):
            if found := ENTRY_PATH.fullmatch(path):
                copies[int(found[1]), int(found[2]), found[3]].append(path)
        for (chapter, number, commit), paths in sorted(copies.items()):
            chapters[chapter].append(Filed(number, commit, paths))
        return dict(chapters)

    @cached_property
    def commits(self) -> set[str]:
        """The files' names give the commits, so no entry is read."""
        return {each.commit for files in self._chapters.values() for each in files}

    def written(self, commits: Collection[str]) -> Iterator[Written]:
        """Yields the entries of each chapter that holds any of these commits, as written."""
        before: Mapping[CaseKey, Reading] = {}
        for files in self._chapters.values():
            if not any(each.commit in commits for each in files):
                continue
            chapter = Chapter()
            for number, entry in enumerate(self._read(files, chapter)):
                if number == 0:
                    now = chapter.readings
                    differing = (n for n in {*before, *now} if before.get(n) != now.get(n))
                    entry = entry._replace(changes={name: now.get(name) for name in differing})
                    before = now  # Reading the rest of the chapter keeps this current.
                yield entry

    def conditions_of(self, commits: Collection[str]) -> dict[str, Conditions]:
        """If a commit has several entries, a whole one counts before one that had trouble."""
        found: dict[str, Conditions] = {}
        for entry in self.written(commits):
            if entry.commit in commits and supersedes(entry.conditions, found.get(entry.commit)):
                found[entry.commit] = entry.conditions
        return found

    def _read(self, files: list[Filed], chapter: Chapter) -> Iterator[Written]:
        if not self.tip:
            return
        firsts = self.tip.read([each.paths[0] for each in files])
        for number, (filed, first) in enumerate(zip(files, firsts, strict=True)):
            for _, content in chain([first], self.tip.read(filed.paths[1:])):
                entry = decode_entry(content or b"") if filed.number == number else None
                changes = chapter.follow(entry) if entry and entry.commit == filed.commit else None
                if entry and changes is not None:
                    yield Written(entry.commit, entry.conditions, changes)
                    break
            else:
                # The later entries build on this one, so they would be read wrongly.
                self.unreadable.update(each.paths[0] for each in files[number:])
                return

    def entry_for(self, snapshot: Snapshot, replaces: bool) -> dict[str, bytes]:
        """Returns the file to add, or none if the commit has an entry that is as good."""
        known = self.conditions_of({snapshot.commit}).get(snapshot.commit)
        if known and not replaces and (snapshot.conditions.trouble or not known.trouble):
            return {}
        last = max(self._chapters, default=0)
        files, chapter = self._chapters.get(last, []), Chapter()
        count = sum(1 for _ in self._read(files, chapter))
        if count < len(files) or count >= CHAPTER_LENGTH:
            last, count, chapter = last + 1, 0, Chapter()
        content = msgspec.json.encode(chapter.entry_for(snapshot)) + b"\n"
        path = entry_path(last, count, snapshot.commit)
        return {path: content, _spare_of(path): content}

    def with_files(self, files: Mapping[str, bytes], message: str) -> "Ledger":
        """Commits the files if that changes anything, and moves no branch."""
        if not files:
            return self
        with tempfile.TemporaryDirectory() as scratch:
            git = self.repository.with_variables({"GIT_INDEX_FILE": f"{scratch}/index", **IDENTITY})
            git.git("read-tree", self.sha or "--empty")
            # An entry that an earlier release wrote gets its spare now.
            old = self.tip.entries if self.tip else {}
            blobs = {
                _spare_of(path): old[path].object for path in old if _spare_of(path) not in old
            }
            for path, content in files.items():
                blobs[path] = (
                    git.git("hash-object", "-w", "--stdin", stdin=content).decode().strip()
                )
            index = "".join(f"100644 {blob}\t{path}\0" for path, blob in blobs.items())
            git.git("update-index", "-z", "--index-info", stdin=index.encode())
            tree = git.text("write-tree")
        if self.tip and tree == self.tip.tree:
            return self
        parent = ("-p", self.sha) if self.tip else ()
        commit = git.text("commit-tree", "--no-gpg-sign", *parent, "-m", message, tree)
        return Ledger(self.repository, self.repository.commit(commit))


def entry_path(chapter: int, number: int, commit: str) -> str:
    return f"{ENTRIES}{chapter:04}/{number:03}-{commit}.json"


def _spare_of(path: str) -> str:
    return path.replace(ENTRIES, SPARES, 1) if ENTRY_PATH.fullmatch(path) else path


def supersedes(later: Conditions, earlier: Conditions | None) -> bool:
    return earlier is None or bool(earlier.trouble) or not later.trouble
