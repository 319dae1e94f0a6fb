"""Compares two programs method by method, so that a gain in one cannot cancel a loss in another."""

from collections.abc import Iterator
from typing import NamedTuple

from bot.core.report import Finding, finding
from bot.core.run import Case, Method, Pte
from bot.core.words import listed, named


class MethodPair(NamedTuple):
    name: str  # empty if the program has no other method
    old: Method
    new: Method


def method_pairs(old: Pte, new: Pte) -> list[MethodPair]:
    """The methods that both have. If either lists none, each program counts as one method."""
    if old.methods is None or new.methods is None:
        before, after = _as_one_method(old), _as_one_method(new)
        return [MethodPair("", before, after)] if before and after else []
    several = len(old.methods | new.methods) > 1
    return [
        MethodPair(name if several else "", method, new.methods[name])
        for name, method in old.methods.items()
        if name in new.methods
    ]


def _as_one_method(pte: Pte) -> Method | None:
    if pte.planned_memory is None or pte.kernel_calls is None or pte.delegate_calls is None:
        return None
    blobs = sum(size for part, size in (pte.parts or {}).items() if part.startswith("delegate:"))
    return Method(pte.planned_memory, pte.kernel_calls, pte.delegate_calls, blobs)


def names_of(methods: list[MethodPair]) -> tuple[str, ...]:
    return tuple(method.name for method in methods if method.name)


def left_a_backend(method: MethodPair) -> bool:
    """Whether its work moved to another backend, as opposed to portable kernels."""
    before, after = method.old.delegate_calls.keys(), method.new.delegate_calls.keys()
    return bool(after and before - after)


def signature_findings(head: Case, old: Pte, new: Pte) -> Iterator[Finding]:
    """What an app that calls the program must change."""
    breaking: dict[str, str] = {}
    harmless: dict[str, str] = {}
    if old.methods is not None and new.methods is not None:
        breaking = {name: f"{named(name)} is gone" for name in old.methods.keys() - new.methods}
        harmless = {name: f"{named(name)} is new" for name in new.methods.keys() - old.methods}
    for method in method_pairs(old, new):
        before, after = sorted(method.old.delegate_calls), sorted(method.new.delegate_calls)
        if before and after and before != after:
            subject = named(method.name) if method.name else "it"
            words = f"{subject} runs on {listed(after)}, and ran on {listed(before)}"
            (breaking if left_a_backend(method) else harmless)[method.name] = words
    if breaking or harmless:
        changes = [*sorted(breaking.values()), *sorted(harmless.values())]
        more = [f"{len(changes) - 4:,} more"] if len(changes) > 4 else []
        yield finding(
            "signature_changed",
            head,
            "regressed" if breaking else "changed",
            detail="; ".join([*changes[:4], *more]),
            methods=tuple(sorted(filter(None, breaking or harmless))),
        )
