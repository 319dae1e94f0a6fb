"""The base of all stored data."""

from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=2**53)]
Counts = dict[str, Count]


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """Plain data that is saved as JSON."""
