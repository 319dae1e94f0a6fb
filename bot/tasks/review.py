"""Reviews a change, or measures one side, from the revisions to the files."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from bot.core.compare.comparison import compare
from bot.core.ids import SCRIPTS
from bot.core.report import Comparison
from bot.core.run import Run
from bot.diff.change import change_between
from bot.diff.choice import choose
from bot.diff.git import GitRepository
from bot.formats.files import require_writable
from bot.formats.own_files import LOGS, RUN_START, require_replaceable
from bot.formats.run_file import write_run
from bot.measure.commits.revisions import RELEASE, choose_one, choose_pair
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
) -> Session:
    settings = load_settings(repo)
    host = Host(repository_root(repo), cache_dir(), measured_environ(), python)
    return Session(settings.selection(flows, suites, keyword), settings, host, tuning)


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
    before, after = choose_pair(base, head, session.host, exact="--exact" in flags)
    if follows_diff and not (RELEASE.fullmatch(before.name) or RELEASE.fullmatch(after.name)):
        repository = GitRepository.at(session.host.repo, session.host.environ)
        change = change_between(repository.commit(before.name), repository.commit(after.name))
        selection, why, *_ = choose(session.selection, session.settings, change)
        session = dataclasses.replace(session, selection=selection)
        after = dataclasses.replace(after, notes=(*filter(None, [why]), *after.notes))
    with out_folder(out, session.host.cache) as folder:
        host = dataclasses.replace(session.host, alert=alert, scripts=folder / SCRIPTS)
        session = dataclasses.replace(session, host=host)
        runs = measure_pair(reporting_to(session, folder / LOGS, progress), before.name, after.name)
        base_run = replace(before.describe(runs[0]), flags=flags)
        head_run = replace(after.describe(runs[1]), flags=flags)
        comparison = with_fetched_history(compare(base_run, head_run, session.settings), session)
        write_outputs(comparison, folder)
    return comparison, folder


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
