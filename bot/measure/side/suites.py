"""Finds the files of each suite, and digests them to show whether a PR meant to drop a test."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bot.core.digests import digest, digest_of
from bot.core.errors import InputError
from bot.core.run import STOCK_SUITES
from bot.core.usage import SMOKE
from bot.diff.comments import normalized
from bot.diff.paths import TEST_MODULE, kind_of
from bot.measure.env.install import PACKAGE
from bot.measure.env.target import Target
from bot.probe.memory import remembered

LARGEST_HASHED_BYTES = 2**20


@dataclass(frozen=True)
class Suite:
    name: str  # as a Run records it
    outside: Path | None = None  # set if neither commit holds it, so that both use this copy
    is_in_checkout: bool = False


def locate_suites(names: Sequence[str], repo: Path, targets: list[Target]) -> list[Suite]:
    commits = [target.commit for target in targets if target.commit]
    suites = []
    for name in names:
        if name in STOCK_SUITES:
            suites.append(Suite(name))
            continue
        candidates = [(repo / name).resolve(), Path(name).resolve()]
        inside = {
            candidate: candidate.relative_to(repo.resolve()).as_posix()
            for candidate in candidates
            if commits and candidate.is_relative_to(repo.resolve())
        }
        tracked = [path for path in inside.values() if any(each.has(path) for each in commits)]
        existing = next((each for each in reversed(candidates) if each.exists()), None)
        if not tracked and not existing:
            raise InputError(
                f"There is no suite {name!r}. Use {', '.join(STOCK_SUITES)}, or a path."
            )
        path = tracked[0] if tracked else inside.get(existing or Path(), name)
        outside = None if tracked else existing
        path = f"./{path}" if path in STOCK_SUITES else path
        suites.append(Suite(path, outside, is_in_checkout=bool(tracked) or existing in inside))
    return suites


def digests_of(
    suites: Mapping[str, Path], collected: Mapping[str, str], stock: Path, kept: Path
) -> dict[str, str]:
    """`suites` maps a suite's name to its path, and `collected` a file's path to its name."""
    digests = {name: _digest(Path(file), kept) for file, name in collected.items() if name != SMOKE}
    for suite, path in suites.items():
        # A file that a conftest now hides was not deleted.
        for file in filter(_is_test, path.rglob("*.py")):
            name = collected.get(str(file)) or (suite / file.relative_to(path)).as_posix()
            digests[name] = _digest(file, kept)
        support = sorted(_support_files(suite, path, stock))
        digests[f"{suite}/"] = digest(f"{file.name} {_digest(file, kept)}" for file in support)
    return digests


def _is_test(file: Path) -> bool:
    return bool(TEST_MODULE.search(file.name))


def _support_files(suite: str, path: Path, stock: Path) -> Iterator[Path]:
    if suite in STOCK_SUITES:
        files = list(stock.rglob("*.py"))  # the flows, and their lists of skips
    elif path.is_dir() and "test" in suite:
        files = [file for file in path.rglob("*") if "__pycache__" not in file.parts]
    elif path.is_file() and kind_of(f"{Path(suite).parent}/") == "test":
        # One file of a folder of tests takes its helpers from the folders above it.
        depth = sum(kind_of(f"{each}/") == "test" for each in Path(suite).parents)
        files = [file for folder in path.parents[:depth] for file in folder.glob("*.py")]
    else:  # the tests sit among the product's code, which must not count
        files = [*path.rglob("conftest.py"), path.parent / "conftest.py"]
    return (file for file in files if file.is_file() and not _is_test(file))


def _digest(file: Path, kept: Path) -> str:
    """Comments are left out, since an edit to one does not explain why a test is gone."""
    if (size := file.stat().st_size) > LARGEST_HASHED_BYTES:
        return str(size)
    content = file.read_bytes()
    key = b"\0".join([_normalizer(), os.fsencode(file.name), content])
    # Parsing the stock suites takes a second.
    found = remembered(kept, key, lambda: digest([normalized(file.name, content) or content.hex()]))
    return str(found)


@cache
def _normalizer() -> bytes:
    files = sorted([*PACKAGE.glob("diff/*.py"), *PACKAGE.glob("probe/trace/*.py")])
    return digest_of(sys.version, [file.read_bytes() for file in files]).encode()
