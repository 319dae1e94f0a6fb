"""Reads the record of the trunk, or first fills a range of it on this machine."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from bot.core.digests import digest_of
from bot.core.errors import InputError
from bot.core.ids import HISTORY_BRANCH
from bot.core.report import Comparison
from bot.core.words import named
from bot.diff.git import GitRepository
from bot.formats.files import write_whole
from bot.history.clones import commit_url, fetched_record, local_branch, local_records
from bot.history.commits import DEPTH, Logged, line_between, trunk_up_to
from bot.history.entries import Snapshot
from bot.history.overview import Overview
from bot.history.settings_drift import settings_caveats
from bot.history.timeline import timeline_of
from bot.history.trunk_context import recalled
from bot.measure.commits.revisions import REMOTES, default_branch
from bot.measure.parts import measure_one
from bot.measure.session import Session
from bot.measure.side.outside import is_unchanged
from bot.system.host import Progress

HERE = "measured on this machine"
MOST_ERRORS_AT_THE_START = 3  # after these the fault is taken to be in the options

log = logging.getLogger(__name__)


def read_history(session: Session, span: str) -> Overview:
    repository = GitRepository.at(session.host.repo, session.host.environ)
    fetched = fetched_record(repository)
    lines = _lines(repository, span)
    for ledger in (fetched, *local_records(repository, session.host.cache)):
        line = max(lines, key=lambda line: sum(each.sha in ledger.commits for each in line))
        if (timeline := timeline_of(ledger, line)).recorded:
            source = f"from the branch {named(HISTORY_BRANCH)}" if ledger is fetched else HERE
            return Overview(timeline, source, commit_url(repository), session.settings.thresholds)
    if fetched.tip:
        problem = f"The branch {HISTORY_BRANCH} has no entry for these commits. Fetch both branches"
    else:
        problem = (
            f"This clone has no record. Run `git fetch origin {HISTORY_BRANCH}:{HISTORY_BRANCH}`"
        )
    raise InputError(f"{problem}, or fill a range with `drpte history A..B --measure`.")


def measure_history(
    session: Session, span: str, progress: Progress, tell: Callable[[str], None]
) -> Overview:
    """An earlier entry stands only if all that it read outside its commit is still the same."""
    repository = GitRepository.at(session.host.repo, session.host.environ)
    if not span.partition("..")[0] or ".." not in span:
        raise InputError("--measure needs a range with a start, as in `main~50..main`.")
    line = _lines(repository, span)[0]
    setup = digest_of(repr((session.selection, session.settings, session.host.python)))
    branch = local_branch(repository, session.host.cache, setup)
    known = {} if session.tuning.fresh else branch.read().conditions_of({c.sha for c in line})
    inputs = branch.repository.root / "outside"  # of each entry, from outside its commit
    errors: list[InputError] = []
    # The latest comes first, since that is the one for which the user chose the tests.
    for done, commit in enumerate(reversed(line)):
        progress("commits", done, len(line))
        is_whole = commit.sha in known and not known[commit.sha].trouble
        if is_whole and is_unchanged(_read_inputs(inputs / commit.sha), session.host.environ):
            continue
        try:
            run = measure_one(session, commit.sha)
        except InputError as error:
            errors.append(error)
            if done + 1 == len(errors) == MOST_ERRORS_AT_THE_START:
                raise
            tell(f"{named(commit.sha[:10])} cannot be measured: {error}")
            continue
        branch.add(Snapshot.of(run), replaces=True)
        write_whole(inputs / commit.sha, msgspec.json.encode(run.usage.outside))
    progress("commits", len(line), len(line))
    if not (timeline := timeline_of(branch.read(), line)).recorded:
        raise errors[-1]
    caveats = tuple(settings_caveats(repository, line))
    return Overview(timeline, HERE, commit_url(repository), session.settings.thresholds, caveats)


def _read_inputs(file: Path) -> dict[str, str] | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(file.read_bytes(), type=dict[str, str])
    return None


def with_fetched_history(comparison: Comparison, session: Session) -> Comparison:
    """Adds the trunk's history to a comparison, if the clone has the record's branch."""
    repository = GitRepository(session.host.repo, session.host.environ)
    record, trunk = (
        partial(fetched_record, repository),
        partial(trunk_up_to, repository, most=DEPTH),
    )
    return recalled(comparison, session.settings.thresholds, record, trunk, log.debug)


def _lines(repository: GitRepository, span: str) -> list[list[Logged]]:
    """A named range is one line of commits. Otherwise each possible trunk gives a line."""
    if "..." in span:
        raise InputError(f"{span!r} is not a line of commits. Write the range as A..B.")
    older, dots, newer = span.rpartition("..")
    if older:
        return [line_between(repository, older, newer or "HEAD")]
    if newer or dots:
        return [trunk_up_to(repository, repository.commit_id(newer or "HEAD"))]
    tips = []
    for name in (*(f"refs/remotes/{remote}/HEAD" for remote in REMOTES), None):
        with suppress(InputError):
            tips.append(repository.commit_id(name or default_branch(repository)))
    tips.append(repository.commit_id("HEAD"))
    return [trunk_up_to(repository, tip) for tip in dict.fromkeys(tips)]
