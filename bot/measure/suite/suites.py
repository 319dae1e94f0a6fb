"""Finds the files of each selected suite."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.core.errors import InputError
from bot.core.run import STOCK_SUITES
from bot.measure.env.targets import Target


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
                f"There is no suite {name!r}. Use operators, models, or the path of pytest files."
            )
        path = tracked[0] if tracked else inside.get(existing or Path(), name)
        outside = None if tracked else existing
        path = f"./{path}" if path in STOCK_SUITES else path
        suites.append(Suite(path, outside, is_in_checkout=bool(tracked) or existing in inside))
    return suites
