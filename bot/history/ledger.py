"""The record as one commit of its branch holds it: reads entries, and commits one more."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import msgspec

from bot.diff.git import Commit, GitRepository
from bot.history.entries import CaseKey, Chapter, Conditions, Reading, Snapshot, decode_entry

CHAPTER_LENGTH = 500
ENTRY_PATH = re.compile(r"entries/(\d{4,9})/(\d{3})-([0-9a-f]{40,64})\.json")
IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Dr. PTE"), ("EMAIL", "drpte@invalid"))
}


class Filed(NamedTuple):
    number: int  # in its chapter
    commit: str
    path: str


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
        chapters = defaultdict(list)
        for path in sorted(self.tip.entries if self.tip else ()):
            if found := ENTRY_PATH.fullmatch(path):
                chapters[int(found[1])].append(Filed(int(found[2]), found[3], path))
        return dict(sorted(chapters.items()))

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
        contents = self.tip.read([each.path for each in files]) if self.tip else ()
        for number, (filed, (_, content)) in enumerate(zip(files, contents, strict=True)):
            entry = decode_entry(content or b"") if filed.number == number else None
            changes = chapter.follow(entry) if entry and entry.commit == filed.commit else None
            if entry is None or changes is None:
                # The later entries build on this one, so they would be read wrongly.
                self.unreadable.update(each.path for each in files[number:])
                return
            yield Written(entry.commit, entry.conditions, changes)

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
        return {entry_path(last, count, snapshot.commit): content}

    def with_files(self, files: Mapping[str, bytes], message: str) -> "Ledger":
        """Commits the files if that changes anything, and moves no branch."""
        if not files:
            return self
        with tempfile.TemporaryDirectory() as scratch:
            git = self.repository.with_variables({"GIT_INDEX_FILE": f"{scratch}/index", **IDENTITY})
            git.git("read-tree", self.sha or "--empty")
            for path, content in files.items():
                blob = git.git("hash-object", "-w", "--stdin", stdin=content).decode().strip()
                git.git("update-index", "--add", "--cacheinfo", f"100644,{blob},{path}")
            tree = git.text("write-tree")
        if self.tip and tree == self.tip.tree:
            return self
        parent = ("-p", self.sha) if self.tip else ()
        commit = git.text("commit-tree", "--no-gpg-sign", *parent, "-m", message, tree)
        return Ledger(self.repository, self.repository.commit(commit))


def entry_path(chapter: int, number: int, commit: str) -> str:
    return f"entries/{chapter:04}/{number:03}-{commit}.json"


def supersedes(later: Conditions, earlier: Conditions | None) -> bool:
    return earlier is None or bool(earlier.trouble) or not later.trouble
