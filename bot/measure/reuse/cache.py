"""A bounded local store of Runs, a file for each flow. Losing it costs time and nothing else."""

import contextlib
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from bot.core.by_flow import assembled, by_flow, selections_by_flow, setup_of
from bot.core.digests import digest_of
from bot.core.errors import InputError
from bot.core.run import Run, Selection
from bot.core.shards import durations
from bot.formats.files import write_whole
from bot.formats.run_file import decode_run, encode_run
from bot.measure.reuse.rules import is_storable
from bot.system.disk_space import require_room
from bot.system.eviction import evict, latest_first

MOST_BYTES = 256 * 2**20
MOST_DURATIONS = 50_000
MOST_OTHER_TREES = 3


def _name_of(run: Run, selection: Selection) -> str:
    """A stored file is named for this digest and its tree."""
    return digest_of(setup_of(run), selection)


class RunCache:
    def __init__(self, folder: Path, most_bytes: int = MOST_BYTES) -> None:
        self._runs = folder / "runs"
        self._durations = folder / "durations.json"
        self._most_bytes = most_bytes

    def get(self, like: Run, tree: str | None = None) -> Run | None:
        """Joins the stored flows that `like` selects. `tree` stands in for the tree of `like`."""
        tree = like.tree if tree is None else tree
        names = (_name_of(like, each) for each in selections_by_flow(like.selection))
        parts = filter(None, (_read(self._runs / f"{name}-{tree}.json.gz") for name in names))
        return assembled(parts, like.selection)

    def others_like(self, run: Run) -> Iterator[Run | None]:
        """Runs of the other trees that were used last."""
        names = (_name_of(run, each) for each in selections_by_flow(run.selection))
        files = latest_first(file for name in names for file in self._runs.glob(f"{name}-*.gz"))
        trees = dict.fromkeys(file.name.partition("-")[2].partition(".")[0] for file in files)
        others = [tree for tree in trees if tree != run.tree]
        return (self.get(run, tree) for tree in others[:MOST_OTHER_TREES])

    def of_tree(self, tree: str) -> Iterator[Run]:
        return filter(None, map(_read, latest_first(self._runs.glob(f"*-{tree}.json.gz"))))

    def of_any_setup(self, tree: str, selection: Selection, probe: str) -> Run | None:
        """For an estimate, which must not wait for an environment to be installed."""
        run = assembled((each for each in self.of_tree(tree) if each.probe == probe), selection)
        return run if run and run.selection.flows == selection.flows else None

    def put(self, run: Run) -> None:
        require_room()  # what was measured on a full disk must not be reused
        with contextlib.suppress(OSError, InputError):
            for part in filter(is_storable, by_flow(run)):
                file = self._runs / f"{_name_of(part, part.selection)}-{part.tree}.json.gz"
                write_whole(file, gzip.compress(encode_run(part), 3))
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


def _read(file: Path) -> Run | None:
    try:
        # gzip's checksum catches damage that would still parse.
        run = decode_run(gzip.decompress(file.read_bytes()), file.name)
        file.touch()
    except (OSError, EOFError, zlib.error, InputError):
        return None
    return run
