"""Families of ops at the ranks that get the least care, since most backends think in rank 4."""

from typing import Any

import torch
from torch.nn import functional as F

from .steps import Chain, Rows, cases, crossed, lower, together

# Each is a sum, so that a quantizer annotates it, and has a width of eight.
RANKS: Rows = {
    "rank_1": lambda vector, vector2: vector + vector2,
    "rank_5": lambda volume, volume2: volume + volume2,
    "single_sides": lambda thin, thin2: thin + thin2,
}
FAMILIES: Rows = {
    "reductions": together(
        lambda x: x.sum(0),
        lambda x: x.mean(-1),
        lambda x: x.mean(list(range(0, x.dim(), 2)), keepdim=True),
        lambda x: x.amin(x.dim() // 2),
    ),
    "views": together(
        lambda x: x.unsqueeze(-1).movedim(0, -1),
        lambda x: x.unflatten(-1, (2, 4)).transpose(-1, -2).flatten(),
        lambda x: x.repeat(2, *[1] * x.dim()),
        lambda x: x[..., :1].expand_as(x),
    ),
    "cuts": together(
        lambda x: x[..., -5:-1],
        lambda x: x[..., 1::3],
        lambda x: x.select(0, -1),
        lambda x: torch.cat(x.split([3, 5], -1)[::-1], -1),
    ),
    "pads": together(
        lambda x: F.pad(x, (2, 1), value=-1.5),
        lambda x: F.pad(x, (0, 0) * (x.dim() - 1) + (1, 0)),
        lambda x: torch.stack([x, x.abs()], 1),
    ),
    "products": together(
        lambda x, narrow: narrow(x),
        lambda x, weight: x @ weight,
    ),
    "broadcasts": together(
        lambda x, gain: gain - x,
        lambda x, factor: torch.maximum(x, factor),
        lambda x, gain: torch.where(gain > 0, x, 0.5),
        lambda x: x.softmax(0) * 4,
    ),
}
RANK_0: Rows = {
    "rank_0-views": together(
        lambda number: number.view(1, 1) + 1,
        lambda number: number.expand(2, 3) * 2,
        lambda number, number2: torch.stack([number, number2]),
    ),
    "rank_0-reductions": together(
        lambda number: number.sum() + 1,
        lambda number: number.mean() * 2,
        lambda rows: rows - rows.max(),
        lambda rows: rows[1, 2].tanh() + rows.mean(),
    ),
}


@cases(crossed(RANKS, FAMILIES), RANK_0)
def test_rank(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)
