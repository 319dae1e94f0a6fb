"""`drpte measure`."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from bot.cli.flags import FILE, flags_to_repeat, measuring_flags, session_from


@click.command()
@click.argument("rev", required=False)
@measuring_flags
@click.option("--shard", metavar="I/N", help="Runs the I-th of N parts, counting from 1.")
@click.option("-o", "--output", type=FILE, required=True, help="The Run.")
def measure(rev: str | None, shard: str | None, output: Path, **flags: Any) -> None:
    """Measures REV, or the install as it is, into a Run file for `drpte compare`."""
    from bot.cli.printing import progress_bars
    from bot.core.words import counted, plain
    from bot.tasks.review import measure_to_file

    match = re.fullmatch(r"(\d{1,3})/(\d{1,3})", shard or "")
    if shard and not (match and 1 <= int(match[1]) <= int(match[2]) <= 256):
        raise click.BadParameter("write I/N, from 1/1 to 256/256", param_hint="--shard")
    session = session_from(**flags, shard=(int(match[1]), int(match[2])) if match else None)
    # `drpte compare` takes two Runs as they are, which `drpte run` does only with --exact.
    repeated = flags_to_repeat(exact=True, **flags)
    with progress_bars(animated=not flags["pdb"]) as progress:
        result, logs = measure_to_file(session, rev, output, progress, repeated)

    failing = sum(case.outcome == "failed" for case in result.cases)
    click.echo(f"{output}: {counted(len(result.cases), 'case')}, {failing:,} failing", err=True)
    for line in [*result.notes, *([f"Logs: {logs}"] if logs else [])]:
        click.echo(plain(line), err=True)
    troubles = [f"{name}: {flow.error}" for name, flow in result.flows.items() if flow.error]
    for trouble in [*troubles, *(gap.detail for gap in result.gaps)]:
        click.echo(plain(f"Not measured: {trouble}"), err=True)
    sys.exit(3 if troubles or result.gaps else 0)
