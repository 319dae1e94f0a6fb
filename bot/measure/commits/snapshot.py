"""Saves the working tree as a commit that nothing refers to. Only git's object store changes."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from bot.diff.git import SUBMODULE, GitRepository
from bot.formats.own_files import is_output
from bot.system.processes import scratch_folder

# Fixed, so that the same files give the same commit, and the user needs no git identity.
PERSON = {"NAME": "drpte", "EMAIL": "drpte@example.invalid", "DATE": "@0 +0000"}
IDENTITY = {f"GIT_{role}_{key}": PERSON[key] for role in ("AUTHOR", "COMMITTER") for key in PERSON}
TURNED_OFF = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "core.safecrlf")


def has_edits(repository: GitRepository, cache: Path) -> bool:
    status = repository.git("--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
    return bool(status or _untracked(repository, cache))


def snapshot(repository: GitRepository, cache: Path) -> str:
    """Returns HEAD itself if nothing was edited."""
    head = repository.commit_id("HEAD")
    with scratch_folder("drpte-index-") as scratch:
        index = scratch / "index"
        own_index = repository.root / repository.text("rev-parse", "--git-path", "index")
        if own_index.exists():
            shutil.copy2(own_index, index)  # git needs its time to notice the latest edits
        private = repository.with_variables({"GIT_INDEX_FILE": str(index)})
        _stage_all(private, cache)
        for path in _fetched_submodules(private):
            inner = snapshot(GitRepository(repository.root / path, repository.environ), cache)
            _edit(private, "update-index", "--cacheinfo", SUBMODULE, inner, path)
        tree = _edit(private, "write-tree")
    if tree == repository.text("rev-parse", f"{head}^{{tree}}"):
        return head
    author = repository.with_variables(IDENTITY)
    return author.text("commit-tree", "--no-gpg-sign", "-p", head, "-m", "Working tree", tree)


def _stage_all(private: GitRepository, cache: Path) -> None:
    # Git overlooks edits to files with these marks. An absent one is outside a sparse checkout.
    marked = [(line[0], line[2:]) for line in _listed(private, "-v") if line[0] != "H"]
    assumed = [path for mark, path in marked if mark.islower()]
    skipped = [path for mark, path in marked if mark in "Ss" and (private.root / path).exists()]
    _edit(private, "update-index", "--no-assume-unchanged", "-z", "--stdin", paths=assumed)
    _edit(private, "update-index", "--no-skip-worktree", "-z", "--stdin", paths=skipped)
    _edit(private, "add", "--update")
    new = _untracked(private, cache)
    _edit(private, "update-index", "--add", "--replace", "-z", "--stdin", paths=new)


def _untracked(repository: GitRepository, cache: Path) -> list[str]:
    """Leaves out drpte's own files, and nested repositories, whose names end in a slash."""
    paths = _listed(repository, "--others", "--exclude-standard")
    files = {path: repository.root / path for path in paths if not path.endswith("/")}
    return [p for p, file in files.items() if not (file.is_relative_to(cache) or is_output(file))]


def _fetched_submodules(repository: GitRepository) -> list[str]:
    lines = _listed(repository, "--stage")
    paths = [line.partition("\t")[2] for line in lines if line.startswith(SUBMODULE)]
    return [path for path in paths if (repository.root / path / ".git").exists()]


def _listed(repository: GitRepository, *options: str) -> list[str]:
    return os.fsdecode(repository.git("ls-files", "-z", *options)).split("\0")[:-1]


def _edit(private: GitRepository, *arguments: str, paths: Iterable[str] = ()) -> str:
    settings = [word for name in TURNED_OFF for word in ("-c", f"{name}=false")]
    stdin = b"".join(os.fsencode(path) + b"\0" for path in paths)
    return private.git(*settings, *arguments, stdin=stdin).decode().strip()
