"""`drpte doctor`: checks an installation on GitHub."""

import os
import sys
from pathlib import Path

import click

from bot.cli.flags import repo_flag


@click.command()
@click.argument("name", metavar="[OWNER/REPO]", required=False)
@repo_flag("The checkout whose `origin` is checked, if no repository is named.")
def doctor(name: str | None, repo: Path) -> None:
    """Check the bot's installation on GitHub, and say how to mend it.

    The token comes from GH_TOKEN, GITHUB_TOKEN or `gh`. Exits with 1 if anything is wrong.
    """
    from bot.core.words import plain
    from bot.tasks.doctor import examine

    is_sound = True
    for subject, problems, obstacle in examine(repo, name, os.environ):
        for what, cure in problems:
            is_sound = False
            click.echo(f"WRONG      {subject}: {plain(what)}\n           {plain(cure)}")
        if obstacle:
            click.echo(f"unchecked  {subject}: {plain(obstacle)}")
        elif not problems:
            click.echo(f"ok         {subject}")
    sys.exit(0 if is_sound else 1)
