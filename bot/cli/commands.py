"""The group of all subcommands. Each imports its work late, so that `--help` is instant."""

import click

from bot.cli.action import action
from bot.cli.bisect import bisect
from bot.cli.compare import compare
from bot.cli.demo import demo
from bot.cli.doctor import doctor
from bot.cli.flags import verbose_flag
from bot.cli.history import history
from bot.cli.init import init
from bot.cli.inspect import inspect
from bot.cli.measure import measure
from bot.cli.run import run
from bot.cli.search import search


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="drpte")
@verbose_flag
def drpte() -> None:
    """Tells a reviewer what a change did to ExecuTorch: failures, delegation and PTE sizes."""


for command in (
    demo,
    run,
    search,
    measure,
    compare,
    inspect,
    bisect,
    history,
    init,
    doctor,
    action,
):
    drpte.add_command(verbose_flag(command))
