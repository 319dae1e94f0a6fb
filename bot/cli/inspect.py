"""`drpte inspect`."""

from pathlib import Path

import click

from bot.cli.flags import ANY_PATH, format_flag


@click.command()
@click.argument("paths", type=ANY_PATH, nargs=-1, required=True)
@click.option("--all", "shows_all", is_flag=True, help="List every tensor, layer and symbol.")
@format_flag("json")
def inspect(paths: tuple[Path, ...], shows_all: bool, output_format: str) -> None:
    """Show what .pte, .bpte or .ptd files hold, and what an app must link to load them.

    Each of PATHS is a file, or a folder to search. An ELF or Mach-O file is shown by section and
    symbol.
    """
    from rich.console import Console

    from bot.report.text.inspection import inspection_json, print_inspections
    from bot.tasks.files import inspect_paths

    inspections = inspect_paths(paths)
    if output_format == "json":
        is_one_file = len(paths) == 1 and not paths[0].is_dir()
        click.echo(inspection_json(inspections, is_one_file), nl=False)
    else:
        print_inspections(inspections, Console(), shows_all)
