"""What a program asks of the app: the kernels to link, partitions and memory."""

from collections.abc import Iterator
from functools import partial

from bot.core.compare import figures
from bot.core.compare.declarations import Alike, Fact, FindingKind, Heading, Match
from bot.core.compare.matching.cases import MethodPair, changed_methods
from bot.core.linking import kernels_to_link
from bot.core.pte import Method, Pte
from bot.core.report import Finding
from bot.core.run import Case
from bot.core.words import in_full, size


def _describe_kernels(alike: Alike) -> str:
    return in_full(figures.total(each.ops for each in alike.findings))


def _describe_memory(alike: Alike) -> str:
    before, after = figures.byte_totals(alike.findings[:1])
    return f"{figures.largest(alike)}{size(before)} → {size(after)}"


_memory = partial(FindingKind, describe=_describe_memory)
_MORE = Heading("Memory Regression", "", "PLANNED MEMORY", label="size-regression")
#: A program plans more memory, which regresses past the memory thresholds.
MEMORY_GREW = _memory("memory_grew", "Planned memory grew in {cases}", 240, _MORE)
#: A program plans less memory.
MEMORY_SHRANK = _memory("memory_shrank", "Planned memory shrank in {cases}", 630)

_splits = partial(FindingKind, describe=lambda alike: f"{figures.count_change(alike)} partitions")
#: The graph splits into more delegate calls.
PARTITIONS_GREW = _splits(
    "partitions_grew", "The graph splits into more partitions in {cases}", 250
)
#: The graph has fewer delegate calls.
PARTITIONS_SHRANK = _splits("partitions_shrank", "The graph has fewer partitions in {cases}", 640)

_links = partial(FindingKind, describe=_describe_kernels)
#: An app must link another portable kernel.
KERNELS_LINKED = _links("kernels_linked", "An app must link more portable kernels for {cases}", 260)
#: An app needs fewer portable kernels.
KERNELS_UNLINKED = _links(
    "kernels_unlinked", "An app needs fewer portable kernels for {cases}", 650
)


def _compare(match: Match) -> Iterator[Finding]:
    old, new = match.base.pte, match.head.pte
    if old and new and old != new:
        yield from _compare_linked(match.head, old, new)
        yield from _compare_partitions(match.head, changed_methods(old, new))
        yield from _compare_memory(match, changed_methods(old, new))


def _names(methods: list[MethodPair]) -> tuple[str, ...]:
    return tuple(method.name for method in methods if method.name)


def _compare_linked(head: Case, old: Pte, new: Pte) -> Iterator[Finding]:
    before, after = old.kernel_calls, new.kernel_calls
    if before is None or after is None:
        return
    if added := {name: after[name] for name in kernels_to_link([new]) if name not in before}:
        yield KERNELS_LINKED.of(head, ops=added)
    if dropped := {name: before[name] for name in kernels_to_link([old]) if name not in after}:
        yield KERNELS_UNLINKED.of(head, ops=dropped)


def _compare_partitions(head: Case, methods: list[MethodPair]) -> Iterator[Finding]:
    def count(method: Method) -> int:
        return sum(method.delegate_calls.values())

    # A method that gains its first partition was not split, and one that loses all was not merged.
    split = [each for each in methods if 0 < count(each.old) < count(each.new)]
    merged = [each for each in methods if 0 < count(each.new) < count(each.old)]
    for kind, group in ((PARTITIONS_GREW, split), (PARTITIONS_SHRANK, merged)):
        before, after = sum(count(m.old) for m in group), sum(count(m.new) for m in group)
        if group:
            yield kind.of(head, base_value=before, head_value=after, methods=_names(group))


def _compare_memory(match: Match, methods: list[MethodPair]) -> Iterator[Finding]:
    limits = match.thresholds.memory_bytes, match.thresholds.memory_percent
    grown = [each for each in methods if each.new.planned_memory > each.old.planned_memory]
    shrunk = [each for each in methods if each.new.planned_memory < each.old.planned_memory]
    for kind, group in ((MEMORY_GREW, grown), (MEMORY_SHRANK, shrunk)):
        if sizes := [(each.old.planned_memory, each.new.planned_memory) for each in group]:
            yield kind.of(
                match.head,
                excused=match.is_cured
                or not any(figures.is_past(*each, *limits) for each in sizes),
                base_bytes=sum(before for before, _ in sizes),
                head_bytes=sum(after for _, after in sizes),
                methods=_names(group),
                follows_lost_delegation=kind is MEMORY_GREW and bool(match.shift.lost),
            )


PROGRAM = Fact("program", "the program's methods", _compare, order=40)
