"""A program's partitions in the order that they run, with the kernels between them."""

from collections import Counter, defaultdict
from typing import NamedTuple

from bot.core.run import Case, Step


class Stretch(NamedTuple):
    """One delegate call, or all the kernel calls between two of them."""

    backend: str | None  # None for kernel calls
    ops: dict[str, int]


def stretches(case: Case) -> list[Stretch]:
    """Reads the case's trace, which covers one method. A case with no trace has no stretches."""
    calls = sum(step.kind == "delegate" for step in case.trace)
    # `partitions` is exact, but it spans all methods and does not say where each one's begin.
    partitions = list(reversed(case.partitions)) if len(case.partitions) == calls else []
    by_stem = defaultdict(list)
    for op in case.undelegated or ():
        by_stem[_stem(op)].append(op)
    found: list[Stretch] = []
    for step in case.trace:
        if step.kind == "delegate":
            ops = partitions.pop() if partitions else dict(Counter(_source_ops(case, step)))
            found.append(Stretch(step.backend, ops))
        elif step.kind == "kernel":
            if not found or found[-1].backend is not None:
                found.append(Stretch(None, {}))
            op = _op_of_kernel(case, step, by_stem[_stem(step.name)])
            found[-1].ops[op] = found[-1].ops.get(op, 0) + 1
    return found


def _stem(name: str) -> str:
    """What the op `aten::add.Tensor` shares with its kernel, `aten::add.out`."""
    return name.partition(".")[0]


def _source_ops(case: Case, step: Step) -> list[str]:
    return [case.source_ops[handle] for handle in step.handles if handle in case.source_ops]


def _op_of_kernel(case: Case, step: Step, namesakes: list[str]) -> str:
    """Names come before handles, since the pieces of a decomposed op can share one handle."""
    if len(namesakes) == 1:
        return namesakes[0]
    possible = namesakes or case.undelegated or ()
    return next((op for op in _source_ops(case, step) if op in possible), step.name)
