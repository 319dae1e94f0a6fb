"""What a native library or executable holds."""

import re

from bot.core.record import Count, Counts, Record

STRINGS = re.compile(r"\.rodata|__cstring")  # the sections that hold strings
ZEROED = re.compile(r"(\.t?bss|__bss|__common|__thread_bss)$")  # zeros, which take no disk space


class Binary(Record, frozen=True):
    size: Count  # of the sections that ship, less the folders in build paths
    digest: str
    sections: Counts  # adds up to `size`
    symbols: Counts | None = None  # adds up to `size` too; None if the file is stripped
    file_size: Count = 0
    in_wheel: bool = False  # whether it is one of executorch's own libraries

    @property
    def stored(self) -> int:
        return sum(size for name, size in self.sections.items() if not ZEROED.search(name))


class Unread(Record, frozen=True):
    """A file that was to be compared, and of which only the size is known."""

    size: Count
    fault: str = ""  # why it could not be read; empty if it is neither code nor a model
    digest: str = ""  # empty if it could not be opened
