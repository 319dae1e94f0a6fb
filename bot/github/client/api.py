"""Requests to GitHub's API: paging, waiting, and which failures are safe to repeat."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta, timezone
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any, TypeVar

import msgspec
from github import Auth, Github, GithubException

T = TypeVar("T")

PAGE_SIZE = 100
ATTEMPTS = 3
LONGEST_WAIT = 60


class ApiError(Exception):
    """GitHub did not do as asked."""


class Unavailable(ApiError):
    """GitHub answered with a 5xx, or not at all. A write may or may not have happened."""


class OutOfQuota(ApiError):
    """No request will succeed for a while."""


class Refused(ApiError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def lacks_permission(self) -> bool:
        """GitHub also answers 403 when no token could do it, as for a run that is too old."""
        return self.status == 403 and "not accessible by" in str(self)


class Api:
    def __init__(
        self, url: str, token: str, sleep: Callable[[float], None], timeout: int = 20
    ) -> None:
        # PyGithub's own retry cannot wait out a rate limit on a POST without also resending one
        # that failed, which duplicates comments. Its requester is used directly because its
        # objects fetch missing fields unseen, and every request counts against the quota.
        self._requester = Github(
            auth=Auth.Token(token),
            base_url=url,
            timeout=timeout,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester
        self.sleep, self.timeout = sleep, timeout
        self.now = datetime.now(timezone.utc)  # GitHub's clock, once it has answered
        self.remaining: int | None = None

    def ago(self, span: timedelta = timedelta()) -> str:
        """Returns the time that long ago, in the form that GitHub's answers use."""
        return f"{self.now - span:%Y-%m-%dT%H:%M:%SZ}"

    def get(self, path: str, kind: type[T], **query: str | int) -> T:
        return _convert(self.request("GET", path, query=query), kind, path)

    def pages(
        self, path: str, kind: type[T], key: str = "", first: int = 1, **query: str | int
    ) -> Iterator[list[T]]:
        for page in count(first):
            paging = {"per_page": PAGE_SIZE, "page": page}
            headers, data = self._exchange("GET", path, query | paging, None)
            yield [_convert(item, kind, path) for item in (data[key] if key else data)]
            if 'rel="next"' not in headers.get("link", ""):
                return

    def all(self, path: str, kind: type[T], key: str = "", **query: str | int) -> list[T]:
        return [item for page in self.pages(path, kind, key, 1, **query) for item in page]

    def request(
        self, verb: str, path: str, body: object = None, query: Mapping[str, object] | None = None
    ) -> Any:
        return self._exchange(verb, path, query or {}, body)[1]

    def redirect(self, path: str) -> str:
        """Returns the address to which GitHub sends a download."""
        return self._exchange("GET", path, {}, None)[0].get("location", "")

    def _exchange(
        self, verb: str, path: str, query: Mapping[str, object], body: object
    ) -> tuple[dict[str, str], Any]:
        attempt = 0
        while True:
            attempt += 1
            try:
                headers, data = self._requester.requestJsonAndCheck(
                    verb, path, parameters=dict(query), input=body
                )
            except GithubException as error:
                self._note_clock_and_quota(error.headers or {})
                wait = self._rate_limit_wait(error)
                if wait is not None:
                    if wait > LONGEST_WAIT or attempt == ATTEMPTS:
                        raise OutOfQuota("GitHub's rate limit is used up") from None
                    self.sleep(wait)
                    continue
                problem = f"GitHub answered {error.status} to {verb} {path}"
                if error.status < 500:
                    raise Refused(error.status, f"{problem}: {_message(error)}") from None
            except (OSError, ValueError) as error:  # PyGithub passes on its transport's errors.
                problem = f"GitHub did not answer {verb} {path} ({type(error).__name__})"
            else:
                self._note_clock_and_quota(headers)
                return headers, data
            if verb == "POST" or attempt == ATTEMPTS:
                raise Unavailable(problem)
            self.sleep(attempt)

    def _note_clock_and_quota(self, headers: Mapping[str, str]) -> None:
        if "date" in headers:
            self.now = parsedate_to_datetime(headers["date"])
        if "x-ratelimit-remaining" in headers:
            self.remaining = int(float(headers["x-ratelimit-remaining"]))

    def _rate_limit_wait(self, error: GithubException) -> float | None:
        headers = error.headers or {}
        if error.status not in (403, 429):
            return None
        if "retry-after" in headers:
            return float(headers["retry-after"])
        if error.status == 403 and "rate limit" not in _message(error).lower():
            return None
        if self.remaining == 0 and "x-ratelimit-reset" in headers:
            return max(1, float(headers["x-ratelimit-reset"]) - self.now.timestamp())
        return LONGEST_WAIT


def _message(error: GithubException) -> str:
    return str(error.data.get("message", "")) if isinstance(error.data, dict) else ""


def _convert(data: object, kind: type[T], path: str) -> T:
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise Unavailable(f"GitHub's answer to {path} is not as documented ({error})") from None
