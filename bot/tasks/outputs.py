"""What a run leaves behind: a folder of its own for its reports and logs, and its exit status."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import get_args

import msgspec

from bot.core.errors import InputError
from bot.core.ids import SCRIPTS
from bot.core.report import Comparison, Verdict
from bot.formats.files import name_of, require_writable, write_whole
from bot.formats.own_files import LOG_LIST, LOGS, OUTPUT_STARTS, is_script, require_replaceable
from bot.formats.run_file import encode_run
from bot.report.html.page import render_html
from bot.report.text.comment import render_comment
from bot.system.eviction import evict, locking

KEPT_FOLDERS = 20

EXIT_STATUS = dict.fromkeys(get_args(Verdict), 0) | {"regressed": 1, "inconclusive": 3}

log = logging.getLogger(__name__)


def report_json(comparison: Comparison) -> str:
    return msgspec.json.format(msgspec.json.encode(comparison.report)).decode() + "\n"


def write_outputs(comparison: Comparison, folder: Path) -> None:
    log.debug("writing the reports to %s", folder)
    write_whole(folder / "base.json", encode_run(comparison.base))
    write_whole(folder / "head.json", encode_run(comparison.head))
    write_whole(folder / "report.html", render_html(comparison))
    write_whole(folder / "comment.md", render_comment(comparison))
    write_whole(folder / "report.json", report_json(comparison))


@contextmanager
def out_folder(chosen: Path | None, cache: Path) -> Iterator[Path]:
    """Removes an earlier run's files first, so that none can pass for this run's."""
    folder = chosen or _new_folder(cache / "reports")
    require_writable(folder)
    with locking(folder) as is_free:
        if not is_free:
            advice = "Wait for it, or choose another --out."
            raise InputError(f"Another drpte is writing to {folder}. {advice}")
        for name, start in OUTPUT_STARTS.items():
            require_replaceable(folder / name, start)
        with _own_logs(folder / LOGS):
            for name in OUTPUT_STARTS:
                (folder / name).unlink(missing_ok=True)
            for file in list(filter(is_script, folder.glob(f"{SCRIPTS}/*"))):
                file.unlink()
            log.debug("writing under %s", folder)
            yield folder


@contextmanager
def log_folder(cache: Path) -> Iterator[Path | None]:
    """For a command with no output folder. It can do without logs if the cache is read-only."""
    with ExitStack() as stack:
        logs = None
        with suppress(InputError):
            logs = stack.enter_context(out_folder(_new_folder(cache / LOGS), cache)) / LOGS
        yield logs


def _new_folder(parent: Path) -> Path:
    now = datetime.now(timezone.utc).strftime("%Y%m%d-%H%M%S.%f-")
    try:
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=now, dir=parent))
    except OSError as error:
        advice = "Pass --out, or set XDG_CACHE_HOME."
        raise InputError(f"Cannot write in {parent}: {error.strerror}. {advice}") from None
    evict(set(parent.iterdir()) - {folder}, KEPT_FOLDERS - 1)
    return folder


@contextmanager
def _own_logs(logs: Path) -> Iterator[None]:
    """Lists the logs of each run, so that the next removes those and nothing else."""
    listing = logs / LOG_LIST
    if listing.is_file():
        listed = listing.read_text("utf-8").splitlines()
        for name, file in _files_in(logs).items():
            if name in listed:
                file.unlink()
    elif logs.exists() and (not logs.is_dir() or any(logs.iterdir())):
        advice = "Move it, or choose another --out."
        raise InputError(f"{logs} exists, and drpte did not write it. {advice}")
    write_whole(listing, "")
    earlier = _files_in(logs)
    try:
        yield
    finally:
        with suppress(InputError, OSError):
            if list(logs.iterdir()) == [listing]:
                shutil.rmtree(logs)
            else:
                write_whole(listing, "\n".join(sorted(_files_in(logs).keys() - earlier)))


def _files_in(folder: Path) -> dict[str, Path]:
    return {name_of(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
