"""`drpte compare`."""

import sys
from pathlib import Path

import click

from bot.cli.flags import ANY_PATH, output_flags, repo_flag


@click.command()
@click.argument("base", type=ANY_PATH)
@click.argument("head", type=ANY_PATH)
@repo_flag("The repository whose .github/drpte.toml applies. Default: the current folder.")
@output_flags
def compare(base: Path, head: Path, repo: Path, output_format: str, debug_data: bool) -> None:
    """Compare two results or exported programs that you already have.

    BASE and HEAD are each a Run from `drpte measure`, a JSON or CSV report of ExecuTorch's
    suite, a .pte, .bpte, ELF or Mach-O file, or a folder of one of these kinds.

    Exits with 0 if clean or changed, 1 if regressed, 2 on bad input and 3 if inconclusive.
    """
    from bot.cli.printing import show
    from bot.tasks.files import compare_files
    from bot.tasks.outputs import EXIT_STATUS

    comparison = compare_files(base, head, repo)
    show(comparison, output_format, debug_data)
    sys.exit(EXIT_STATUS[comparison.report.verdict])
