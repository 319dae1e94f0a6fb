"""What `drpte inspect` finds in one exported file."""

from bot.core.run import Counts, Pte, Record

INSPECTION_SCHEMA = 1


class MethodFacts(Record, frozen=True):
    name: str
    planned_memory: int
    kernel_calls: Counts
    delegate_calls: Counts


class Inspection(Record, frozen=True):
    schema: int
    files: dict[str, int]  # the bytes of the file, and of each .ptd file that it uses
    pte: Pte
    methods: tuple[MethodFacts, ...]
    warning: str = ""
