"""Pairs what the two sides have in common: cases, renamed files, and the methods of a program."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import product
from operator import attrgetter
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.ids import TestId
from bot.core.pte import Method, Pte
from bot.core.run import Case, Replay

LEAST_LIKENESS = 0.6
# Every library has this prefix, and a commit in a name differs with every build.
NOT_TELLING = re.compile(r"^lib|(?<=[-_.+])g?[0-9a-f]{7,}(?![^-_.+])")
MOST_RENAME_CANDIDATES = 10_000  # pairs of names; past this, only equal files are paired


def by_test(cases: Iterable[Case]) -> dict[str, list[Case]]:
    tests: dict[str, list[Case]] = defaultdict(list)
    for case in sorted(cases, key=lambda case: case.index):
        tests[case.test].append(case)
    return dict(tests)


def model_changed(base: Case, head: Case) -> bool:
    return bool(base.fingerprint and head.fingerprint) and base.fingerprint != head.fingerprint


def follow_moves(base: dict[str, list[Case]], head: dict[str, list[Case]]) -> dict[str, list[Case]]:
    """The base's tests, with each that moved to another file or class under its new id."""
    for name_of in (attrgetter("name"), attrgetter("short")):
        sides: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for test in base.keys() ^ head.keys():
            if (parts := TestId.parse(test)).name:
                sides[name_of(parts)][test in head].append(test)
        moved = {
            old[0]: new[0]
            for old, new in sides.values()
            if len(old) == len(new) == 1 and not model_changed(base[old[0]][0], head[new[0]][0])
        }
        base = {moved.get(test, test): cases for test, cases in base.items()}
    return base


def renamed_files(gone: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """The new name of each file that has one: by its digest, then by a like name."""
    by_digest = defaultdict(list)
    for name in sorted(new, reverse=True):
        by_digest[new[name]].append(name)
    if len(gone) * len(new) <= MOST_RENAME_CANDIDATES:
        pairs = list(product(gone, new))
    else:
        pairs = [(old, by_digest[gone[old]].pop()) for old in sorted(gone) if by_digest[gone[old]]]
    scored = [(bool(gone[a]) and gone[a] == new[b], _likeness(a, b), a, b) for a, b in pairs]
    renames: dict[str, str] = {}
    for is_equal, (likeness, _), old, name in sorted(scored, reverse=True):
        is_alike = is_equal or likeness >= LEAST_LIKENESS
        if is_alike and old not in renames and name not in renames.values():
            renames[old] = name
    return renames


def _likeness(one: str, other: str) -> tuple[float, float]:
    """How alike two files' own names are, and then their whole paths."""
    first, second = PurePosixPath(one[-200:]), PurePosixPath(other[-200:])
    if first.suffix != second.suffix:
        return 0, 0
    short, long = sorted(stems := [NOT_TELLING.sub("", p.stem) for p in (first, second)], key=len)
    by_letters = SequenceMatcher(None, stems[0], stems[1]).ratio()
    extended = LEAST_LIKENESS if long.startswith((f"{short}_", f"{short}-", f"{short}.")) else 0
    return max(by_letters, extended), SequenceMatcher(None, str(first), str(second)).ratio()


def match(base: Sequence[Case], head: Sequence[Case]) -> dict[int, Case]:
    """The base's case for each head case that has one, by the head's index."""
    if [case.fingerprint for case in base] == [case.fingerprint for case in head]:
        return {new.index: old for old, new in zip(base, head, strict=True)}
    partners = _same_model(base, head)
    taken = {case.index for case in partners.values()}
    free = {case.index: case for case in base if case.index not in taken}
    shift = 0  # how far the lowerings that the PR inserted or removed have moved this one
    for case in head:
        if case.index in partners:
            shift = partners[case.index].index - case.index
        elif case.index + shift in free:
            partners[case.index] = free.pop(case.index + shift)
    for case in head:
        if case.index not in partners and case.index in free:
            partners[case.index] = free.pop(case.index)
    return partners


def _same_model(base: Sequence[Case], head: Sequence[Case]) -> dict[int, Case]:
    partners: dict[int, Case] = {}
    base_models = _by_model(base)
    for model, heads in _by_model(head).items():
        bases = base_models.get(model, {})
        # A test can lower one graph many times. If their number changed, order says little.
        if len(bases) != len(heads):
            for index in bases.keys() & heads.keys():
                partners[index] = bases.pop(index)
                del heads[index]
        partners.update(zip(heads, bases.values(), strict=False))
    return partners


def _by_model(cases: Sequence[Case]) -> dict[str, dict[int, Case]]:
    models: dict[str, dict[int, Case]] = defaultdict(dict)
    for case in cases:
        if case.fingerprint or case.stage == "test":
            models[case.fingerprint][case.index] = case
    return models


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
    shared = [name for name in old.methods if name in new.methods]
    return [MethodPair(n if several else "", old.methods[n], new.methods[n]) for n in shared]


def changed_methods(old: Pte, new: Pte) -> list[MethodPair]:
    return [] if old == new else [each for each in method_pairs(old, new) if each.old != each.new]


def _as_one_method(pte: Pte) -> Method | None:
    if pte.planned_memory is None or pte.kernel_calls is None or pte.delegate_calls is None:
        return None
    blobs = sum(size for part, size in (pte.parts or {}).items() if part.startswith("delegate:"))
    return Method(pte.planned_memory, pte.kernel_calls, pte.delegate_calls, blobs)


def left_a_backend(method: MethodPair) -> bool:
    """Whether its work moved to another backend, as opposed to portable kernels."""
    before, after = method.old.delegate_calls.keys(), method.new.delegate_calls.keys()
    return bool(after and before - after)


def replays_of(base: Case, head: Case) -> list[Replay]:
    """The head's replays that were made against this very PTE of the base."""
    return [each for each in head.replays if base.pte and each.base_digest == base.pte.digest]


def replays_either_way(base: Case, head: Case) -> list[Replay]:
    """Two stored Runs can be given the other way round."""
    return replays_of(base, head) or [
        replace(
            each,
            base_ms=each.head_ms,
            head_ms=each.base_ms,
            peaks=each.peaks and replace(each.peaks, base=each.peaks.head, head=each.peaks.base),
            dropped_weights=0,
            same_weights=False if each.dropped_weights else each.same_weights,
        )
        for each in replays_of(head, base)
    ]
