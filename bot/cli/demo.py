"""`drpte demo`."""

import sys
from pathlib import Path

import click

from bot.cli.flags import out_flag
from bot.cli.measure import options_from


@click.command()
@out_flag
def demo(out: Path | None) -> None:
    """Makes a PR that harms the installed ExecuTorch, in a scratch repository, and reviews it."""
    from bot.cli.printing import show
    from bot.tasks.review import review
    from bot.tasks.demo_repository import DEMO_TESTS, EDITS, commit_all, create_repository
    from bot.measure.system.processes import scratch_folder

    with scratch_folder("drpte-demo-") as repo:
        create_repository(repo, Path(sys.executable))
        click.echo("A scratch copy of ExecuTorch gets a PR that:", err=True)
        for edit in EDITS.values():
            click.echo(f"  {edit.summary}", err=True)
            edit.apply(repo)
        commit_all(repo, "Make three innocent-looking edits")
        options = options_from(repo, keyword=DEMO_TESTS, fresh=True)
        comparison, folder = review("HEAD~", "HEAD", options, out)
    show(comparison, "text", debug_data=False)
    click.echo(f"Full report: {folder / 'report.html'}", err=True)
