"""The steps of `drpte run` and `drpte measure`, from the revisions to the files."""

import dataclasses
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from bot.tasks.out_folder import log_folder, out_folder
from bot.cli.printing import progress_bars, write_outputs
from bot.core.compare.comparison import compare
from bot.core.report import Comparison
from bot.core.run import Run
from bot.formats.files import require_writable
from bot.formats.own_files import LOGS, RUN_START, require_replaceable
from bot.formats.run_file import write_run
from bot.measure.system.host import Options
from bot.measure.source.revisions import choose_one, choose_pair
from bot.measure.session import measure_one, measure_pair

log = logging.getLogger(__name__)


def review(
    base: str | None,
    head: str | None,
    options: Options,
    out: Path | None,
    *,
    exact: bool = False,
    flags: tuple[str, ...] = (),
) -> tuple[Comparison, Path]:
    """Returns the comparison, and the folder that holds its files."""
    before, after = choose_pair(base, head, options, exact=exact)
    with out_folder(out, options.cache) as folder:
        with _watched(options, folder / LOGS) as watched:
            base_run, head_run = measure_pair(before.name, after.name, watched)
        base_run = replace(before.describe(base_run), flags=flags)
        head_run = replace(after.describe(head_run), flags=flags)
        comparison = compare(base_run, head_run, options.settings)
        log.debug("the verdict is %s", comparison.report.verdict)
        write_outputs(comparison, folder)
    return comparison, folder


def measure_to_file(
    name: str | None, options: Options, output: Path, flags: tuple[str, ...]
) -> tuple[Run, Path | None]:
    """Returns the Run, and the folder of its logs if it left any."""
    revision = None if name is None else choose_one(name, options)
    require_replaceable(output, RUN_START)
    require_writable(output.parent)
    with log_folder(options.cache) as logs, _watched(options, logs) as watched:
        run = measure_one(revision.name if revision else None, watched)
    run = replace(revision.describe(run) if revision else run, flags=flags)
    write_run(run, output)
    return run, logs if logs and logs.exists() else None


@contextmanager
def _watched(options: Options, logs: Path | None) -> Iterator[Options]:
    log.debug("measuring %s in %s", options.selection, options.repo)
    with progress_bars(animated=not options.pdb) as progress:
        yield dataclasses.replace(options, progress=progress, logs=logs and logs.absolute())
