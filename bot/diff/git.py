"""Reads commits without touching the repository's working tree or index."""

import logging
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bot.core.errors import InputError

SYMLINK, SUBMODULE, EXECUTABLE = "120000", "160000", "100755"

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    mode: str
    object: str


@dataclass(frozen=True)
class GitRepository:
    root: Path
    environ: Mapping[str, str] = field(compare=False)

    @classmethod
    def at(cls, folder: Path, environ: Mapping[str, str]) -> "GitRepository":
        try:
            root = cls(folder, environ).text("rev-parse", "--show-toplevel")
        except InputError as error:
            raise InputError(f"{folder} is not a git checkout ({error}). Pass --repo.") from None
        return cls(Path(root), environ)

    def with_variables(self, variables: Mapping[str, str]) -> "GitRepository":
        return GitRepository(self.root, {**self.environ, **variables})

    def git(self, *arguments: str, stdin: bytes = b"", **variables: str) -> bytes:
        log.debug("git -C %s %s", self.root, shlex.join(arguments))
        command, environ = ["git", "-C", str(self.root), *arguments], {**self.environ, **variables}
        try:
            result = subprocess.run(command, input=stdin, capture_output=True, env=environ)
        except FileNotFoundError:
            raise InputError("git is not on PATH; install it") from None
        if result.returncode:
            raise InputError(f"git: {result.stderr.decode(errors='replace').strip()[-400:]}")
        return result.stdout

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self.git(*arguments)).strip()

    def ask(self, *arguments: str) -> str | None:
        """Like `text`, but None if git exits with an error."""
        try:
            return self.text(*arguments)
        except InputError:
            return None

    def lfs_options(self) -> list[str]:
        """Git's options with which a clone takes its Git LFS files from this repository."""
        if not (process := self.ask("config", "filter.lfs.process")):
            return []
        store = self.root / self.text("rev-parse", "--git-common-dir")
        store /= self.ask("config", "lfs.storage") or "lfs"
        settings = {"filter.lfs.process": process, "filter.lfs.required": "true"}
        settings["lfs.storage"] = str(store)
        return [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]

    def commit_id(self, revision: str) -> str:
        try:
            return self._resolve(self._resolve(revision) + "^{commit}")
        except InputError:
            message = f"{self.root} has no commit {revision!r}. Check the name, or fetch it."
            raise InputError(message) from None

    def commit(self, revision: str) -> "Commit":
        sha = self.commit_id(revision)
        entries = {}
        for line in self.git("ls-tree", "-r", "-z", "--full-tree", sha).split(b"\0")[:-1]:
            meta, path = line.decode(errors="surrogateescape").split("\t", 1)
            mode, _, name = meta.split()
            entries[path] = Entry(mode, name)
        return Commit(self, sha, self._resolve(sha + "^{tree}"), entries)

    def _resolve(self, revision: str) -> str:
        return self.text("rev-parse", "--verify", "--end-of-options", revision)


@dataclass(frozen=True)
class Commit:
    repository: GitRepository
    sha: str
    tree: str
    entries: Mapping[str, Entry] = field(compare=False)

    def read(self, paths: Sequence[str]) -> Iterator[tuple[str, bytes | None]]:
        """Yields each path with its content, or with None if a partial clone lacks it."""
        names = "".join(f"{self.entries[path].object}\n" for path in paths)
        output = self.repository.git("cat-file", "--batch", stdin=names.encode())
        position = 0
        for path in paths:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            position = start if size == b"missing" else start + int(size) + 1
            yield path, None if size == b"missing" else output[start : position - 1]

    def has(self, path: str) -> bool:
        prefix = "" if path == "." else path + "/"
        return path in self.entries or any(each.startswith(prefix) for each in self.entries)

    def submodules(self) -> dict[str, "Commit | None"]:
        """Each submodule's commit by its path, or None if it is not fetched."""
        found: dict[str, Commit | None] = {}
        for path, entry in self.entries.items():
            if entry.mode == SUBMODULE:
                inner = GitRepository(self.repository.root / path, self.repository.environ)
                found[path] = None
                with suppress(InputError):
                    found[path] = inner.commit(entry.object)
        return found

    def check_out(self, folder: Path) -> None:
        """Writes the files through a private index, so that filters such as Git LFS apply."""
        folder.mkdir(parents=True, exist_ok=True)
        present = self._present_paths()
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(folder)}
            plain = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
            self.repository.git(*plain, "read-tree", self.sha, stdin=b"", **index)
            self.repository.git(*plain, "checkout-index", "-z", "--stdin", stdin=present, **index)
        for path, submodule in self.submodules().items():
            if submodule:
                submodule.check_out(folder / path)

    def _present_paths(self) -> bytes:
        files = {path: entry for path, entry in self.entries.items() if entry.mode != SUBMODULE}
        names = "".join(f"{entry.object}\n" for entry in files.values())
        answers = self.repository.git("cat-file", "--batch-check", stdin=names.encode())
        return b"".join(
            path.encode(errors="surrogateescape") + b"\0"
            for path, answer in zip(files, answers.splitlines(), strict=True)
            if path.endswith(".py") or not answer.endswith(b"missing")
        )
