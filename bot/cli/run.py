"""`drpte run`."""

import sys
from pathlib import Path
from typing import Any

import click

from bot.cli.flags import flags_to_repeat, measuring_flags, out_flag, output_flags, session_from


@click.command()
@click.argument("base", required=False)
@click.argument("head", required=False)
@click.option("--exact", is_flag=True, help="Use BASE itself, not its merge base with HEAD.")
@measuring_flags
@out_flag
@output_flags
def run(
    base: str | None,
    head: str | None,
    exact: bool,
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
    from bot.cli.printing import progress_bars, show, show_early
    from bot.tasks.outputs import EXIT_STATUS
    from bot.tasks.review import review

    session, repeated = session_from(**flags), flags_to_repeat(exact=exact, **flags)
    follows_diff = not flags["flows"]
    with progress_bars(animated=not flags["pdb"]) as progress:
        comparison, folder = review(
            session, base, head, out, progress, repeated, show_early, follows_diff=follows_diff
        )
    show(comparison, output_format, debug_data)
    click.echo(f"Full report: {folder / 'report.html'}", err=True)
    sys.exit(EXIT_STATUS[comparison.report.verdict])
