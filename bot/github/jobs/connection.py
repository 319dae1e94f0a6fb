"""Builds the clients for the API that the job's environment names."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import httpx

from bot.github.client.api import Api
from bot.github.client.repository import Repository
from bot.github.jobs.actions_job import ActionsJob


@contextmanager
def connect(
    job: ActionsJob, sleep: Callable[[float], None], timeout: int = 20
) -> Iterator[Repository]:
    url, token = job["GITHUB_API_URL"], job["GITHUB_TOKEN"]
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=url, headers=headers, timeout=timeout) as downloads:
        yield Repository(Api(url, token, sleep, timeout), downloads, job["GITHUB_REPOSITORY"])
