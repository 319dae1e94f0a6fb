"""An artifact as a file that is downloaded only where it is read."""

import io
import re
import tempfile
from collections.abc import Callable
from typing import Any

import httpx

from bot.github.client.api import Unavailable

BLOCK_BYTES = 256 * 1024
CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")


class RemoteFile(io.RawIOBase):
    """Keeps the last part that it fetched, which is the whole file if the host ignores ranges."""

    def __init__(
        self, locate: Callable[[], str], count: Callable[[int], None], timeout: int
    ) -> None:
        """`locate` gives a fresh link. `count` is told of bytes as they arrive, and may raise."""
        self._locate, self._count = locate, count
        # Artifacts come from another host, so the client that downloads them never has the token.
        self._client = httpx.Client(follow_redirects=True, timeout=timeout)
        self._part = tempfile.TemporaryFile()  # noqa: SIM115 - closed with this file
        self._link = locate()
        self._size = self._start = self._end = self._position = 0
        # GitHub's storage takes no range that counts from the end, so the size must come first.
        self._fetch(0, BLOCK_BYTES)

    def close(self) -> None:
        self._part.close()
        self._client.close()
        super().close()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        position = (0, self._position, self._size)[whence] + offset
        if position < 0:
            raise OSError("it is cut short")
        self._position = position
        return position

    def readinto(self, buffer: Any, /) -> int:
        if self._position >= self._size:
            return 0
        if not self._start <= self._position < self._end:
            self._fetch(self._position, max(len(buffer), BLOCK_BYTES))
        self._part.seek(self._position - self._start)
        length = self._part.readinto(buffer)
        self._position += length
        return length

    def _fetch(self, start: int, length: int) -> None:
        try:
            if (status := self._download(start, length)) == 403:  # A link lasts a minute.
                self._link = self._locate()
                status = self._download(start, length)
        except httpx.HTTPError as error:
            raise Unavailable(f"An artifact's download failed ({type(error).__name__})") from None
        is_empty = status == 416 and not start
        if not is_empty and (status not in (200, 206) or not self._start <= start <= self._end):
            raise Unavailable(f"An artifact's download failed ({status})")

    def _download(self, start: int, length: int) -> int:
        headers = {"Range": f"bytes={start}-{start + length - 1}", "Accept-Encoding": "identity"}
        with self._client.stream("GET", self._link, headers=headers) as response:
            if response.is_success:
                self._start = self._end = self._part.truncate(self._part.seek(0))
                for chunk in response.iter_bytes():
                    self._count(len(chunk))
                    self._part.write(chunk)
                part = CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
                self._start = int(part[1]) if part else 0
                self._end = self._start + self._part.tell()
                self._size = int(part[2]) if part else self._end
            return response.status_code
