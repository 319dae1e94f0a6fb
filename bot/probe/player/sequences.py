"""Compares what a program answers to a sequence of calls with what the base answered."""

from typing import Any

import torch

from ..protocol import ROUNDING_DB, Fields
from .distance import EXACT_DB, furthest
from .examples import Example


def distance_of(calls: list[Example], answers: list[list[Any]]) -> tuple[float, str] | None:
    """Takes all steps as one, since a single step's signal can be next to nothing."""
    expected, label = [call.expected or [] for call in calls], calls[0].label
    each = [furthest(old, new, label) for old, new in zip(expected, answers, strict=True)]
    apart = [
        (step, found) for step, found in enumerate(each, 1) if found and found[0] < ROUNDING_DB
    ]
    if len(calls) == 1 or not apart:
        return min(filter(None, each), default=None)
    is_late = apart[0][0] > 1 and calls[0].scores is None  # A decoder's top tokens tell more.
    where = f"{label}, from step {apart[0][0]} on" if is_late else label
    # A step with a wrong shape or NaN speaks for itself.
    worst = min(found for _, found in apart)
    return worst if worst[0] == -EXACT_DB else furthest(_joined(expected), _joined(answers), where)


def _joined(answers: list[list[Any]]) -> list[Any]:
    """Each output over all steps, as a column, so that it has no top-1 to speak of."""
    return [
        torch.cat([torch.as_tensor(each).reshape(-1, 1) for each in values])
        if all(isinstance(each, torch.Tensor | int | float) for each in values)
        else None
        for values in zip(*answers, strict=False)
    ]


def top_tokens(calls: list[Example], answers: list[list[Any]]) -> Fields | None:
    """The fields of TopTokens, if both sides score tokens."""
    differing, compared, place = [], 0, calls[0].scores
    for call, outputs in zip(calls, answers, strict=True):
        if place is None or place >= len(outputs):
            return None
        old, new = (call.expected or [])[place], outputs[place]
        if old is None or old.shape != getattr(new, "shape", None):
            return None
        differs = torch.atleast_1d(old.argmax(-1) != new.argmax(-1))
        compared += differs.numel()
        differing += (differs.nonzero()[:, -1] + call.end - differs.shape[-1]).tolist()
    first = max(0, min(differing, default=0))
    on = "" if calls[-1].phase == "decode" else calls[0].label
    return {"on": on, "compared": compared, "differing": len(differing), "first": first}
