"""`drpte run` and `drpte measure`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bot.cli.flags import display_flags, measuring_flags, out_flag

if TYPE_CHECKING:
    from bot.core.report import Comparison
    from bot.measure.options import Options


@click.command()
@click.argument("base")
@click.argument("head")
@measuring_flags
@out_flag
@display_flags
def run(
    base: str, head: str, out: Path | None, output_format: str, debug_data: bool, **flags: Any
) -> None:
    """Measures BASE and HEAD, and reports what changed.

    Each is a git revision, or a release such as executorch==1.5.1.
    Exits 0 if clean or changed, 1 if regressed, 2 on bad input, 3 if inconclusive.
    """
    from bot.cli.outputs import EXIT_STATUS

    comparison = run_and_show(base, head, options_from(**flags), out, output_format, debug_data)
    sys.exit(EXIT_STATUS[comparison.report.verdict])


@click.command()
@click.argument("rev", required=False)
@measuring_flags
@click.option("--shard", metavar="I/N", help="Runs the I-th of N parts, counting from 1.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The Run.",
)
def measure(rev: str | None, shard: str | None, output: Path, **flags: Any) -> None:
    """Measures REV, or the install as it is, into a Run file for `drpte compare`."""
    from dataclasses import replace

    from bot.cli.outputs import progress_bars
    from bot.core.shards import ShardPlan
    from bot.formats.files import require_writable
    from bot.formats.run_file import write_run
    from bot.measure.session import measure_one
    from bot.report.text import plain

    options = options_from(**flags)
    if shard:
        match = re.fullmatch(r"(\d{1,3})/(\d{1,3})", shard)
        if not match or not 1 <= int(match[1]) <= int(match[2]) <= 256:
            raise click.BadParameter("write I/N, from 1/1 to 256/256", param_hint="--shard")
        options = replace(options, plan=ShardPlan(int(match[2])), shard=int(match[1]))
    require_writable(output.parent)
    with progress_bars() as progress:
        result = measure_one(rev, replace(options, progress=progress))
    write_run(result, output)

    failing = sum(case.outcome == "failed" for case in result.cases)
    click.echo(f"{output}: {len(result.cases):,} cases, {failing:,} failing", err=True)
    troubles = [f"{name}: {flow.error}" for name, flow in result.flows.items() if flow.error]
    for trouble in [*troubles, *(gap.detail for gap in result.gaps)]:
        click.echo(plain(f"Not measured: {trouble}"), err=True)
    sys.exit(3 if troubles or result.gaps else 0)


def options_from(
    repo: Path,
    flows: tuple[str, ...] = (),
    suites: tuple[str, ...] = (),
    keyword: str | None = None,
    **flags: Any,
) -> "Options":
    from bot.cli.context import cache_dir, load_settings, measured_environ, repository_root
    from bot.measure.options import Options

    settings = load_settings(repo)
    selection = settings.selection(flows, suites, keyword)
    root = repository_root(repo)
    return Options(root, selection, settings, cache_dir(), measured_environ(), **flags)


def run_and_show(
    base: str,
    head: str,
    options: "Options",
    out: Path | None,
    output_format: str = "text",
    debug_data: bool = False,
) -> "Comparison":
    from dataclasses import replace

    from bot.cli.outputs import progress_bars, show, write_outputs
    from bot.core.compare import compare
    from bot.formats.files import require_writable
    from bot.measure.session import measure_pair

    out = out or options.cache / "latest"
    require_writable(out)
    with progress_bars() as progress:
        runs = measure_pair(base, head, replace(options, progress=progress))
    comparison = compare(*runs, options.settings)
    write_outputs(comparison, out)
    show(comparison, output_format, debug_data)
    click.echo(f"Full report: {out / 'report.html'}", err=True)
    return comparison
