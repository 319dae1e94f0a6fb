"""How far the publisher has got. One run uploads it as an artifact, and the next reads it."""

from contextlib import suppress
from datetime import timedelta

from msgspec import Struct

from bot.core.errors import InputError
from bot.github.client.archives import Archives
from bot.github.client.repository import Repository, ignoring
from bot.github.jobs.plan_files import FORMAT, decode

ARTIFACT = "drpte-cursor"
FIRST_LOOK_BACK = timedelta(days=1)
MAX_REMEMBERED = 10_000


class Cursor(Struct):
    """The cursor only says which PRs to look at. What a PR shows never depends on it."""

    format: int
    began: str
    since: str
    queue: list[int] = []  # PRs to reconcile, oldest first
    pulls: dict[int, str] = {}  # by PR: its `pull_digest`
    runs: dict[int, str] = {}  # by run: its `progress`
    awaited: dict[int, tuple[int, ...]] = {}  # by PR: the runs that it waits for
    siblings: dict[int, tuple[int, str]] = {}  # by PR: another that it depends on, and its digest
    retries: dict[int, tuple[int, str]] = {}  # by PR: how often it failed, and when to try again
    commands: list[int] = []  # the ids of recent comments that hold a command
    old_page: int = 0  # which page of older runs to check next
    labels: str = ""  # a digest of the labels that were created
    backlog: list[int] = []  # PRs that can wait: older than the bot, or refused to its token
    is_surveyed: bool = False  # whether the PRs older than the bot have been listed
    comments: dict[int, tuple[int, str]] = {}  # by open PR: our comment, and its display's key
    unannounced: dict[int, str] = {}  # by run that will end with no event: when it started
    pauses: int = 0  # how many publishers in a row have started the next for work left over

    def enqueue(self, number: int) -> None:
        self.backlog = [each for each in self.backlog if each != number]
        if number not in self.queue:
            self.queue.append(number)

    def put_off(self, number: int) -> None:
        self.queue.remove(number)
        self.backlog.append(number)

    def forget_the_oldest(self) -> None:
        self.pulls = dict(sorted(self.pulls.items())[-MAX_REMEMBERED:])
        self.runs = dict(sorted(self.runs.items())[-MAX_REMEMBERED:])
        self.commands = self.commands[-1000:]


def load_cursor(repository: Repository, default_branch: str) -> Cursor:
    found = repository.newest_artifacts(ARTIFACT)
    if artifact := next((each for each in found if each.is_from(default_branch)), None):
        with suppress(InputError), ignoring(410):
            for name, content in Archives(repository).json_files(artifact):
                cursor = decode(content, Cursor, name)
                if cursor.format == FORMAT:
                    return cursor
    start = repository.api.ago(FIRST_LOOK_BACK)
    return Cursor(FORMAT, began=start, since=start)
