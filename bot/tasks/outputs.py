"""The files that hold a comparison, and the exit status of its verdict."""

import logging
from pathlib import Path

import msgspec

from bot.core.report import Comparison, Verdict
from bot.formats.files import write_whole
from bot.formats.run_file import encode_run
from bot.report.comment import render_comment
from bot.report.html import render_html

EXIT_STATUS: dict[Verdict, int] = {"clean": 0, "changed": 0, "regressed": 1, "inconclusive": 3}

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
