"""Patterns as people type them. In a case id only `*` is special, since ids hold brackets."""

import fnmatch
import re
from collections.abc import Iterable

from bot.core.run import Case


class Patterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._compiled = {pattern: _compile(pattern) for pattern in sorted(patterns, key=self.rank)}

    @staticmethod
    def rank(pattern: str) -> tuple[bool, int]:
        """Puts the most specific first."""
        return "*" in pattern, -len(pattern.strip("*"))

    def matching(self, case: Case) -> list[str]:
        """The patterns that name this case, the most specific first."""
        if not self._compiled:
            return []
        names = _names(case)
        return [text for text, regex in self._compiled.items() if any(map(regex.match, names))]


def _compile(pattern: str) -> re.Pattern[str]:
    pattern = pattern.strip().removeprefix("./").rstrip("/")
    return re.compile(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", pattern)))


def _names(case: Case) -> set[str]:
    """The id, with or without its folders, file, parameters and index; its file; its folder."""
    path, name = case.test_id
    folder, _, file = path.rpartition("/")
    names = {path, file, folder or path}
    tests = [case.test, f"{file}::{name}", name, case.test_id.short] if name else [path, file]
    for test in tests:
        function = test.partition("[")[0]
        names.update((test, function, f"{test}#{case.index}", f"{function}#{case.index}"))
    return names


def path_matches(path: str, pattern: str) -> bool:
    """A pattern is a glob whose `*` crosses folders. A folder's name covers all that is in it."""
    return any(fnmatch.fnmatchcase(path, each) for each in (pattern, f"{pattern.rstrip('/')}/*"))
