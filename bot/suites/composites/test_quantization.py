"""Ops that only move values, between ops that a quantizer annotates.

Scales must pass through them. A float flow runs the same graphs, where they test partitioning.
"""

from typing import Any

import torch
from torch.nn import functional as F

from .steps import Chain, Rows, cases, crossed, lower, only, together

# Each keeps four channels and a width of eight.
MOVES: Rows = {
    "cat": lambda x: torch.cat([x, x.tanh() * 0.3], dim=2),
    "cat_same": lambda x: torch.cat([x, x]),
    # XNNPACK splits a cat of more than five tensors.
    "cat_seven": lambda x: torch.cat([x, -x, x, x.abs(), x, x.tanh(), x], dim=2),
    "cat_constant": lambda x, plane: torch.cat([x, plane]),
    "slice": lambda x: x[:, :, 1:4],
    "slices": lambda x: x[:, :, :3] * x[:, :, 3:].sigmoid() + x[:, :, 2:5],
    "chunk": lambda x: torch.sub(*x.chunk(2, dim=2)),
    "reshape": lambda x: x.reshape(1, 4, 12, 8),
    "permute": lambda x: x.permute(2, 1, 0, 3),
    "select": lambda x: x[1].unsqueeze(0),
    "pad": lambda x: F.pad(x, (0, 0, 1, 2)),
    "pool": lambda x: F.max_pool2d(x, (2, 1), (2, 1)),
    "no_ops": lambda x: F.dropout(x.clone(), training=False).expand(2, 4, 6, 8).detach(),
}
# A quantizer sees the graph before torch resolves an alias, so it must know each name of an op.
ALIASES: Rows = {
    "concat": lambda x: torch.concatenate([torch.concat([x, x.tanh()], 2), x], 2),
    "stacks": lambda x: torch.vstack([torch.hstack([x, x]), torch.hstack([x, x.abs()])]),
    "swaps": lambda x: x.swapaxes(0, 2).swapdims(0, 1).moveaxis(0, 1).mT,
    "likes": lambda x: x.ravel().view_as(x).narrow(2, 1, 4).flatten(2).reshape_as(x[:, :, :4]),
    "arithmetic": lambda x: x.negative().absolute().multiply(0.5).subtract(x).divide(2).clip(-1, 2),
}
ADD: Rows = {"add": lambda image, image2: image + image2}
MUL: Rows = {"mul": lambda x: x * x.sigmoid()}
INPUT: Rows = {"input": lambda image: image}
CONV: Rows = {"conv": lambda x, conv: conv(x)}
LINEAR: Rows = {"linear": lambda x, linear: linear(x)}
NARROW: Rows = {"linear": lambda x, narrow: narrow(x)}

BRANCHES: Rows = {
    "two_linears": lambda signal, linear, linear2: linear(signal).sigmoid() * linear2(signal),
    "two_convs": lambda image, conv, pointwise: torch.cat([conv(image), pointwise(image)], 1),
    "conv_and_linear": lambda image, conv, linear: conv(image) + linear(image),
    "conv_and_transposed": lambda image, conv, transposed: transposed(F.relu(conv(image))),
    "unary_then_conv": lambda image, conv: conv(image.sigmoid() * 3) + image,
    "scaled_then_conv": lambda image, channel_gain, conv: conv(image * channel_gain * 0.5),
    "shifted_beside_conv": lambda image, channel_gain, conv: (image + channel_gain, conv(image)),
    "mm_of_inputs": lambda rows, rows2: torch.mm(rows * 0.3, rows2.t()),
    "bmm_of_inputs": lambda signal, signal2: torch.bmm(signal * 0.3, signal2.transpose(1, 2)) + 1,
    "conv1d_chain": lambda signal, conv1d, depthwise: depthwise(conv1d(signal).unsqueeze(2)),
    "unequal_ranges": lambda rows, rows2: torch.cat([rows * 0.05, rows2 + 2]) + 1,
    "constants_cat": lambda rows, table, gain: rows + torch.cat([table[:5], gain[None] * 2]),
    "add_in_place": lambda rows, linear: linear(rows).add_(rows).mul_(0.5).relu_(),
    "only_moves": lambda rows, rows2: torch.cat([rows, rows2 * 1]).view(4, 24).t(),
    "linear_then_views": lambda signal, linear: linear(signal).view(8, 8).unsqueeze(0).tanh(),
    "linear_then_conv": lambda image, linear, conv, narrow: narrow(conv(linear(image))),
    "input_of_three": together(
        lambda signal, linear: linear(signal),
        lambda signal, narrow: narrow(signal).topk(2).values,
        lambda signal, one_output: one_output(signal + 1),
    ),
    "shared_around_portable": lambda rows, linear, linear2, narrow: narrow(
        linear(rows).topk(8).values * 0.5 + linear2(rows)
    ),
    "conv_bounded_above_zero": lambda image, conv, pointwise: pointwise(conv(image).clamp(0.5, 2)),
    "tables": together(
        lambda rows: (rows * 4).sigmoid() * 8,
        lambda rows: rows.relu().tanh() * 4,
        lambda rows: (rows.abs() + 0.5).log(),
    ),
    "pooled_head": lambda image, conv: F.adaptive_avg_pool2d(conv(image), 1).flatten(1) + 1,
}


@cases(
    crossed(ADD, {**MOVES, **ALIASES}, MUL),
    crossed(INPUT, only(MOVES, "cat slice reshape permute pool no_ops"), CONV),
    crossed(INPUT, LINEAR, only(MOVES, "cat slice reshape permute no_ops"), NARROW),
    BRANCHES,
)
def test_scales(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)
