"""What a serialized program holds, and what it asks of the app that calls it."""

import posixpath
from typing import Annotated

from msgspec import Meta

from bot.core.record import Count, Counts, Record

Shape = Annotated[tuple[Count, ...], Meta(max_length=255)]


class Slot(Record, frozen=True):
    """An input or an output of a method."""

    dtype: str  # "float32", or for what is no tensor "int", "float", "bool", "str" or "none"
    shape: Shape | None = None  # of a dynamic tensor, the upper bounds
    is_dynamic: bool = False
    dim_order: Shape = ()  # empty if it is contiguous
    value: str = ""  # of what is no tensor, if the file fixes it
    # Only the export knows these two.
    name: str = ""
    least: Shape | None = None  # the lower bounds

    @property
    def words(self) -> str:
        if self.shape is None:
            return f"{self.dtype} {self.value}".strip()
        order = f" in dim order {list(self.dim_order)}" if self.dim_order else ""
        if self.is_dynamic and not self.least:
            return f"{self.dtype} up to {list(self.shape)}{order}"
        ranges = zip(self.least or self.shape, self.shape, strict=False)
        sizes = (f"{low}..{high}" if low < high else str(high) for low, high in ranges)
        return f"{self.dtype}[{', '.join(sizes)}]{order}"


class Method(Record, frozen=True):
    """One entry point of a program, such as "forward"."""

    planned_memory: Count
    kernel_calls: Counts = {}
    delegate_calls: Counts = {}
    delegate_bytes: Count = 0  # of the blobs that it calls, less their weights
    inputs: tuple[Slot, ...] | None = None
    outputs: tuple[Slot, ...] | None = None
    dynamic_memory: Count = 0  # the planned memory that only dynamic tensors use
    state: dict[str, Shape] = {}  # the buffers that a call changes, which only the export knows

    @property
    def computes(self) -> bool:
        """False for a method that only returns a constant, such as a vocabulary's size."""
        return bool(self.kernel_calls or self.delegate_calls)


class Weight(Record, frozen=True):
    """One stored tensor. Whatever the file and its export do not tell is empty."""

    size: Count
    dtype: str = ""
    shape: Shape | None = None  # as it is stored, which a backend may have permuted
    name: str = ""
    user: str = ""  # the first op that reads it
    digest: str = ""


class Pte(Record, frozen=True):
    """One serialized program, with its .ptd files if it has any."""

    size: Count
    digest: str = ""
    # Adds up to `size`: "program", "delegate:<backend id>", "weights", "constants", "padding".
    parts: Counts | None = None
    duplicate_bytes: Count | None = None
    planned_memory: Count | None = None
    kernel_calls: Counts | None = None  # by portable kernel, which an app must link
    delegate_calls: Counts | None = None  # by backend id; one call per partition
    methods: dict[str, Method] | None = None  # the three facts above add these up
    tensors: tuple[Weight, ...] | None = None  # adds up to the part "weights"
    data_files: Counts | None = None  # the bytes of each .ptd, by its path from the program
    minimum_ios: Count | None = None  # of its Core ML models

    @property
    def has_opaque_delegate(self) -> bool:
        """Only XNNPACK's blobs show which data they need, and what precision they compute in."""
        return any(name != "XnnpackBackend" for name in self.delegate_calls or ())


def data_path(program: str, data_file: str) -> str:
    """Where one of a program's `data_files` is, given the program's own path."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(program), data_file))
