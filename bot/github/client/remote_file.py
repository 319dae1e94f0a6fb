"""An artifact as a file that is downloaded only where it is read."""

import io
import re
import tempfile
from collections.abc import Callable
from typing import Any

import httpx

from bot.github.client.api import OutOfQuota, Refused, Unavailable

BLOCK_BYTES = 256 * 1024
CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")


class RemoteFile(io.RawIOBase):
    """Keeps the last part that it fetched. A host that ignores ranges makes that the whole file."""

    def __init__(self, client: httpx.Client, path: str, count: Callable[[int], None]) -> None:
        """`count` is told of all bytes as they arrive, and can raise to stop the download."""
        self._client, self._path, self._count = client, path, count
        self._part = tempfile.TemporaryFile()  # noqa: SIM115 - closed with this file
        self._location = ""
        self._size: int | None = None
        self._start = self._end = self._position = 0

    def close(self) -> None:
        self._part.close()
        super().close()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def size(self) -> int:
        # GitHub's storage takes no range that counts from the end, so the size must come first.
        if self._size is None:
            self._fetch(0, BLOCK_BYTES)
        return self._size or 0

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        position = (0, self._position, self.size())[whence] + offset
        if position < 0:
            raise OSError("it is cut short")
        self._position = position
        return position

    def readinto(self, buffer: Any, /) -> int:
        if self._position >= self.size():
            return 0
        if not self._start <= self._position < self._end:
            self._fetch(self._position, max(len(buffer), BLOCK_BYTES))
        self._part.seek(self._position - self._start)
        length = self._part.readinto(buffer)
        self._position += length
        return length

    def _fetch(self, start: int, length: int) -> None:
        try:
            status = self._download(start, length) if self._location else 403
            if status == 403:  # A link lasts a minute.
                self._location = self._locate()
                status = self._download(start, length)
        except httpx.HTTPError as error:
            problem = type(error).__name__
            raise Unavailable(f"The download of {self._path} failed ({problem})") from None
        if status == 416 and not start:
            self._size = 0
        elif status not in (200, 206) or not self._start <= start <= self._end:
            raise Unavailable(f"The download of {self._path} failed ({status})")

    def _locate(self) -> str:
        response = self._client.get(self._path)
        problem = f"GitHub answered {response.status_code} to GET {self._path}"
        if response.status_code in (404, 410):
            raise Refused(410, problem)
        if response.status_code in (403, 429):
            raise OutOfQuota(problem)
        if not response.next_request:
            raise Unavailable(problem)
        return str(response.next_request.url)

    def _download(self, start: int, length: int) -> int:
        headers = {"Range": f"bytes={start}-{start + length - 1}", "Accept-Encoding": "identity"}
        request = self._client.build_request("GET", self._location, headers=headers)
        del request.headers["Authorization"]  # The link leads to another host.
        response = self._client.send(request, stream=True, follow_redirects=True)
        try:
            if response.is_success:
                self._start = self._end = self._part.truncate(self._part.seek(0))
                for chunk in response.iter_bytes():
                    self._count(len(chunk))
                    self._part.write(chunk)
                part = CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
                self._start = int(part[1]) if part else 0
                self._end = self._start + self._part.tell()
                self._size = int(part[2]) if part else self._end
        finally:
            response.close()
        return response.status_code
