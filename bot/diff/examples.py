"""Finds the folders of examples that product code imports, which makes them product code too."""

import posixpath
import re
from functools import lru_cache

from bot.diff.git import Commit
from bot.diff.paths import EXAMPLE, kind_of

IMPORT = re.compile(
    rb"(?m)^[ \t]*(?:from|import) (?:executorch\.)?((?:\w+\.)*examples?(?:\.\w+)*)"
    rb"(?: import (\w+))?"
)


@lru_cache(4)
def imported_examples(commit: Commit) -> frozenset[str]:
    """A whole folder counts, since its modules import each other by relative names."""
    modules = [path for path in commit.entries if path.endswith(".py")]
    folders = {posixpath.dirname(path) for path in modules if EXAMPLE.search(path)}
    found: set[str] = set()
    importers = [path for path in modules if kind_of(path) == "product"]
    while importers:
        named = {
            _nearest(b".".join(match).decode().replace(".", "/"), folders)
            for _, text in commit.read(importers)
            if text and b"example" in text
            for match in IMPORT.findall(text)
        }
        new = named - found - {""}
        importers = [path for path in modules if posixpath.dirname(path) in new]
        found |= new
    return frozenset(found)


def _nearest(path: str, folders: set[str]) -> str:
    while path and path not in folders:
        path = posixpath.dirname(path)
    return path
