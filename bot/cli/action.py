"""`drpte action`: the entry point of action.yml."""

import os
import sys
import time
from pathlib import Path

import click

from bot.cli.flags import ANY_PATH

MODES = click.Choice(
    ["plan", "fetch", "fetch-build", "build", "measure", "publish", "link", "wait", "record"]
)
MODE_HELP = "`fetch` and `fetch-build` ready the checkout, so `measure` and `build` need no token."
PYTHON_HELP = "The Python that holds torch and executorch."


@click.command()
@click.option("--mode", type=MODES, envvar="DRPTE_MODE", required=True, help=MODE_HELP)
@click.option("--job", type=int, envvar="DRPTE_JOB", help="The plan's job to measure.")
@click.option("--python", type=ANY_PATH, envvar="DRPTE_PYTHON", help=PYTHON_HELP)
@click.option("--awaited", default="[]", envvar="DRPTE_AWAITED", help="The runs to `wait` for.")
@click.option(
    "--fail-on-regression",
    type=bool,
    default=True,
    envvar="DRPTE_FAIL_ON_REGRESSION",
    help="Whether `publish`, on a pull_request event, fails with the check.",
)
def action(
    mode: str, job: int | None, python: Path | None, awaited: str, fail_on_regression: bool
) -> None:
    """Run as a step of GitHub Actions. `drpte init` writes the workflows."""
    from bot.core.errors import InputError
    from bot.github.client.api import ApiError
    from bot.github.jobs.actions_job import ActionsJob, connect

    actions_job = ActionsJob(os.environ)
    try:
        if mode in ("build", "measure"):
            from bot.cli.printing import progress_bars
            from bot.tasks.measure_job import build, measure

            with progress_bars() as progress:
                if mode == "build":
                    build(actions_job, job or 0, python, progress)
                else:
                    measure(actions_job, job, python, progress)
            return
        repository = connect(actions_job, time.sleep)
        from bot.tasks.plan import fetch, plan
        from bot.tasks.publish import link, publish, wait
        from bot.tasks.record import record

        if mode == "publish":
            sys.exit(publish(actions_job, repository, fail_on_regression))
        elif mode == "link":
            link(actions_job, repository)
        elif mode == "wait":
            wait(actions_job, repository, awaited)
        elif mode == "record":
            record(actions_job, repository)
        elif mode == "plan":
            plan(actions_job, repository)
        else:
            fetch(actions_job, repository, job, to_build=mode == "fetch-build")
    except ApiError as error:
        raise InputError(f"{error}. Check the job's `permissions`, or run it again.") from None
