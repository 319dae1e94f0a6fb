"""Digests the code that decides what a stored Run holds. Judging and wording are no part of it."""

from collections.abc import Mapping

from bot.core.digests import digest_of
from bot.measure.env.install import PACKAGE

MEASURING_CODE = (
    *("backends/**/*.py", "probe/**/*.py", "suites/**/*.py", "formats/pte/*.py"),
    *("measure/side/*.py", "measure/env/overlay.py", "measure/reruns.py"),
    *("formats/tokenizers.py", "system/tracing.py"),
    *("core/pte.py", "core/run.py", "core/usage.py"),
    # A Run inherits results by these rules, so mending them must discard it.
    *("measure/reuse/rules.py", "diff/python.py", "diff/branches.py"),
)


def digest_of_measuring(definitions: Mapping[str, str], shortcuts: bool) -> str:
    files = sorted(file for pattern in MEASURING_CODE for file in PACKAGE.glob(pattern))
    return digest_of(definitions, shortcuts, [file.read_bytes() for file in files])
