"""Tells ExecuTorch's own repository from an application's, and where its package's files are."""

import posixpath
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from bot.backends import PACKAGE_ROOTS
from bot.diff.git import SYMLINK, Commit

LANDMARK = "backends/test/"
LINKS = "src/executorch/"


def is_executorch(repo: Path) -> bool:
    return any(
        (repo / root / "exir").is_dir() and (repo / root / LANDMARK).is_dir()
        for root in PACKAGE_ROOTS
    )


@dataclass(frozen=True)
class PackageLayout:
    root: str  # the prefix of backends/, exir/ and the rest
    folders: dict[str, str]  # maps a prefix inside the package to its prefix in the repository

    def in_package(self, path: str) -> str | None:
        return _rebase(path, {source: name for name, source in self.folders.items()})

    def in_repository(self, path: str) -> str | None:
        return _rebase(path, self.folders)


def _rebase(path: str, prefixes: dict[str, str]) -> str | None:
    for old in sorted(prefixes, key=len, reverse=True):
        if (path + "/").startswith(old):
            return (prefixes[old] + (path + "/")[len(old) :]).rstrip("/")
    return None


@lru_cache(4)
def layout_of(commit: Commit) -> PackageLayout | None:
    """An application has no layout. ExecuTorch's package is made of links under src/."""
    roots = (r for r in PACKAGE_ROOTS if commit.has(r + "exir") and commit.has(r + "backends"))
    root = next(roots, None)
    if root is None:
        return None
    links = [p for p, e in commit.entries.items() if p.startswith(LINKS) and e.mode == SYMLINK]
    if root or not links:
        return PackageLayout(root, {"": root})
    folders = {"": LINKS}
    for path, target in commit.read(links):
        source = posixpath.join(posixpath.dirname(path), (target or b"").decode())
        folders[path.removeprefix(LINKS) + "/"] = posixpath.normpath(source) + "/"
    return PackageLayout(root, folders)
