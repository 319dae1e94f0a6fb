"""`drpte run` and `drpte measure`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bot.cli.flags import display_flags, measuring_flags, out_flag

if TYPE_CHECKING:
    from bot.measure.system.host import Options


@click.command()
@click.argument("base", required=False)
@click.argument("head", required=False)
@click.option("--exact", is_flag=True, help="Use BASE itself, not its merge base with HEAD.")
@measuring_flags
@out_flag
@display_flags
def run(
    base: str | None,
    head: str | None,
    exact: bool,
    out: Path | None,
    output_format: str,
    debug_data: bool,
    **flags: Any,
) -> None:
    """Measures BASE and HEAD, and reports what changed.

    Each is a git revision, or a release such as executorch==1.5.1. With no HEAD, it measures the
    working tree. With no BASE, it takes the default branch.
    Exits 0 if clean or changed, 1 if regressed, 2 on bad input, 3 if inconclusive.
    """
    from bot.cli.printing import EXIT_STATUS, show
    from bot.tasks.review import review

    typed = _flags_to_repeat(exact=exact, **flags)
    comparison, folder = review(base, head, options_from(**flags), out, exact=exact, flags=typed)
    show(comparison, output_format, debug_data)
    click.echo(f"Full report: {folder / 'report.html'}", err=True)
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

    from bot.tasks.review import measure_to_file
    from bot.core.shards import ShardPlan
    from bot.report.escaping import plain

    options = options_from(**flags)
    if shard:
        match = re.fullmatch(r"(\d{1,3})/(\d{1,3})", shard)
        if not match or not 1 <= int(match[1]) <= int(match[2]) <= 256:
            raise click.BadParameter("write I/N, from 1/1 to 256/256", param_hint="--shard")
        options = replace(options, plan=ShardPlan(int(match[2])), shard=int(match[1]))
    # `drpte compare` takes two Runs as they are, which `drpte run` does only with --exact.
    result, logs = measure_to_file(rev, options, output, _flags_to_repeat(exact=True, **flags))

    failing = sum(case.outcome == "failed" for case in result.cases)
    click.echo(f"{output}: {len(result.cases):,} cases, {failing:,} failing", err=True)
    for line in [*result.notes, *([f"Logs: {logs}"] if logs else [])]:
        click.echo(plain(line), err=True)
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
    from bot.tasks.surroundings import cache_dir, load_settings, measured_environ, repository_root
    from bot.measure.system.host import Options

    settings = load_settings(repo)
    selection = settings.selection(flows, suites, keyword)
    root = repository_root(repo)
    return Options(root, selection, settings, cache_dir(), measured_environ(), **flags)


def _flags_to_repeat(
    repo: Path, python: Path | None, exact: bool, shortcuts: bool, **others: Any
) -> tuple[str, ...]:
    from bot.formats.files import name_of

    return (
        *(("--repo", name_of(repo)) if repo != Path() else ()),
        *(("--python", name_of(python)) if python else ()),
        *(("--exact",) if exact else ()),
        *(() if shortcuts else ("--no-shortcuts",)),
    )
