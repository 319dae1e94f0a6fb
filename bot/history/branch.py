"""Adds entries to the record's branch, here or on a server, while others may be doing the same."""

import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bot.core.errors import InputError
from bot.core.ids import HISTORY_BRANCH
from bot.diff.git import GitRepository
from bot.history.entries import Snapshot
from bot.history.ledger import Ledger

REF = f"refs/heads/{HISTORY_BRANCH}"
MOST_TRIES = 100  # each round has a winner, so this many racers all get their turn
MOST_REFUSALS = 3
LONGEST_PAUSE_SECONDS = 8
FETCH = ("-c", "gc.auto=0", "fetch", "--quiet", "--no-tags", "--no-recurse-submodules")


def bare_repository(folder: Path, environ: Mapping[str, str]) -> GitRepository:
    folder.mkdir(parents=True, exist_ok=True)
    # Named outright, it is used even where git is told to distrust bare repositories.
    repository = GitRepository(folder, {**environ, "GIT_DIR": str(folder.absolute())})
    if not (folder / "HEAD").exists():
        repository.git("init", "--quiet", "--bare", "--template=")
    return repository


@dataclass
class DataBranch:
    """`url` can name a remote. With none, the record is the repository's own."""

    repository: GitRepository
    url: str = ""
    sleep: Callable[[float], None] = time.sleep

    def read(self) -> Ledger:
        if self.url:
            listed = self.repository.text("ls-remote", self.url, REF).split()
            if not (tip := dict(zip(listed[1::2], listed[::2], strict=True)).get(REF)):
                return Ledger(self.repository, None)
            if tip != self.repository.ask("rev-parse", "--verify", "--quiet", REF):
                self.repository.git(*FETCH, "--depth=1", self.url, f"+{REF}:{REF}")
        return Ledger.at(self.repository, REF)

    def add(
        self,
        snapshot: Snapshot | None,
        derive: Callable[[Ledger], Mapping[str, bytes]] = lambda ledger: {},
        *,
        replaces: bool = False,
    ) -> bool:
        """Returns whether the snapshot became an entry. No push is ever forced.

        `derive` gives other files, from the record with that entry. They go in the same commit.
        """
        refusals, ledger = 0, self.read()
        for attempt in range(MOST_TRIES):
            entry = ledger.entry_for(snapshot, replaces) if snapshot else {}
            message = f"Record {snapshot.commit[:10]}" if snapshot and entry else "Update the badge"
            new = ledger.with_files(entry, message)
            if derived := derive(new):
                new = ledger.with_files({**entry, **derived}, message)
            try:
                if new.sha != ledger.sha:
                    self._advance(ledger.sha, new.sha)
                return bool(entry)
            except InputError as error:
                self.sleep(random.uniform(0, min(LONGEST_PAUSE_SECONDS, 0.25 * 2**attempt)))
                old, ledger = ledger, self.read()
                # If nobody else got in, the failure was no race.
                refusals = refusals + 1 if old.sha == ledger.sha else 0
                if refusals >= MOST_REFUSALS:
                    raise InputError(
                        f"Cannot add to the branch {HISTORY_BRANCH}: {error}"
                    ) from None
        raise InputError(f"Others changed the branch {HISTORY_BRANCH} {MOST_TRIES} times in a row.")

    def _advance(self, old: str, new: str) -> None:
        if self.url:
            self.repository.git("push", "--quiet", "--no-verify", self.url, f"{new}:{REF}")
        self.repository.git("update-ref", REF, new, *(() if self.url else (old,)))
