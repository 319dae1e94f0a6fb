"""Attributes the steps of a trace to source ops, through their debug handles."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from bot.core.run import Case, Step

# What a step's handles describe: its own work, its whole partition, or nothing (it has none).
HandleScope = Literal["own", "partition", "none"]


@dataclass(frozen=True, slots=True)
class HandleGroup:
    """Steps whose handles overlap, directly or through a chain."""

    handles: tuple[int, ...]
    steps: tuple[int, ...]  # positions in the trace, ascending

    @property
    def last(self) -> int:
        return self.steps[-1]


@dataclass(frozen=True, slots=True)
class Attribution:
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
    return sorted(groups, key=lambda group: group.last)


def attribute(case: Case) -> list[Attribution]:
    """One Attribution per step, in execution order."""
    group_at = {position: group for group in _groups(case.trace) for position in group.steps}
    attributions = []
    for position, step in enumerate(case.trace):
        group = group_at.get(position)
        if group is None:
            attributions.append(Attribution(position, step, "none", (), (), None))
            continue
        is_last = group.last == position
        handles = group.handles if is_last else tuple(sorted(set(step.handles)))
        scope: HandleScope = "partition" if step.kind == "delegate" else "own"
        ops = tuple(map(case.source_ops.get, handles))
        merged_into = None if is_last else group.last
        attributions.append(Attribution(position, step, scope, handles, ops, merged_into))
    return attributions


def _groups(trace: tuple[Step, ...]) -> list[HandleGroup]:
    # A delegate call overlaps every event inside it. Merged with them, it would credit the whole
    # partition to the last event, so instructions and events are merged apart.
    events = {at: step.handles for at, step in enumerate(trace) if step.kind == "event"}
    instructions = {at: step.handles for at, step in enumerate(trace) if step.kind != "event"}
    return merge_handles(instructions) + merge_handles(events)
