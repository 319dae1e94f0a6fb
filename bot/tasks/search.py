"""Searches one commit for live bugs."""

import dataclasses
from pathlib import Path

from msgspec.structs import replace

from bot.core.errors import Interrupted
from bot.core.ids import SCRIPTS
from bot.core.merge import merge_runs
from bot.core.run import Run
from bot.diff.choice import with_search
from bot.formats.own_files import LOGS
from bot.formats.run_file import write_run
from bot.measure.commits.revisions import choose_one
from bot.measure.parts import parts_of
from bot.measure.session import Session
from bot.system.host import Progress
from bot.tasks.outputs import out_folder
from bot.tasks.review import reporting_to


def search_commit(
    session: Session, name: str | None, out: Path | None, progress: Progress
) -> tuple[Run, Path]:
    """Returns a Run with a failing case for each cause, and the folder of their scripts."""
    revision = None if name is None else choose_one(name, session.host)
    selection = with_search(
        replace(session.selection, keyword="", export=""), session.settings, None
    )
    with out_folder(out, session.host.cache) as folder:
        host = dataclasses.replace(session.host, scripts=folder / SCRIPTS)
        session = dataclasses.replace(session, selection=selection, host=host)
        runs: list[Run] = []
        try:
            for part in parts_of(reporting_to(session, folder / LOGS, progress)):
                runs += part.search({"searching": revision.name if revision else None})
        except Interrupted as stop:
            if not (runs := [*runs, *stop.runs]):
                raise
        run = merge_runs(runs)
        write_run(run := revision.describe(run) if revision else run, folder / "head.json")
    return run, folder
