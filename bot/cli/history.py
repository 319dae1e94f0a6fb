"""`drpte history`."""

import sys
from typing import Any

import click

from bot.cli.flags import format_flag, selecting_flags, session_from

MEASURING = ("python", "flows", "suites", "keyword", "jobs", "fresh")


@click.command()
@click.argument("span", metavar="[A..B]", default="")
@click.option("--measure", is_flag=True, help="Measure A, B and each commit between, here.")
@selecting_flags
@format_flag("json", "html", "badge")
def history(span: str, measure: bool, output_format: str, **flags: Any) -> None:
    """Shows failures, size and delegation over the commits of the trunk.

    It reads the branch drpte-history, or else what an earlier --measure found.
    """
    import msgspec

    from bot.cli.printing import progress_bars, show_sentences, tell
    from bot.history.badge import render_badge
    from bot.history.page import render_history
    from bot.tasks.history import measure_history, read_history

    if not measure and any(flags[name] for name in MEASURING):
        raise click.UsageError("The options that say what to measure, or how, need --measure.")
    session = session_from(**flags)
    if measure:
        with progress_bars() as progress:
            overview = measure_history(session, span, progress, tell)
    else:
        overview = read_history(session, span)
    if output_format == "text":
        show_sentences(overview.sentences())
    elif output_format == "json":
        sys.stdout.buffer.write(msgspec.json.encode(overview.as_data()) + b"\n")
    elif output_format == "html":
        sys.stdout.buffer.write(render_history(overview).encode())
    else:
        badge = render_badge(overview.timeline, is_behind=bool(overview.timeline.unrecorded))
        sys.stdout.buffer.write(badge.encode())
