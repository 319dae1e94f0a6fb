"""What an app calls: a program's methods, their inputs and outputs, and its data files."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bot.core.compare.declarations import Alike, Fact, FindingKind, Heading, Match
from bot.core.compare.matching.cases import (
    MethodPair,
    left_a_backend,
    method_pairs,
    model_changed,
    replays_of,
)
from bot.core.pte import Method, Pte, Slot, data_path
from bot.core.report import Finding
from bot.core.words import counted, in_full, listed, named, quote

MOST_SHOWN = 4
LEAST_SHARE_MOVED = 1 / 16  # weights that move to another file can be quantized on the way
# The constant methods that ExecuTorch's runners obey, and those of them that are a limit.
OBEYED = re.compile(
    r"(^|_)(bos|eos|pad|token)_ids?$|^use_kv_cache$|^enable_dynamic_shape$|vocab_size$|sampl\w+_rate$"
)
LIMIT = re.compile(r"max_\w+_len(gth)?$")


def _describe(alike: Alike) -> str:
    """Shows the first few differences. The finding keeps all, since acceptances are keyed by it."""
    differences = alike.findings[0].detail.split("; ")
    more = [f"{len(differences) - MOST_SHOWN:,} more"] if len(differences) > MOST_SHOWN else []
    return "; ".join(differences[:MOST_SHOWN] + more)


_BREAKING = Heading("Breaking Change", "an app that used the base's file must change", "SIGNATURE")
#: What an app calls has changed, which regresses only if the app must change too.
SIGNATURE_CHANGED = FindingKind(
    "signature_changed", "What an app calls changed in {cases}", 100, _BREAKING, describe=_describe
)


class Difference(NamedTuple):
    is_breaking: bool
    words: str
    method: str = ""


def _compare(match: Match) -> Iterator[Finding]:
    base, head = match.base, match.head
    if not (base.pte and head.pte):
        return
    # A test that the PR edits may choose other inputs, since no app calls it.
    is_own_choice = not head.is_file and model_changed(base, head)
    found: list[Difference] = []
    if base.pte != head.pte:
        found += _of_program(base.pte, head.pte)
        found += _of_data_files(base.pte, head.pte, match)
        of_calls = (each for pair in method_pairs(base.pte, head.pte) for each in _of_calls(pair))
        found += (each._replace(is_breaking=False) if is_own_choice else each for each in of_calls)
    if not (is_own_choice or any(each.is_breaking for each in found)):
        found += (
            Difference(True, f"a call of {named(each.method)} now fails {quote(each.refusal, 300)}")
            for each in replays_of(base, head)
            if each.refusal
        )
    if found:
        found.sort(key=lambda each: not each.is_breaking)
        worst = (each.method for each in found if each.is_breaking == found[0].is_breaking)
        yield SIGNATURE_CHANGED.of(
            head,
            excused=not found[0].is_breaking,
            detail="; ".join(each.words for each in found),
            methods=tuple(sorted(set(filter(None, worst)))),
        )


def _of_program(old: Pte, new: Pte) -> Iterator[Difference]:
    if old.methods is not None and new.methods is not None:
        for name in sorted(old.methods.keys() ^ new.methods.keys()):
            is_gone = name in old.methods
            yield Difference(is_gone, f"{named(name)} is {'gone' if is_gone else 'new'}", name)
    if old.minimum_ios and new.minimum_ios and old.minimum_ios != new.minimum_ios:
        words = f"it needs iOS {new.minimum_ios}, and needed iOS {old.minimum_ios}"
        yield Difference(new.minimum_ios > old.minimum_ios, words)
    for method in method_pairs(old, new):
        before, after = sorted(method.old.delegate_calls), sorted(method.new.delegate_calls)
        if before and after and before != after:
            subject = named(method.name) if method.name else "it"
            words = f"{subject} runs on {listed(after)}, and ran on {listed(before)}"
            yield Difference(left_a_backend(method), words, method.name)


def _of_data_files(old: Pte, new: Pte, match: Match) -> Iterator[Difference]:
    if old.data_files is None or new.data_files is None:
        return
    if added := sorted(new.data_files.keys() - old.data_files.keys()):
        files = f"{counted(len(added), 'new data file')}, {in_full(added)}"
        yield Difference(True, f"the app must bundle and load {files}")
    # An opaque delegate asks for its data as it loads, so only a run shows that none is missing.
    is_unproven = new.has_opaque_delegate and match.head.outcome != "passed"
    if dropped := sorted(old.data_files.keys() - new.data_files.keys()):
        gone = [n for n in dropped if data_path(match.head.test, n) not in match.head_files]
        lost_bytes = sum(old.data_files[name] for name in gone)
        moved_bytes = new.size - old.size + sum(old.data_files[name] for name in dropped)
        if is_unproven and gone and moved_bytes < LEAST_SHARE_MOVED * lost_bytes:
            yield Difference(True, f"{in_full(gone)} is gone, and no other file took its data")
        else:
            yield Difference(False, f"it no longer needs {in_full(dropped)}")
    elif is_unproven and old.data_files and old.methods == new.methods:
        before, after = (len({each.digest for each in pte.tensors or ()}) for pte in (old, new))
        if after < before:
            lost = counted(before - after, "tensor")
            yield Difference(True, f"its methods are the same, and its files lost {lost}")


def _of_calls(method: MethodPair) -> Iterator[Difference]:
    old, new = method.old, method.new
    if old.inputs is None or new.inputs is None or old.outputs is None or new.outputs is None:
        return
    was, now = ([slot.value for slot in each] for each in (old.outputs, new.outputs))
    if not (old.computes or new.computes) and was != now and all(was + now):
        is_lower = all(map(str.isdecimal, was + now)) and [*map(int, now)] < [*map(int, was)]
        is_breaking = OBEYED.search(method.name) or (LIMIT.search(method.name) and is_lower)
        words = f"{named(method.name or 'it')} returns {named(', '.join(now))}"
        words += f", and returned {named(', '.join(was))}"
        is_other_type = any(
            a.dtype != b.dtype for a, b in zip(old.outputs, new.outputs, strict=False)
        )
        yield Difference(
            bool(is_breaking or is_other_type or len(now) < len(was)), words, method.name
        )
        return
    changes = [
        *_of_inputs(old.inputs, new.inputs),
        *_of_outputs(old.outputs, new.outputs),
        *_of_state(old, new),
    ]
    prefix = f"in {named(method.name)}, " if method.name else ""
    for is_breaking, words in changes:
        yield Difference(is_breaking, prefix + words, method.name)


def _of_inputs(old: Sequence[Slot], new: Sequence[Slot]) -> Iterator[tuple[bool, str]]:
    are_named = all(slot.name for slot in (*old, *new))
    before, after = ([s.name if are_named else s.words for s in side] for side in (old, new))
    # Swapped inputs of one type are not refused, which is worse: each is taken for the other.
    if len(old) != len(new) or (before != after and sorted(before) == sorted(after)):
        yield True, f"it takes {_all(after)}, and took {_all(before)}"
        return
    for position, (was, now) in enumerate(zip(old, new, strict=True)):
        if not _is_same(was, now):
            name = f"input {named(now.name)}" if now.name else f"input {position}"
            yield not _takes_all_of(was, now), f"{name} is {_versus(was, now)}"


def _all(names: Sequence[str]) -> str:
    return f"({in_full(names)})" if names else "nothing"


def _versus(was: Slot, now: Slot) -> str:
    return f"{named(now.words)}, and was {named(was.words)}"


def _is_same(was: Slot, now: Slot) -> bool:
    """Lower bounds count only if both sides know them."""
    bounds = was.least == now.least or None in (was.least, now.least)
    fields = ("dtype", "shape", "is_dynamic", "dim_order", "value")
    return bounds and all(getattr(was, field) == getattr(now, field) for field in fields)


def _is_same_kind(was: Slot, now: Slot) -> bool:
    ranks = (None if each.shape is None else len(each.shape) for each in (was, now))
    return (was.dtype, was.dim_order, next(ranks)) == (now.dtype, now.dim_order, next(ranks))


def _takes_all_of(was: Slot, now: Slot) -> bool:
    """The runtime checks no lower bound, so only a size that cannot vary must match."""
    if not _is_same_kind(was, now) or was.value != now.value:
        return False
    if not now.is_dynamic:
        return not was.is_dynamic and was.shape == now.shape
    old_most, new_most = was.shape or (), now.shape or ()
    old_least, new_least = was.least or old_most, now.least or [0] * len(new_most)
    return all(
        highest <= most and (least < most or lowest == most)
        for lowest, highest, least, most in zip(
            old_least, old_most, new_least, new_most, strict=False
        )
    )


def _of_state(old: Method, new: Method) -> Iterator[tuple[bool, str]]:
    """Reports a buffer, such as a KV cache, in which just one dimension changed its length."""
    for name in sorted(old.state.keys() & new.state.keys()):
        was, now = old.state[name], new.state[name]
        moved = [b - a for a, b in zip(was, now, strict=False) if a != b]
        if len(was) == len(now) and len(moved) == 1:
            shapes = f"{named(str(list(now)))}, and was {named(str(list(was)))}"
            yield moved[0] < 0, f"its state {named(name)} is {shapes}"


def _of_outputs(old: Sequence[Slot], new: Sequence[Slot]) -> Iterator[tuple[bool, str]]:
    before, after = ([slot.words for slot in side] for side in (old, new))
    if before != after and sorted(before) == sorted(after):
        yield True, f"it returns {_all(after)}, and returned {_all(before)}"
        return
    if len(old) != len(new):
        yield (
            len(new) < len(old),
            f"it returns {counted(len(new), 'output')}, and returned {len(old):,}",
        )
    for position, (was, now) in enumerate(zip(old, new, strict=False)):
        if not _is_same(was, now):
            yield not _is_same_kind(was, now), f"output {position} is {_versus(was, now)}"


SIGNATURE = Fact("signature", "the inputs' names and ranges", _compare, order=35)
