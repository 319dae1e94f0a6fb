"""Helpers for the tests of upstream's reports.

samples/traps.json is real: upstream's conftest wrote it under `-c /dev/null -n 1`, for a file
with one test per trap. Its captured output was removed and its paths shortened. The CSV samples
are made up, in the two forms.
"""

import json
from pathlib import Path

from bot.core.compare.comparison import compare
from bot.core.settings import Settings
from bot.formats.upstream.align import align
from bot.formats.upstream.reports import run_from_reports

SAMPLES = Path(__file__).with_name("samples")


def sample(name):
    return (SAMPLES / name).read_text()


def as_run(content):
    if isinstance(content, dict):
        content = json.dumps(content)
    return run_from_reports(
        {"report": content.encode() if isinstance(content, str) else content}, "x"
    )


def report_of(base, head):
    runs = (side if hasattr(side, "cases") else as_run(side) for side in (base, head))
    return compare(*align(*runs), Settings()).report


def found(report):
    return {(each.kind, each.case.rpartition("::")[2]) for each in report.findings}
