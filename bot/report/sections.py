"""The pieces that a summary is made of."""

from dataclasses import dataclass

MOST_ROWS = 25


@dataclass(frozen=True)
class Row:
    cells: tuple[str, ...]
    count: int  # of findings; in the table of lost delegation, of ops
    command: str = ""
    command_label: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    subtitle: str
    rows: tuple[Row, ...]
    count: int  # of findings, in these rows or not
    columns: tuple[str, ...] = ()  # empty if the rows are a list, not a table
    folded: bool = False
    caveats: tuple[str, ...] = ()

    def left_out(self, shown: int) -> int:
        return self.count - sum(row.count for row in self.rows[:shown])
