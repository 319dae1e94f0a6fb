"""The `drpte` command. Each subcommand imports its work late, so that `--help` is instant."""

import signal
import sys
import traceback
from types import FrameType

import click

from bot.cli.action import action
from bot.cli.compare import compare
from bot.cli.demo import demo
from bot.cli.init import init
from bot.cli.inspect import inspect
from bot.cli.measure import measure, run
from bot.core.errors import InputError


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="drpte")
def drpte() -> None:
    """Tells a reviewer what a change did to ExecuTorch: failures, delegation and PTE sizes."""


drpte.add_command(demo)
drpte.add_command(run)
drpte.add_command(measure)
drpte.add_command(compare)
drpte.add_command(inspect)
drpte.add_command(init)
drpte.add_command(action)


def _terminate(number: int, frame: FrameType | None) -> None:
    # Unwinds the stack, which stops the workers and removes the scratch folders.
    raise SystemExit(128 + number)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _terminate)
    try:
        drpte()
    except InputError as error:
        click.echo(f"drpte: {error}", err=True)
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        sys.exit(4)  # Python's own 1 would read as "regressed"
