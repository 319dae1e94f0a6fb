"""A comparison as tab-separated values, whose text stays text in a spreadsheet."""

import math
import re
from functools import lru_cache
from itertools import chain

from bot.core.report import Comparison
from bot.report.rows import CASE_COLUMNS, Cell, StepRow, case_rows, step_rows

# Excel holds 32,767 UTF-16 units in a cell, and starts a new cell with the rest.
CELL_LIMIT = 16_000

DATE_WORD = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
    "|(mon|fri|sun)(day)?|tue(sday)?|wed(nesday)?|thu(rsday)?|sat(urday)?"
)
# Text is safe if it opens with a letter or a bracket, and is no truth value or date.
STAYS_TEXT = re.compile(
    rf"(?!(true|false) *$|(({DATE_WORD})[ ,./-]*){{1,2}}\d)[a-z\[]", re.ASCII | re.IGNORECASE
)
# Import dialogs also split on commas and semicolons, unless the cell is quoted.
NEEDS_QUOTES = re.compile('[",;]')


def render_tsv(comparison: Comparison, *, debug_data: bool = False) -> str:
    header = StepRow._fields if debug_data else CASE_COLUMNS
    rows = step_rows(comparison) if debug_data else case_rows(comparison)
    return "".join("\t".join(map(_cell, row)) + "\n" for row in chain([header], rows))


def _cell(value: Cell) -> str:
    if value is None or value == "":
        return ""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return f"{value:.3f}" if math.isfinite(value) else _text(str(value))
    return _text(value)


@lru_cache(maxsize=1024)  # a case's id and its ops repeat on many rows
def _text(text: str) -> str:
    text = text.replace("\\", "\\\\")
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    if len(text) > CELL_LIMIT:
        text = f"{text[:CELL_LIMIT]} ... ({len(text) - CELL_LIMIT} more characters)"
    if not STAYS_TEXT.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text
