"""Reviews a change, or measures one side, from the revisions to the files."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.compare.comparison import compare
from bot.core.errors import Interrupted
from bot.core.ids import SCRIPTS
from bot.core.report import Comparison
from bot.core.run import SEARCH_SUITE, Run
from bot.diff.change import Change, change_between
from bot.diff.choice import Choice, choose, with_search
from bot.diff.git import GitRepository
from bot.formats.files import require_writable
from bot.formats.own_files import LOGS, RUN_START, require_replaceable
from bot.formats.run_file import write_run
from bot.measure.commits.revisions import RELEASE, Revision, choose_one, choose_pair
from bot.measure.parts import measure_one, measure_pair
from bot.measure.session import Session
from bot.measure.side.workspace import DEFAULT_TUNING, Tuning
from bot.system.host import Alert, Host, Progress
from bot.tasks.history import with_fetched_history
from bot.tasks.outputs import log_folder, out_folder, write_outputs
from bot.tasks.surroundings import cache_dir, load_settings, measured_environ, repository_root


def open_session(
    repo: Path,
    flows: Sequence[str] = (),
    suites: Sequence[str] = (),
    keyword: str | None = None,
    python: Path | None = None,
    tuning: Tuning = DEFAULT_TUNING,
    search_minutes: float | None = None,
) -> Session:
    settings = load_settings(repo)
    if SEARCH_SUITE in suites:
        settings = replace(settings, suites=tuple(suites), flows=tuple(flows or settings.flows))
    if suites and SEARCH_SUITE not in suites:
        search_minutes = 0
    if search_minutes is not None:
        settings = replace(settings, search_minutes=search_minutes)
    host = Host(repository_root(repo), cache_dir(), measured_environ(), python)
    return Session(settings.selection(flows, suites, keyword), settings, host, tuning)


class Scope(NamedTuple):
    """What a review compares, and what it selects."""

    base: Revision
    head: Revision
    change: Change | None  # None: a side is a release
    choice: Choice


def scope_of(
    session: Session, base: str | None, head: str | None, *, exact: bool, follows_diff: bool
) -> Scope:
    before, after = choose_pair(base, head, session.host, exact=exact)
    change, choice = None, Choice(session.selection, "", {}, {})
    if not (RELEASE.fullmatch(before.name) or RELEASE.fullmatch(after.name)):
        repository = GitRepository.at(session.host.repo, session.host.environ)
        change = change_between(repository.commit(before.name), repository.commit(after.name))
        choice = choose(session.selection, session.settings, change) if follows_diff else choice
    selection = with_search(choice.selection, session.settings, change, follows_diff=follows_diff)
    return Scope(before, after, change, choice._replace(selection=selection))


def review(
    session: Session,
    base: str | None,
    head: str | None,
    out: Path | None,
    progress: Progress,
    flags: tuple[str, ...] = (),
    alert: Alert | None = None,
    *,
    follows_diff: bool = True,
) -> tuple[Comparison, Path]:
    """Returns the comparison and its output folder. "Reproduce" commands repeat `flags`."""
    scope = scope_of(session, base, head, exact="--exact" in flags, follows_diff=follows_diff)
    before, after, _, choice = scope
    after = dataclasses.replace(after, notes=(*filter(None, [choice.why]), *after.notes))

    def reported(runs: Sequence[Run]) -> Comparison:
        base_run = replace(before.describe(runs[0]), flags=flags)
        head_run = replace(after.describe(runs[1]), flags=flags)
        comparison = with_fetched_history(compare(base_run, head_run, session.settings), session)
        write_outputs(comparison, folder)
        return comparison

    with out_folder(out, session.host.cache) as folder:
        host = dataclasses.replace(session.host, alert=alert, scripts=folder / SCRIPTS)
        session = dataclasses.replace(session, selection=choice.selection, host=host)
        session = reporting_to(session, folder / LOGS, progress)
        try:
            return reported(measure_pair(session, before.name, after.name)), folder
        except Interrupted as stop:
            if stop.runs:
                reported(stop.runs)
                progress(f"Stopped. What was measured is in {folder / 'report.html'}", 0, None)
            raise


def measure_to_file(
    session: Session, name: str | None, output: Path, progress: Progress, flags: tuple[str, ...]
) -> tuple[Run, Path | None]:
    """Returns the Run, and the folder of its logs if it left any."""
    revision = None if name is None else choose_one(name, session.host)
    require_replaceable(output, RUN_START)
    require_writable(output.parent)
    with log_folder(session.host.cache) as logs:
        run = measure_one(
            reporting_to(session, logs, progress), revision.name if revision else None
        )
    run = replace(revision.describe(run) if revision else run, flags=flags)
    write_run(run, output)
    return run, logs if logs and logs.exists() else None


def reporting_to(session: Session, logs: Path | None, progress: Progress) -> Session:
    host = dataclasses.replace(session.host, logs=logs and logs.absolute(), progress=progress)
    return dataclasses.replace(session, host=host)
