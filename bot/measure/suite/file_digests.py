"""Digests of a suite's files, which later show whether a PR meant to drop a test."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path

from bot.core.digests import digest
from bot.core.run import STOCK_SUITES

LARGEST_HASHED_BYTES = 2**20


def digests_of(suites: Mapping[str, Path], collected: Mapping[str, str]) -> dict[str, str]:
    """`suites` maps a suite's name to its path, and `collected` a file's path to its name."""
    digests = {name: _digest(Path(file)) for file, name in collected.items() if name != "<smoke>"}
    for suite, path in suites.items():
        # A file that a conftest now hides was not deleted.
        for file in filter(_is_test, path.rglob("*.py")):
            name = collected.get(str(file)) or (suite / file.relative_to(path)).as_posix()
            digests[name] = _digest(file)
        support = sorted(_support(suite, path))
        digests[f"{suite}/"] = digest(f"{file.name} {_digest(file)}" for file in support)
    return digests


def _is_test(file: Path) -> bool:
    return fnmatch(file.name, "test_*.py") or fnmatch(file.name, "*_test.py")


def _support(suite: str, path: Path) -> Iterator[Path]:
    if suite in STOCK_SUITES:
        files = list(path.parent.rglob("*.py"))  # the flows, and their lists of skips
    elif path.is_dir() and "test" in suite:
        files = [file for file in path.rglob("*") if "__pycache__" not in file.parts]
    else:  # the tests sit among the product's code, which must not count
        files = [*path.rglob("conftest.py"), path.parent / "conftest.py"]
    return (file for file in files if file.is_file() and not _is_test(file))


def _digest(file: Path) -> str:
    size = file.stat().st_size
    return digest([file.read_bytes().hex() if size <= LARGEST_HASHED_BYTES else str(size)])
