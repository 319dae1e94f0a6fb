"""What `drpte inspect` finds in one exported file."""

from bot.core.run import Pte, Record

INSPECTION_SCHEMA = 1


class Inspection(Record, frozen=True):
    schema: int
    files: dict[str, int]  # the bytes of the file, and of each .ptd file that it uses
    pte: Pte
    warning: str = ""
