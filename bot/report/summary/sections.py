"""The pieces that a summary is made of."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

MOST_ROWS = 25
FEW_ROWS = 3  # A fold costs a line and a tap, so it never splits this few rows.
LONGEST_LIST, SHOWN_OF_A_LIST = 8, 4
# A name can come with a change in its count, or with its size.
NAME = re.compile(r"`[^`]+`(?: [+-]\d+(?:,\d{3})*| \((?:absent → )?[\d,.]+ \w*B[^()`]{,24}\))?")
NAMES = re.compile(
    rf"{NAME.pattern}(?:, {NAME.pattern})*(?: and (?P<more>\d{{1,3}}(?:,\d{{3}}){{,3}}) more)?"
)


def with_short_lists(sentence: str) -> str:
    """Cuts each long list of names. The full report shows the sentence as it is."""

    def cut(found: re.Match[str]) -> str:
        names = NAME.findall(found[0])
        if len(names) <= LONGEST_LIST:
            return found[0]
        rest = len(names) - SHOWN_OF_A_LIST + int((found["more"] or "0").replace(",", ""))
        return f"{', '.join(names[:SHOWN_OF_A_LIST])} and {rest:,} more"

    return NAMES.sub(cut, sentence)


@dataclass(frozen=True)
class Row:
    cells: tuple[str, ...]
    count: int = 1  # of findings; in the table of lost delegation, of ops
    command: str = ""
    command_label: str = ""
    model: str = ""  # a generated one, as Python


@dataclass(frozen=True)
class Section:
    title: str
    subtitle: str
    rows: Sequence[Row]
    count: int = 0  # of findings, if the rows do not hold them all
    columns: tuple[str, ...] = ()  # empty if the rows are a list, not a table
    folded: bool = False
    caveats: tuple[str, ...] = ()
    is_whole: bool = False  # whether all its rows stay in view

    def left_out(self, shown: int) -> int:
        return self.count - sum(row.count for row in self.rows[:shown])

    def rows_in_view(self, room: int) -> int:
        """How many come before the fold, which never hides a single row."""
        fits = self.is_whole or len(self.rows) <= max(room + 1, FEW_ROWS)
        return len(self.rows) if fits else room

    def in_brief(self) -> "Section":
        """Keeps the first rows, with their lists cut short, and counts all the findings."""
        rows = [
            replace(row, cells=tuple(map(with_short_lists, row.cells)))
            for row in self.rows[:MOST_ROWS]
        ]
        return replace(self, rows=rows, count=self.count or sum(row.count for row in self.rows))
