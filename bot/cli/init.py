"""`drpte init`: installs the bot in a repository."""

from pathlib import Path

import click

from bot.cli.flags import repo_flag

ACTION_HELP = (
    "Where the action lives. By default, the one that the bot's workflows name, or else the "
    "GitHub commit that drpte was installed from."
)
WORKFLOW_HELP = "Publish what this workflow of yours uploads, instead of adding one that measures."
SECRET_HELP = "A repository secret that the measuring jobs get as a variable. A fork gets none."
FLOW_HELP = (
    "A flow that every PR must measure. By default, xnnpack, or the one in --workflow's name."
)


@click.command()
@click.option("--action", metavar="OWNER/REPO@REF", help=ACTION_HELP)
@click.option("--workflow", "workflows", metavar="FILE", multiple=True, help=WORKFLOW_HELP)
@click.option("--flow", "flows", metavar="NAME", multiple=True, help=FLOW_HELP)
@click.option("--export", default="", metavar="COMMAND", help="Writes the .pte files you ship.")
@click.option("--build", default="", metavar="COMMAND", help="Compiles and installs a commit.")
@click.option("--secret", "secrets", metavar="NAME", multiple=True, help=SECRET_HELP)
@click.option("--history", is_flag=True, help="Keep a record of the trunk, on a branch of its own.")
@repo_flag("The repository.")
@click.option("--force", is_flag=True, help="Replace the bot's workflows if they differ.")
def init(
    action: str | None,
    workflows: tuple[str, ...],
    flows: tuple[str, ...],
    secrets: tuple[str, ...],
    history: bool,
    repo: Path,
    force: bool,
    **commands: str,
) -> None:
    """Write the workflows and settings that turn the bot on."""
    from bot.tasks.init import install

    for line in install(
        repo, action, workflows, flows, commands, secrets=secrets, history=history, force=force
    ):
        click.echo(line)
