"""Reads the JSON files of artifacts, within limits. Their other files are not downloaded."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from bot.core.errors import InputError
from bot.github.client.payloads import Artifact
from bot.github.client.repository import Repository

MIB = 2**20
MAX_ARTIFACTS = 300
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
    count: int = 0
    downloaded: int = 0
    unpacked: int = 0

    def json_files(self, artifact: Artifact) -> Iterator[tuple[str, bytes]]:
        self.count += 1
        if self.count > MAX_ARTIFACTS:
            raise InputError(f"There are more than {MAX_ARTIFACTS} artifacts.")
        with _SmallReads(self.repository.open_artifact(artifact.id, self._count_download)) as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    for entry in archive.infolist():
                        if entry.filename.endswith(".json"):
                            yield entry.filename, self._read(archive, entry)
            except DAMAGE as error:
                raise InputError(f"{artifact.name} is not a sound archive: {error}.") from None

    def _count_download(self, size: int) -> None:
        self.downloaded += size
        _require_within("The download", self.downloaded, MAX_DOWNLOADED_BYTES)

    def _read(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
        # With other methods, zipfile can unpack far more than the declared size before it stops.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("it is compressed as GitHub never does")
        self.unpacked += entry.file_size
        _require_within(entry.filename, entry.file_size, MAX_FILE_BYTES)
        _require_within("The unpacked JSON", self.unpacked, MAX_UNPACKED_BYTES)
        with archive.open(entry) as member:
            return b"".join(iter(lambda: member.read(MIB), b""))


def _require_within(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{name} is over the limit of {limit // MIB} MiB.")
