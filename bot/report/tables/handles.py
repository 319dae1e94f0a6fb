"""Attributes the steps of a trace to source ops, through their debug handles."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal, NamedTuple

from bot.core.run import Case, Step

# A step's handles describe its own work or its whole partition, unless it has none.
HandleScope = Literal["own", "partition", "none"]


class HandleGroup(NamedTuple):
    """Steps whose handles overlap, directly or through a chain."""

    handles: tuple[int, ...]
    steps: tuple[int, ...]  # positions in the trace, ascending


class Attribution(NamedTuple):
    """A step and its source ops. The last step of a group takes the handles of all of it."""

    position: int
    step: Step
    scope: HandleScope
    handles: tuple[int, ...]
    source_ops: tuple[str | None, ...]  # one per handle; None where the export named no op
    merged_into: int | None  # the position of the later step that stands for this one


def merge_handles(handles_at: Mapping[int, tuple[int, ...]]) -> list[HandleGroup]:
    """Groups positions by overlapping handles, in linear time apart from the final sort."""
    positions_of: dict[int, list[int]] = defaultdict(list)
    for position, handles in handles_at.items():
        for handle in handles:
            positions_of[handle].append(position)

    groups = []
    while positions_of:
        first, pending = positions_of.popitem()
        union, members = [first], set()
        while pending:
            position = pending.pop()
            if position in members:
                continue
            members.add(position)
            for handle in handles_at[position]:
                if handle in positions_of:
                    union.append(handle)
                    pending += positions_of.pop(handle)
        groups.append(HandleGroup(tuple(sorted(union)), tuple(sorted(members))))
    return sorted(groups, key=lambda group: group.steps[-1])


def attribute(case: Case) -> list[Attribution]:
    """One Attribution per step, in execution order."""
    # A delegate call overlaps every event inside it. Merged with them, it would credit the whole
    # partition to the last event, so instructions and events are merged apart.
    events = {at: step.handles for at, step in enumerate(case.trace) if step.kind == "event"}
    others = {at: step.handles for at, step in enumerate(case.trace) if step.kind != "event"}
    group_at = {at: g for g in merge_handles(others) + merge_handles(events) for at in g.steps}
    attributions = []
    for at, step in enumerate(case.trace):
        union, steps = group_at.get(at, ((), (at,)))
        later = None if steps[-1] == at else steps[-1]
        handles = union if later is None else tuple(sorted(set(step.handles)))
        scope: HandleScope = "partition" if step.kind == "delegate" else "own"
        ops = tuple(map(case.source_ops.get, handles))
        attributions.append(Attribution(at, step, scope if union else "none", handles, ops, later))
    return attributions
