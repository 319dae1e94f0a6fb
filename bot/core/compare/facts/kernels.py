"""How many kernels run, in portable code and inside delegates."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

from bot.backends import all_backends
from bot.core.compare.declarations import Alike, Fact, FindingKind, Heading, Match
from bot.core.compare.figures import changes, count_change, total
from bot.core.compare.matching.cases import changed_methods, model_changed
from bot.core.compare.matching.shifts import delegates, kernels_inside, rises, same_weights
from bot.core.pte import Method, Pte
from bot.core.report import Finding
from bot.core.run import Case
from bot.core.words import quote

# The most that one more op in a delegate adds, with the layout conversions around it.
KERNELS_PER_DELEGATED_OP = 4

Calls = tuple[str, Mapping[str, int], Mapping[str, int]]  # a method, and its calls on each side


def _describe(alike: Alike) -> str:
    ops = total([alike.findings[0].ops])
    moved = [f"{quote(name, 80)} {count:+,}" for name, count in ops.items() if count]
    counts = f"{count_change(alike)} {alike.findings[0].detail}"
    return f"{counts}: {', '.join(moved)}" if moved else counts


_kind = partial(FindingKind, describe=_describe)
_NOUN = "Model Runs More Kernels|Models Run More Kernels"
_MORE = Heading(_NOUN, "for the same model, as when a fusion is lost", "MORE KERNELS")
#: More kernels run, as when a fusion is lost, which regresses if the model is the same.
KERNELS_GREW = _kind("kernels_grew", "More kernels run in {cases}", 230, _MORE)
#: Fewer kernels run.
KERNELS_SHRANK = _kind("kernels_shrank", "Fewer kernels run in {cases}", 620)


def _compare(match: Match) -> Iterator[Finding]:
    old, new = match.base.pte, match.head.pte
    if not (old and new):
        return
    before, after = kernels_inside(match.base), kernels_inside(match.head)
    launches = [(m.name, _launches(m.old), _launches(m.new)) for m in changed_methods(old, new)]
    counts: dict[str, list[Calls]] = {
        "kernel and delegate calls": launches,
        "kernels inside delegates": [("", before, after)] if before and after else [],
    }
    for kind, sign in ((KERNELS_GREW, 1), (KERNELS_SHRANK, -1)):
        found = [
            _finding(kind, match, what, moved, _explained(match, old, new))
            for what, every in counts.items()
            if (moved := [calls for calls in every if sign * _growth(calls) > 0])
        ]
        if found:
            yield max(found, key=lambda each: each.severity == "regressed")


def _launches(method: Method) -> Mapping[str, int]:
    return method.kernel_calls | method.delegate_calls


def _growth(calls: Calls) -> int:
    return sum(calls[2].values()) - sum(calls[1].values())


def _explained(match: Match, old: Pte, new: Pte) -> float:
    """How many more kernels the head may run. There is no limit if the PR changed the model."""
    base, head = match.base, match.head
    if base.delegated is None or head.delegated is None:
        # In a file, new kernels that split no partition can be steps that the PR appended.
        is_split = rises(old.delegate_calls or {}, new.delegate_calls or {})
        is_same = bool(is_split) and same_weights(old, new)
        entered = sum(match.shift.gained.values())
    else:
        is_same = not model_changed(base, head)
        entered = rises(base.delegated, head.delegated).total()
    return KERNELS_PER_DELEGATED_OP * entered if is_same else math.inf


def _finding(
    kind: FindingKind, match: Match, what: str, moved: list[Calls], explained: float
) -> Finding:
    before, after = total(calls[1] for calls in moved), total(calls[2] for calls in moved)
    return kind.of(
        match.head,
        excused=match.is_cured or sum(map(_growth, moved)) <= explained,
        detail=what,
        base_value=sum(before.values()),
        head_value=sum(after.values()),
        ops=changes(before, after),
        methods=tuple(name for name, _, _ in moved if name),
        follows_lost_delegation=kind is KERNELS_GREW and bool(match.shift.lost),
    )


def _is_expected(case: Case, other: Case) -> bool:
    """A delegate should log its kernels, unless the PR's new model leaves it none to run."""
    used = case.pte.delegate_calls if case.pte else None
    if used and not other.delegate_kernels and not any(b.traced in used for b in all_backends()):
        return False  # most delegates never say what they ran
    return delegates(case) and (case.delegate_kernels is None or not model_changed(case, other))


KERNELS = Fact(
    "kernels",
    "kernels inside delegates",
    _compare,
    50,
    KERNELS_GREW.name,
    suppliers=("devtools/etdump/", "devtools/inspector/", "backends/xnnpack/runtime/profiling/"),
    needs_a_run=True,
    is_recorded=lambda case: bool(case.delegate_kernels),
    is_expected=_is_expected,
    gap="kernels_missing",
)
_HANDLE_CODE = "exir/passes/debug_handle_generator_pass.py", "exir/emit/_emitter.py"
HANDLES = Fact("handles", "debug handles", order=60, suppliers=_HANDLE_CODE)
