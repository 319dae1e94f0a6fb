"""Finds the record in a user's clone, or among those that `--measure` left in the cache."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, urlsplit

from bot.core.digests import digest_of
from bot.core.ids import HISTORY_BRANCH
from bot.diff.git import GitRepository
from bot.history.branch import REF, DataBranch, bare_repository
from bot.history.ledger import Ledger
from bot.measure.commits.revisions import REMOTES

SCP_FORM = re.compile(r"(?:[\w.-]+@)?([\w.-]+):(?!/)(.+)")


def fetched_record(repository: GitRepository) -> Ledger:
    """Opens the clone's newest copy of the branch. Nothing is fetched here."""
    refs = [REF, *(f"refs/remotes/{remote}/{HISTORY_BRANCH}" for remote in REMOTES)]
    options = ("--sort=-committerdate", "--format=%(refname)")
    found = [ref for ref in repository.text("for-each-ref", *options, *refs).split() if ref in refs]
    return Ledger.at(repository, found[0]) if found else Ledger(repository, None)


def local_branch(repository: GitRepository, cache: Path, setup: str) -> DataBranch:
    """Each set-up has its own record, since sums over other tests would not be comparable."""
    folder = _local_folder(repository, cache) / setup
    branch = DataBranch(bare_repository(folder, repository.environ))
    folder.touch()
    return branch


def local_records(repository: GitRepository, cache: Path) -> Iterator[Ledger]:
    """The record that was filled last comes first."""
    folders = _local_folder(repository, cache).glob("*")
    for folder in sorted(folders, key=lambda each: -each.stat().st_mtime_ns):
        yield DataBranch(bare_repository(folder, repository.environ)).read()


def _local_folder(repository: GitRepository, cache: Path) -> Path:
    return cache / "history" / digest_of(ascii(repository.root))


def commit_url(repository: GitRepository) -> str:
    """Returns the start of a commit's web address, without the remote's credentials."""
    urls = (repository.ask("config", f"remote.{remote}.url") for remote in REMOTES)
    url = next(filter(None, urls), "")
    if short := SCP_FORM.fullmatch(url):
        url = f"ssh://{short[1]}/{short[2]}"
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https")
        port = f":{parts.port}" if is_web and parts.port else ""
    except ValueError:
        return ""
    if not parts.hostname or not (is_web or parts.scheme in ("ssh", "git")):
        return ""
    path = quote(parts.path.rstrip("/").removesuffix(".git"), safe="/%", errors="replace")
    return f"{parts.scheme if is_web else 'https'}://{parts.hostname}{port}{path}/commit/"
