"""Findings from a pair's programs: size, memory, kernels and partitions."""

from collections import Counter
from collections.abc import Iterator, Mapping

from bot.core.compare.shifts import Shift, delegates, rises, same_weights
from bot.core.compare.matching import model_changed
from bot.core.compare.methods import MethodPair, method_pairs, names_of, signature_findings
from bot.core.report import Finding, Kind, Severity, finding
from bot.core.run import Case, Method, Pte
from bot.core.settings import Thresholds

# The most that one more op in a delegate adds, with the layout conversions around it.
BYTES_PER_DELEGATED_OP = 8192
KERNELS_PER_DELEGATED_OP = 4

Calls = tuple[str, Mapping[str, int], Mapping[str, int]]  # a method, and its calls on each side


def metric_findings(base: Case, head: Case, shift: Shift, limits: Thresholds) -> Iterator[Finding]:
    if not (base.pte and head.pte):
        return
    old, new = base.pte, head.pte
    yield from _size(head, old, new, shift, limits)
    yield from _linked(head, old, new)
    methods = [method for method in method_pairs(old, new) if method.old != method.new]
    if methods or (old.methods or {}).keys() != (new.methods or {}).keys():
        yield from signature_findings(head, old, new)
        yield from _partitions(head, methods)
        yield from _memory(head, methods, limits)
    if methods or base.delegate_kernels != head.delegate_kernels:
        yield from _kernels(base, head, methods, _explained_kernels(base, head, old, new, shift))


def changes(before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, int]:
    moved = {name: after.get(name, 0) - before.get(name, 0) for name in {**before, **after}}
    return {name: change for name, change in moved.items() if change}


def kernels_inside(case: Case) -> Mapping[str, int] | None:
    """A delegate that ran and logged nothing was not measured."""
    return None if not case.delegate_kernels and delegates(case) else case.delegate_kernels


def _severity(regressed: bool) -> Severity:
    return "regressed" if regressed else "changed"


def _past(before: int, after: int, least_bytes: float, least_percent: float) -> bool:
    return after - before > least_bytes and 100 * (after - before) > before * least_percent


def _size(head: Case, old: Pte, new: Pte, shift: Shift, limits: Thresholds) -> Iterator[Finding]:
    if old.size == new.size:
        return
    parts = changes(old.parts, new.parts) if old.parts and new.parts else {}
    # Delegating an op adds to a blob and its tables. It does not add weights.
    beside_weights = new.size - old.size - max(0, parts.get("weights", 0))
    explained = max(0, min(beside_weights, BYTES_PER_DELEGATED_OP * sum(shift.gained.values())))
    duplicates = 0
    if old.duplicate_bytes is not None and new.duplicate_bytes is not None:
        duplicates = new.duplicate_bytes - old.duplicate_bytes
    yield finding(
        "size_grew" if new.size > old.size else "size_shrank",
        head,
        _severity(_past(old.size, new.size - explained, limits.size_bytes, limits.size_percent)),
        base_bytes=old.size,
        head_bytes=new.size,
        parts=parts,
        duplicate_bytes=duplicates,
    )


def _memory(head: Case, methods: list[MethodPair], limits: Thresholds) -> Iterator[Finding]:
    grown = [each for each in methods if each.new.planned_memory > each.old.planned_memory]
    shrunk = [each for each in methods if each.new.planned_memory < each.old.planned_memory]
    moved: dict[Kind, list[MethodPair]] = {"memory_grew": grown, "memory_shrank": shrunk}
    for kind, group in moved.items():
        sizes = [(each.old.planned_memory, each.new.planned_memory) for each in group]
        if sizes:
            yield finding(
                kind,
                head,
                _severity(
                    any(_past(*each, limits.memory_bytes, limits.memory_percent) for each in sizes)
                ),
                base_bytes=sum(before for before, _ in sizes),
                head_bytes=sum(after for _, after in sizes),
                methods=names_of(group),
            )


def _linked(head: Case, old: Pte, new: Pte) -> Iterator[Finding]:
    before, after = old.kernel_calls, new.kernel_calls
    if before is None or after is None or before.keys() == after.keys():
        return
    if added := {name: calls for name, calls in after.items() if name not in before}:
        yield finding("kernels_linked", head, ops=added)
    if dropped := {name: calls for name, calls in before.items() if name not in after}:
        yield finding("kernels_unlinked", head, ops=dropped)


def _partitions(head: Case, methods: list[MethodPair]) -> Iterator[Finding]:
    def count(method: Method) -> int:
        return sum(method.delegate_calls.values())

    # A first or last partition is no split or merge.
    moved: dict[Kind, list[MethodPair]] = {
        "partitions_grew": [each for each in methods if 0 < count(each.old) < count(each.new)],
        "partitions_shrank": [each for each in methods if 0 < count(each.new) < count(each.old)],
    }
    for kind, group in moved.items():
        if group:
            yield finding(
                kind,
                head,
                base_value=sum(count(each.old) for each in group),
                head_value=sum(count(each.new) for each in group),
                methods=names_of(group),
            )


def _explained_kernels(base: Case, head: Case, old: Pte, new: Pte, shift: Shift) -> float:
    """How many more kernels the head may run. Another model may run any number."""
    if base.delegated is None or head.delegated is None:
        is_same, entered = same_weights(old, new), sum(shift.gained.values())
    else:
        is_same = not model_changed(base, head)
        entered = rises(base.delegated, head.delegated).total()
    return KERNELS_PER_DELEGATED_OP * entered if is_same else float("inf")


def _launches(method: Method) -> Mapping[str, int]:
    return method.kernel_calls | method.delegate_calls


def _growth(calls: Calls) -> int:
    return sum(calls[2].values()) - sum(calls[1].values())


def _kernels(
    base: Case, head: Case, methods: list[MethodPair], explained: float
) -> Iterator[Finding]:
    before, after = kernels_inside(base), kernels_inside(head)
    counts: dict[str, list[Calls]] = {
        "kernel and delegate calls": [
            (m.name, _launches(m.old), _launches(m.new)) for m in methods
        ],
        "kernels inside delegates": [("", before, after)] if before and after else [],
    }
    directions: dict[Kind, int] = {"kernels_grew": 1, "kernels_shrank": -1}
    for kind, sign in directions.items():
        found = [
            _kernel_finding(kind, head, what, moved, explained)
            for what, every in counts.items()
            if (moved := [calls for calls in every if sign * _growth(calls) > 0])
        ]
        if found:
            yield max(found, key=lambda each: each.severity == "regressed")


def _kernel_finding(
    kind: Kind, head: Case, what: str, moved: list[Calls], explained: float
) -> Finding:
    before = sum((Counter(calls[1]) for calls in moved), Counter[str]())
    after = sum((Counter(calls[2]) for calls in moved), Counter[str]())
    return finding(
        kind,
        head,
        _severity(after.total() - before.total() > explained),
        detail=what,
        base_value=before.total(),
        head_value=after.total(),
        ops=changes(before, after),
        methods=tuple(name for name, _, _ in moved if name),
    )
