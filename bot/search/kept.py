"""Keeps models between runs: those that broke a PR, and those that took new branches."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from bot.core.digests import digest
from bot.core.run import KeptModel
from bot.formats.files import write_whole

MOST_KEPT = {"found": 20, "seeds": 1500}  # for each flow


@dataclass(frozen=True)
class Shelf:
    folder: Path
    kind: str

    def _file(self, flow: str) -> Path:
        return self.folder / f"{self.kind}-{digest([flow])}.json"

    def of(self, flow: str) -> list[KeptModel]:
        """The newest first."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._file(flow).read_bytes(), type=list[KeptModel])
        return []

    def add(self, flow: str, models: Iterable[KeptModel]) -> None:
        kept = {each.model: each for each in (*models, *self.of(flow))}
        with suppress(OSError):  # A cache that cannot be written costs only time.
            write_whole(
                self._file(flow), msgspec.json.encode([*kept.values()][: MOST_KEPT[self.kind]])
            )
