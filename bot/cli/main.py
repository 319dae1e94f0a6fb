"""The `drpte` command. Each subcommand imports its work late, so that `--help` is instant."""

import logging
import signal
import sys
import traceback

import click

from bot.cli.action import action
from bot.cli.compare import compare
from bot.cli.demo import demo
from bot.cli.flags import verbose_flag
from bot.cli.init import init
from bot.cli.inspect import inspect
from bot.cli.measure import measure
from bot.cli.run import run
from bot.cli.streams import guard_streams
from bot.core.errors import InputError
from bot.tasks.shortages import explaining_shortages


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="drpte")
@verbose_flag
def drpte() -> None:
    """Tells a reviewer what a change did to ExecuTorch: failures, delegation and PTE sizes."""


for command in (demo, run, measure, compare, inspect, init, action):
    drpte.add_command(verbose_flag(command))


def main() -> None:
    # Exiting unwinds the stack, which stops the workers and removes the scratch folders.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, frame: sys.exit(128 + received))
    guard_streams()
    logging.getLogger("bot").addHandler(logging.NullHandler())  # or Python would print warnings
    try:
        with explaining_shortages():
            try:
                drpte()
            finally:
                sys.stdout.flush()  # so that a failed write can still change the exit status
    except InputError as error:
        click.echo(f"drpte: {error}", err=True)
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        sys.exit(4)  # Python's own 1 would read as "regressed"
