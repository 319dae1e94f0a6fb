"""`drpte inspect`."""

from pathlib import Path

import click

from bot.cli.flags import ANY_PATH, format_flag


@click.command()
@click.argument("file", type=ANY_PATH)
@format_flag("json")
def inspect(file: Path, output_format: str) -> None:
    """Show a .pte, .bpte or .ptd file's sizes, kernels, delegates and planned memory."""
    from rich.console import Console

    from bot.report.inspection import inspection_json, print_inspection
    from bot.tasks.files import inspect_file

    inspection = inspect_file(file)
    if output_format == "json":
        click.echo(inspection_json(inspection), nl=False)
    else:
        print_inspection(inspection, Console())
