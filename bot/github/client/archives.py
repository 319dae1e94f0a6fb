"""Reads the JSON files of artifacts, within limits. Their other files are not downloaded."""

import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from bot.core.errors import InputError
from bot.github.client.payloads import Artifact
from bot.github.client.repository import Repository

MIB = 2**20
MAX_ARTIFACTS = 300
MAX_FILES = 2000
MAX_DOWNLOADED_BYTES = 2048 * MIB
MAX_FILE_BYTES = 128 * MIB
MAX_UNPACKED_BYTES = 512 * MIB
MAX_INDEX_BYTES = 4 * MIB
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


class _SmallReads(io.BufferedReader):
    """zipfile reads an archive's whole index at once, however many entries it has."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > MAX_INDEX_BYTES:
            raise zipfile.BadZipFile("it lists too many files")
        return super().read(size)


@dataclass
class Archives:
    """The limits on totals hold over all that one instance reads."""

    repository: Repository
    _totals: Counter[str] = field(default_factory=Counter, init=False)

    def count(self, what: str, more: int, limit: int) -> None:
        self._totals[what] += more
        if self._totals[what] > limit:
            raise InputError(f"There are more than {limit:,} {what}.")

    def json_files(self, artifact: Artifact) -> Iterator[tuple[str, bytes]]:
        self.count("artifacts", 1, MAX_ARTIFACTS)
        count_download = partial(self.count, "bytes to download", limit=MAX_DOWNLOADED_BYTES)
        with _SmallReads(self.repository.open_artifact(artifact.id, count_download)) as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    for entry in archive.infolist():
                        if entry.filename.endswith(".json"):
                            yield entry.filename, self._read(archive, entry)
            except DAMAGE as error:
                raise InputError(f"{artifact.name} is not a sound archive: {error}.") from None

    def _read(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
        # With other methods, zipfile can unpack far more than the declared size before it stops.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("it is compressed as GitHub never does")
        if entry.file_size > MAX_FILE_BYTES:
            raise InputError(f"{entry.filename} is over the limit of {MAX_FILE_BYTES // MIB} MiB.")
        self.count("JSON files", 1, MAX_FILES)
        self.count("bytes of JSON", entry.file_size, MAX_UNPACKED_BYTES)
        with archive.open(entry) as member:
            return b"".join(iter(lambda: member.read(MIB), b""))
