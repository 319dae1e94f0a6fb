"""Options that several commands share."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from bot.measure.session import Session

Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]

ANY_PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
JOB_COUNT = click.IntRange(1, 1024)


def repo_flag(help: str) -> Decorator:
    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    return click.option("--repo", type=folder, default=".", help=help)


def format_flag(*others: str) -> Decorator:
    kind = click.Choice(["text", *others])
    return click.option(
        "--format", "output_format", type=kind, default="text", help="What to print."
    )


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


output_flags = _together(
    format_flag("markdown", "json", "tsv", "html"),
    click.option(
        "--include-delegate-debug-data",
        "debug_data",
        is_flag=True,
        help="With text or tsv: a row per instruction or runtime event.",
    ),
)

PYTHON_HELP = "The environment that holds torch and executorch. Default: the active one."
FLOW_HELP = "A flow to run. Repeatable. Default: xnnpack."
JOBS_HELP = "Workers. Default: as cores and memory allow."
SUITE_HELP = "operators, composites, models, llm or search. Default: the first two, and search."

selecting_flags = _together(
    repo_flag("The git checkout. Default: the current folder."),
    click.option("--python", type=ANY_PATH, help=PYTHON_HELP),
    click.option("--flow", "flows", multiple=True, metavar="NAME", help=FLOW_HELP),
    click.option("--suite", "suites", multiple=True, metavar="NAME|PATH", help=SUITE_HELP),
    click.option("-k", "keyword", metavar="EXPR", help="Selects tests, as in pytest."),
    click.option("--jobs", type=JOB_COUNT, help=JOBS_HELP),
    click.option("--fresh", is_flag=True, help="Reuse no earlier result."),
    click.option(
        "--shortcuts/--no-shortcuts", default=True, help="Skip torch's repeated work. Default: on."
    ),
)
measuring_flags = _together(
    selecting_flags,
    click.option("--pdb", is_flag=True, help="Stop in a debugger at the head's first failure."),
)


def _finite(minutes: float | None) -> float | None:
    if minutes is not None and not math.isfinite(minutes):
        raise click.BadParameter("give a number of minutes.")
    return minutes


def _log_verbosely(context: click.Context, flag: click.Parameter, is_on: bool) -> None:
    logger = logging.getLogger("bot")
    if is_on and logger.level != logging.DEBUG:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s", "%H:%M:%S"))
        logger.addHandler(handler)
        logger.setLevel(logging.DEBUG)


budget_flag = click.option(
    "--budget",
    type=click.FloatRange(0, min_open=True),
    metavar="MINUTES",
    callback=lambda context, flag, minutes: _finite(minutes),
    help="Run the likeliest tests for about this long, and report the rest as not run.",
)

verbose_flag = click.option(
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_log_verbosely,
    help="Log each step and command to stderr.",
)

search_minutes_flag = click.option(
    "--search-minutes",
    type=click.FloatRange(0, 1440),
    metavar="MINUTES",
    callback=lambda context, flag, minutes: _finite(minutes),
    help="How long to try generated models. 0 turns that off. Default: 3.",
)

out_flag = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the Runs and reports. Default: a new one in the cache.",
)


def flags_to_repeat(
    repo: Path, python: Path | None, exact: bool, shortcuts: bool, **others: Any
) -> tuple[str, ...]:
    """The flags that a "reproduce" command must repeat to get the same result."""
    from bot.formats.files import name_of

    return (
        *(("--repo", name_of(repo)) if repo != Path() else ()),
        *(("--python", name_of(python)) if python else ()),
        *(("--exact",) if exact else ()),
        *(() if shortcuts else ("--no-shortcuts",)),
    )


def session_from(
    jobs: int | None,
    fresh: bool,
    shortcuts: bool,
    pdb: bool = False,
    shard: tuple[int, int] | None = None,
    **selection: Any,
) -> "Session":
    """Opens a session from the values of `measuring_flags`."""
    from bot.core.shards import ShardPlan
    from bot.measure.side.workspace import Tuning
    from bot.tasks.review import open_session

    plan, index = (ShardPlan(shard[1]), shard[0]) if shard else (None, 1)
    return open_session(**selection, tuning=Tuning(jobs, fresh, shortcuts, pdb, plan, index))
