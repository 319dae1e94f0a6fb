"""The parts of an exported file, as ranges of its bytes."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from bot.core.pte import Method, Weight
from bot.formats.pte.flatbuffer import DamageError


class Span(NamedTuple):
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size


@dataclass
class FileLayout:
    size: int
    tables: Span  # the flatbuffer, which can enclose spans
    header_size: int
    start: int = 0  # of a bundled program in its file; all spans count from here
    spans: dict[Span, str] = field(default_factory=dict)  # the part that each belongs to
    methods: dict[str, Method] = field(default_factory=dict)
    keys: dict[str, Span] = field(default_factory=dict)  # the named data that the file holds
    wanted_keys: set[str] = field(default_factory=set)  # names of the data that it refers to
    # What the file says of a weight, by its place or, if it is named data, by its key.
    described: dict[Span | str, Weight] = field(default_factory=dict)
    digests: dict[Span, str] = field(default_factory=dict)  # of the file, and of each weight
    minimum_ios: int | None = None

    def claim(self, span: Span, part: str) -> None:
        if span.size:
            self.spans.setdefault(span, part)

    def claim_rest(self, whole: Span, part: str) -> None:
        """Claims the gaps between the spans that were last claimed inside `whole`."""
        latest = takewhile(lambda span: whole.start <= span.start < whole.end, reversed(self.spans))
        end = whole.start
        for span in [*sorted(latest), Span(whole.end, 0)]:
            self.claim(Span(end, max(0, span.start - end)), part)
            end = span.end

    def weights(self) -> list[Span]:
        return sorted(span for span, part in self.spans.items() if part == "weights")

    def parts(self) -> Counter[str]:
        parts = Counter({"program": self.header_size + self.tables.size})
        end = 0
        for span, part in sorted(self.spans.items()):
            if span.start < end:
                raise DamageError("two of its segments overlap")
            end = span.end
            parts[part] += span.size
            if span.start < self.tables.end:
                parts["program"] -= span.size
        parts["padding"] = self.size - parts.total()
        if min(parts.values()) < 0:
            raise DamageError("its parts exceed its size")
        return parts
