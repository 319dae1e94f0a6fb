"""A bounded local store of Runs. Losing it costs time and nothing else."""

import contextlib
import gzip
import hashlib
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bot.core.errors import InputError
from bot.core.run import Run
from bot.core.shards import durations
from bot.formats.files import write_whole
from bot.formats.run_file import decode_run, encode_run
from bot.system.disk_space import require_room
from bot.system.eviction import evict, latest_first

MOST_BYTES = 256 * 2**20
MOST_DURATIONS = 50_000


def setup_of(run: Run) -> str:
    """All that a Run depends on, other than its tree."""
    selection = replace(run.selection, optional=())
    identity = [selection, run.seed, run.probe, run.environment.digest, run.shard]
    return hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:32]


def key_of(run: Run) -> str:
    """Runs with the same key are interchangeable, whether stored here or on GitHub."""
    return f"{setup_of(run)}-{run.tree}"


class RunCache:
    def __init__(self, folder: Path, most_bytes: int = MOST_BYTES) -> None:
        self._runs = folder / "runs"
        self._durations = folder / "durations.json"
        self._most_bytes = most_bytes

    def get(self, key: str) -> Run | None:
        file = self._runs / f"{key}.json.gz"
        try:
            # gzip's checksum catches damage that would still parse.
            run = decode_run(gzip.decompress(file.read_bytes()), file.name)
            file.touch()
        except (OSError, EOFError, zlib.error, InputError):
            return None
        return run if key_of(run) == key else None

    def latest_like(self, run: Run, most: int) -> Iterator[Run]:
        """Runs of other trees with the same set-up, the most recently used first."""
        with contextlib.suppress(OSError):
            files = latest_first(self._runs.glob(f"{setup_of(run)}-*.json.gz"))[:most]
            yield from filter(None, (self.get(file.name.partition(".")[0]) for file in files))

    def put(self, run: Run) -> None:
        require_room()  # what was measured on a full disk must not be reused
        with contextlib.suppress(OSError, InputError):
            write_whole(self._runs / f"{key_of(run)}.json.gz", gzip.compress(encode_run(run), 3))
            evict(self._runs.iterdir(), self._most_bytes, lambda file: file.stat().st_size)

    def durations(self) -> dict[str, float]:
        try:
            return msgspec.json.decode(self._durations.read_bytes(), type=dict[str, float])
        except (OSError, ValueError, msgspec.DecodeError):
            return {}

    def remember_durations(self, run: Run) -> None:
        known = list((self.durations() | durations(run)).items())[-MOST_DURATIONS:]
        with contextlib.suppress(InputError):
            write_whole(self._durations, msgspec.json.encode(dict(known)))
