"""`drpte run`."""

import math
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from bot.cli.flags import (
    budget_flag,
    flags_to_repeat,
    measuring_flags,
    out_flag,
    output_flags,
    search_minutes_flag,
    session_from,
)


@click.command()
@click.argument("base", required=False)
@click.argument("head", required=False)
@click.option("--exact", is_flag=True, help="Use BASE itself, not its merge base with HEAD.")
@click.option("--plan", is_flag=True, help="Say what would run, why and for how long. Run nothing.")
@budget_flag
@search_minutes_flag
@measuring_flags
@out_flag
@output_flags
def run(
    base: str | None,
    head: str | None,
    exact: bool,
    plan: bool,
    budget: float | None,
    out: Path | None,
    output_format: str,
    debug_data: bool,
    **flags: Any,
) -> None:
    """Measures BASE and HEAD, and reports what changed.

    Each is a git revision, or a release such as executorch==1.5.1. With no HEAD, it measures the
    working tree. With no BASE, it takes the default branch.
    With no --flow, it adds the flows of the backends that the diff touches.
    Exits 0 unless it is regressed (1) or inconclusive (3), or the input is bad (2).
    """
    from bot.cli.printing import progress_bars, show, show_early, show_plan
    from bot.tasks.outputs import EXIT_STATUS
    from bot.tasks.preview import preview
    from bot.tasks.review import review, scope_of

    session, repeated = session_from(**flags), flags_to_repeat(exact=exact, **flags)
    session = replace(session, seconds=60 * (budget or math.inf))
    follows_diff = not flags["flows"]
    if plan:
        scope = scope_of(session, base, head, exact=exact, follows_diff=follows_diff)
        show_plan(preview(session, scope), output_format)
        return
    with ExitStack() as leftovers:
        session = replace(session, host=replace(session.host, leftovers=leftovers))
        with progress_bars(animated=not flags["pdb"]) as progress:
            comparison, folder = review(
                session, base, head, out, progress, repeated, show_early, follows_diff=follows_diff
            )
        show(comparison, output_format, debug_data)
        click.echo(f"Full report: {folder / 'report.html'}", err=True)
        sys.stdout.flush()
    sys.exit(EXIT_STATUS[comparison.report.verdict])
