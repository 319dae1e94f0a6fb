"""`drpte compare`."""

import sys
from pathlib import Path

import click

from bot.cli.flags import display_flags


@click.command()
@click.argument("base", type=click.Path(path_type=Path))
@click.argument("head", type=click.Path(path_type=Path))
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="The repository whose .github/drpte.toml applies. Default: the current folder.",
)
@display_flags
def compare(base: Path, head: Path, repo: Path, output_format: str, debug_data: bool) -> None:
    """Compare two results or exported programs that you already have.

    BASE and HEAD are each a Run from `drpte measure`, a JSON or CSV report of ExecuTorch's
    suite, a .pte or .bpte file, or a folder of one of these kinds.

    Exits with 0 if clean or changed, 1 if regressed, 2 on bad input and 3 if inconclusive.
    """
    from bot.tasks.surroundings import load_settings
    from bot.cli.printing import EXIT_STATUS, show
    from bot.core.compare.comparison import compare as compare_runs
    from bot.formats.load import load_pair

    settings = load_settings(repo)
    comparison = compare_runs(*load_pair(base, head), settings)
    show(comparison, output_format, debug_data)
    sys.exit(EXIT_STATUS[comparison.report.verdict])
