"""`drpte bisect`."""

import sys
from typing import Any

import click

from bot.cli.flags import format_flag, selecting_flags, session_from


@click.command()
@click.argument("good")
@click.argument("bad")
@click.option("--case", "pattern", default="", metavar="PATTERN", help="As in `test_add*`.")
@click.option("--kind", default="", metavar="KIND", help="As in `delegation_lost`.")
@selecting_flags
@format_flag("json")
def bisect(good: str, bad: str, pattern: str, kind: str, output_format: str, **flags: Any) -> None:
    """Finds the commit between GOOD and BAD that is behind a finding.

    It follows the worst regression, or the finding that --case and --kind name.
    Exits 0 if it found the commit, 3 if it can blame no single one or cannot tell, and 2 if there
    is no such finding or the input is bad.
    """
    from bot.cli.printing import progress_bars, show_json, show_sentences, tell
    from bot.history.bisect.answer import ANSWER_SCHEMA, sentences
    from bot.history.bisect.ends import CannotTell
    from bot.tasks.bisect import bisect as find

    session = session_from(**flags)
    try:
        with progress_bars() as progress:
            answer = find(session, good, bad, pattern, kind, progress, tell)
    except CannotTell as why:
        if output_format == "json":
            fields = {"result": "cannot_tell", "commit": None, "notes": [str(why)]}
            show_json({"schema": ANSWER_SCHEMA, **fields})
        else:
            show_sentences([(str(why), "yellow")])
        sys.exit(3)
    if output_format == "json":
        show_json(answer)
    else:
        show_sentences(sentences(answer))
    sys.exit(0 if answer.commit else 3)
