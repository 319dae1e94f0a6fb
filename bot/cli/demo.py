"""`drpte demo`."""

from pathlib import Path

import click

from bot.cli.flags import out_flag


@click.command()
@out_flag
def demo(out: Path | None) -> None:
    """Makes a PR that harms the installed ExecuTorch, in a scratch repository, and reviews it."""
    from bot.cli.printing import progress_bars, show
    from bot.tasks.demo import EDITS, review_demo

    click.echo("A scratch copy of ExecuTorch gets a PR that:", err=True)
    for edit in EDITS.values():
        click.echo(f"  {edit.summary}", err=True)
    with progress_bars() as progress:
        comparison, folder = review_demo(out, progress)
    show(comparison, "text", debug_data=False)
    click.echo(f"Full report: {folder / 'report.html'}", err=True)
