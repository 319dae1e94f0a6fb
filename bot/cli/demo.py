"""`drpte demo`."""

from pathlib import Path

import click

from bot.cli.flags import out_flag


@click.command()
@out_flag
def demo(out: Path | None) -> None:
    """Reviews three harmful PRs in scratch repositories: two to ExecuTorch, and one to an app."""
    from bot.cli.printing import progress_bars, show
    from bot.tasks import demo as steps

    for name, subject, edits, review in (
        ("", "A scratch copy of ExecuTorch", steps.EDITS.values(), steps.review_executorch),
        ("app", "\nAn app that ships two models", steps.APP_EDITS, steps.review_app),
        ("search", "\nAnother copy of ExecuTorch", [steps.SLOPE_EDIT], steps.review_by_search),
    ):
        click.echo(f"{subject} gets a PR that:", err=True)
        for edit in edits:
            click.echo(f"  {edit.summary}", err=True)
        with progress_bars() as progress:
            comparison, folder = review(out and out / name, progress)
        show(comparison, "text", debug_data=False)
        click.echo(f"Full report: {folder / 'report.html'}", err=True)
        out = out or folder
