"""Prints the generated model that a Run holds. Only data that passes its validation is shown."""

from contextlib import suppress

from bot.core.run import Case
from bot.report.summary.causes import Cause
from bot.suites.generated.model import decoded
from bot.suites.generated.source import in_brief

LONGEST_MODEL = 2000


def model_of(case: Case | None) -> str:
    with suppress(ValueError):
        if case and case.model and len(text := in_brief(decoded(case.model))) <= LONGEST_MODEL:
            return text
    return ""


def model_behind(cause: Cause) -> str:
    """A generated model has no file that a reader could open."""
    return next(filter(None, (model_of(pair.head) for pair in cause.pairs)), "")
