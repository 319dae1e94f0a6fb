"""`drpte demo`."""

from pathlib import Path

import click

from bot.cli.flags import out_flag


@click.command()
@out_flag
def demo(out: Path | None) -> None:
    """Reviews two harmful PRs in scratch repositories: one to ExecuTorch, and one to an app."""
    from bot.cli.printing import progress_bars, show
    from bot.tasks.demo import APP_EDITS, EDITS, review_app, review_executorch

    for subject, edits, review in (
        ("A scratch copy of ExecuTorch", EDITS.values(), review_executorch),
        ("\nAn app that ships two models", APP_EDITS, review_app),
    ):
        click.echo(f"{subject} gets a PR that:", err=True)
        for edit in edits:
            click.echo(f"  {edit.summary}", err=True)
        with progress_bars() as progress:
            comparison, folder = review(out, progress)
        show(comparison, "text", debug_data=False)
        click.echo(f"Full report: {folder / 'report.html'}", err=True)
        out = folder / "app"
