"""`drpte search`."""

import sys
from pathlib import Path
from typing import Any

import click

from bot.cli.flags import (
    ANY_PATH,
    FLOW_HELP,
    JOB_COUNT,
    JOBS_HELP,
    PYTHON_HELP,
    out_flag,
    repo_flag,
    search_minutes_flag,
    session_from,
)


@click.command()
@click.argument("rev", required=False)
@repo_flag("The git checkout. Default: the current folder.")
@click.option("--python", type=ANY_PATH, help=PYTHON_HELP)
@click.option("--flow", "flows", multiple=True, metavar="NAME", help=FLOW_HELP)
@click.option("--jobs", type=JOB_COUNT, help=JOBS_HELP)
@search_minutes_flag
@out_flag
def search(rev: str | None, out: Path | None, **flags: Any) -> None:
    """Looks for models that REV, or the install as it is, gets wrong.

    Writes a small script for each cause. Exits 1 if it finds any, and 3 if it cannot search.
    """
    from rich.console import Console

    from bot.cli.printing import progress_bars
    from bot.report.text.terminal import print_failing_models
    from bot.tasks.search import search_commit

    session = session_from(fresh=False, shortcuts=True, suites=["search"], **flags)
    with progress_bars() as progress:
        found, folder = search_commit(session, rev, out, progress)
    print_failing_models(found, folder, Console())
    sys.exit(1 if found.cases else 3 if found.gaps else 0)
