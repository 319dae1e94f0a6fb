"""Compares two programs method by method, so that a gain in one cannot cancel a loss in another."""

from typing import NamedTuple

from bot.core.run import Method, Pte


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


def changed_methods(old: Pte, new: Pte) -> list[MethodPair]:
    return [] if old == new else [each for each in method_pairs(old, new) if each.old != each.new]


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
