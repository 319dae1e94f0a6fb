"""Sizes that are known only at run time, and graphs that branch on their data."""

from typing import Any

import pytest
import torch
from torch.export import Dim
from torch.nn import functional as F

from .steps import Chain, Rows, cases, lower, only

# Arm's flows skip the tests that have this parameter.
dynamic = pytest.mark.parametrize("use_dynamic_shapes", [pytest.param(True, id="dynamic")])

OVER_ROWS: Rows = {
    "elementwise": lambda rows, gain: (rows * gain).tanh(),
    "linear": lambda rows, linear: F.relu(linear(rows)),
    "portable_between": lambda rows, linear, narrow: narrow(linear(rows).cumsum(1) * 0.5),
    "view": lambda rows: rows.sigmoid().view(-1, 2, 4).view(-1, 4) * 4,
    "cat": lambda rows, table: torch.cat([rows, table, -rows]) + 1,
    "mean": lambda rows: rows - rows.mean(0, keepdim=True),
    "attention": lambda rows: (rows @ rows.t() * 0.2).softmax(-1) @ rows,
}
READING_SIZES: Rows = {
    "view_by_size": lambda rows: rows.sigmoid().view(rows.shape[0], 2, 4).view(-1, 4) * 4,
    "slice": lambda rows, table: rows[:, 2:] + table.repeat(2, 1)[: rows.shape[0], :6],
    "expand": lambda rows, gain: gain.expand(rows.shape[0], 8) + rows.unsqueeze(0),
    "size_as_value": lambda rows: rows / rows.shape[0] + torch.arange(rows.shape[0])[:, None],
    "full": lambda rows: torch.full((rows.shape[0], 1), 2.0) * rows + torch.ones_like(rows),
}
OVER_IMAGES: Rows = {
    "conv_norm": lambda image, conv, norm: F.relu(norm(conv(image))),
    "strided_conv": lambda image, kernel: F.conv2d(image, kernel, padding=1, stride=2),
    "transposed": lambda image, transposed: transposed(image),
    "pool": lambda image: F.max_pool2d(F.pad(image, (1, 1, 1, 1)), 3, 1),
    "bilinear": lambda image: F.interpolate(image, scale_factor=2.0, mode="bilinear"),
    "nearest": lambda image: F.interpolate(image, scale_factor=2.0) + 1,
    "tokens": lambda image, conv: conv(image).flatten(2).transpose(1, 2).softmax(-1) * 4,
    "global_pool": lambda image, conv: conv(image).mean((2, 3), keepdim=True),
    "nhwc": lambda nhwc, conv: conv(nhwc).clone(),
}


def _first_rows(rows: Any, position: Any) -> Any:
    count = position.item()
    torch._check(count >= 1)
    torch._check(count <= rows.shape[0])
    return rows[:count]


def _sine(rows: Any) -> Any:
    return (rows.sin(),)


def _double(rows: Any) -> Any:
    return (rows * 2,)


# In eager mode `torch.cond` compiles its branches, which is slow.
cond = torch.ops.higher_order.cond

DATA_DEPENDENT: Rows = {
    "nonzero": lambda rows: torch.nonzero(rows.flatten() > 0),
    "nonzero_2d": lambda rows: torch.nonzero(rows > 0),
    "masked": lambda rows: rows.masked_select(rows > 0) * 2,
    "masked_cat": lambda rows, vector: torch.cat([vector, rows.masked_select(rows > 0)]),
    "item_slice_cat": (_first_rows, lambda x, table: torch.cat([x, table])),
    "item_slice": (_first_rows, lambda x: x.sigmoid() * 4),
    "item_slice_linear": (_first_rows, lambda x, linear: linear(x)),
}
BRANCHING: Rows = {
    "cond": lambda rows: cond(rows.sum() > 0, _sine, _double, (rows,)),
    "cond_between_layers": (
        lambda rows, linear: cond(rows.amax() > 0, _sine, _double, (linear(rows),)),
        lambda x, narrow: narrow(x[0]),
    ),
}


@dynamic
@cases(OVER_ROWS)
def test_bounded_rows(test_runner: Any, steps: Chain, use_dynamic_shapes: bool) -> None:
    lower(test_runner, steps, ({0: Dim("rows", min=2, max=9)},))


@dynamic
@cases(only(OVER_ROWS, "elementwise linear portable_between view"))
def test_unbounded_rows(test_runner: Any, steps: Chain, use_dynamic_shapes: bool) -> None:
    lower(test_runner, steps, ({0: Dim("rows", min=2)},))


@dynamic
@cases(only(OVER_IMAGES, "conv_norm tokens nhwc"))
def test_batch_size(test_runner: Any, steps: Chain, use_dynamic_shapes: bool) -> None:
    lower(test_runner, steps, ({0: Dim("batch", min=1, max=5)},))


@dynamic
@cases(OVER_IMAGES)
def test_image_size(test_runner: Any, steps: Chain, use_dynamic_shapes: bool) -> None:
    height = 2 * Dim("half_height", min=2, max=6)
    lower(test_runner, steps, ({2: height, 3: Dim("width", min=4, max=12)},))


@dynamic
@cases(READING_SIZES)
def test_size_is_read(test_runner: Any, steps: Chain, use_dynamic_shapes: bool) -> None:
    _skip_if_quantized(test_runner, "The suite quantizes with static shapes, which fixes the size.")
    lower(test_runner, steps, ({0: Dim("rows", min=2, max=9)},))


@dynamic
@cases(DATA_DEPENDENT)
def test_data_dependent(test_runner: Any, steps: Chain, use_dynamic_shapes: bool) -> None:
    _skip_if_quantized(test_runner, "The suite loads no kernels to quantize outside a delegate.")
    lower(test_runner, steps)


@dynamic
@cases(BRANCHING)
def test_branch(test_runner: Any, steps: Chain, use_dynamic_shapes: bool) -> None:
    lower(test_runner, steps)


def _skip_if_quantized(test_runner: Any, reason: str) -> None:
    if test_runner._flow.quantize:
        pytest.skip(reason)
