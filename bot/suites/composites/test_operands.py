"""Scalars, broadcasting and dtypes: operands that a backend must first make alike."""

from typing import Any

import torch
from torch.nn import functional as F

from .steps import Chain, Rows, cases, crossed, lower, together

aten = torch.ops.aten

# The next step's `x` is the pair of operands.
PAIRS: Rows = {
    "float_scalar": lambda rows: (rows, 1.5),
    "int_scalar": lambda rows: (rows, 2),
    "scalar_first": lambda rows: (-1.5, rows.abs() + 1),
    "rank_0_constant": lambda rows, factor: (rows, factor),
    "rank_0_input": lambda number, rows: (number, rows.abs() + 1),
    "both_broadcast": lambda pixel, rows: (pixel, rows.abs() + 1),
    "int_and_float": lambda counts, rows: (counts, rows.abs() + 1),
    "int_and_scalar": lambda counts: (counts, 2),
}
ARITHMETIC: Rows = {"arithmetic": lambda x: (x[0] + x[1], x[0] - x[1], x[0] * x[1], x[0] / x[1])}

SCALARS: Rows = {
    "alpha": lambda rows, rows2: (rows.add(rows2, alpha=2), rows.sub(rows2, alpha=-0.5)),
    "neutral": lambda rows: ((rows + 0) * 1, rows * 0),
    "powers": lambda rows: (rows**2, (rows * 0.5) ** 3, rows.abs() ** 0.5),
    "power_0": lambda rows: rows**0,
    "scalar_overloads": together(
        lambda rows: aten.add.Scalar(rows, 1.5),
        lambda rows: aten.sub.Scalar(rows, 0.5),
        lambda rows: aten.mul.Scalar(rows, -2),
        lambda rows: aten.div.Scalar(rows, 0.8),
        lambda rows: aten.rsub.Scalar(rows, 1, 2),
    ),
    "in_place": together(
        lambda rows: rows.sin().div_(0.5).sub_(1),
        lambda rows: F.leaky_relu_(rows * 2, 0.3).clamp_(-1, 2),
        lambda rows: F.silu(F.hardswish(rows + 1, inplace=True), inplace=True),
    ),
    "comparisons": together(
        lambda rows: rows <= 0.5,
        lambda rows, gain: rows < gain,
        lambda rows: rows != 0,
        lambda rows, rows2: rows >= rows2,
    ),
    "where_scalars": together(
        lambda rows: torch.where(rows > 0, 1.5, rows),
        lambda mask: torch.where(mask, 1.0, -2.0),
        lambda mask, rows, factor: rows.masked_fill(mask, factor),
    ),
    "bounds": together(
        lambda rows, gain: rows.clamp(min=gain),
        lambda rows: rows.clamp(-1, 1.5),
        lambda rows, factor: rows.clamp(factor, -factor),
        lambda rows: F.hardtanh(rows, 0.5, 1.5),
    ),
    "rounding": lambda rows: [rows.div(0.7, rounding_mode=m) for m in ("floor", "trunc")],
    "remainder": lambda rows: (rows % 1.5, rows.fmod(1.5)),
    "unary_then_scalar": lambda rows: (-rows + 1, rows.abs() - 1, (rows.abs() + 1).rsqrt() * 3),
    "where": lambda rows, gain: (torch.where(rows > 0.5, rows, -2.0), torch.minimum(rows, gain)),
    "infinite_mask": lambda rows, mask: rows.masked_fill(mask.tril(-1), -torch.inf).softmax(-1) * 4,
    "infinite_bound": lambda rows: rows.clamp(-torch.inf, 0.5) + 1,
    "rank_0_result": lambda number, number2: (number * number2).sigmoid() + number,
    "matmul_broadcast": lambda image, rows: image @ (rows * 0.3).t(),
}

DTYPES: Rows = {
    "int32_where": lambda mask, counts, counts2: torch.where(mask, counts, counts2) + counts,
    "int32_moves": lambda counts: torch.cat([counts, counts]).t()[1:].clamp(-3, 4).abs(),
    "int64_arithmetic": lambda ids: (ids * 2 - 1, ids.sum()),
    "int64_to_float": lambda rows: rows.argmax(1, keepdim=True).float() * 0.5 + rows,
    "int8_arithmetic": lambda counts: counts.to(torch.int8) + counts.to(torch.int8).t().t(),
    "bool_logic": lambda mask, rows: (mask & (rows > 0)) | ~mask.any(0),
    "bool_as_number": lambda mask, rows: rows * mask + mask.float(),
    "through_int": lambda rows: (rows * 2).to(torch.int32).float() + rows,
    "same_dtype": lambda rows, linear: linear(rows.to(torch.float32, copy=True)),
    "equal_constants": lambda rows, counts, ones, int_ones: (rows + ones, counts + int_ones),
    "sum_with_dtype": lambda counts: counts.sum(1, dtype=torch.float32) * 0.1,
    "int32_division": together(
        lambda counts: counts // 4,
        lambda counts: counts.div(4, rounding_mode="trunc"),
    ),
    "int32_remainder": lambda counts: counts % 4,
    "int32_pad": lambda counts: F.pad(counts + 1, (1, 0)),
    "int_constants": lambda rows: rows[:, :4] * torch.arange(4) + torch.full((6, 1), 2).float(),
    "filled_by_keyword": together(
        lambda rows: rows + torch.full_like(rows, 2, dtype=torch.float32),
        lambda rows: rows * rows.new_full((8,), 0.5),
        lambda rows: rows - torch.full((8,), 1.5, dtype=torch.int32).float(),
    ),
    "complex_moves": lambda rows: torch.view_as_real(
        torch.view_as_complex(rows.view(6, 4, 2)).unsqueeze(0).permute(0, 2, 1)[:, 1:].squeeze(0)
    ),
    "embedding": lambda ids, embedding, linear: linear(embedding(ids)),
}

TYPED: Rows = {
    "bool": lambda mask: mask,
    "int8": lambda counts: counts.to(torch.int8),
    "int32": lambda counts: counts,
    "int64": lambda counts: counts.long(),
}
FOR_ANY_DTYPE: Rows = {
    "moves": together(
        lambda x: torch.cat([x.t(), x.view(8, 6)], 1),
        lambda x: x[1:, 2].repeat(2, 1),
    ),
    "casts": together(
        lambda x: x.float() * 0.25,
        lambda x: x.to(torch.int16),
        lambda x: x ^ x[:1],
        lambda x: x.sum(0),
    ),
}

# Vulkan's and WebGPU's flows skip a test that has float16 or float64 in its name.
HALVES: Rows = {
    "linear": lambda rows, weight, bias: F.linear(rows.half(), weight.half(), bias.half()),
    "between_floats": lambda rows, linear: linear((rows.half() * 1.5).sigmoid().float()),
    "promoted": lambda rows, rows2: (rows.half() + rows2, rows - rows2.half()),
    "conv": lambda image, kernel: F.conv2d(image.half(), kernel.half()).relu(),
    "long_cat": (lambda rows, rows2: rows.half() + rows2.half(), lambda x: torch.cat([x] * 6)),
    "activations": (
        lambda rows: rows.half(),
        lambda x: (F.gelu(x), F.elu(x), F.hardswish(x), F.leaky_relu(x, 0.3), x.tanh()),
    ),
    "functions": (
        lambda rows: rows.half().abs() + 1,
        lambda x: (x.sqrt(), x.rsqrt(), x.log(), (-x).exp(), x.sin(), x.floor(), x.softmax(-1) * 4),
    ),
    "windows": (
        lambda image: image.half(),
        lambda x: (F.max_pool2d(x, 2), F.avg_pool2d(x, 2), x.mean((2, 3), True), F.pad(x, (1, 0))),
    ),
    "bfloat16": lambda rows, rows2: (rows.bfloat16() + rows2.bfloat16()).float(),
}
DOUBLES: Rows = {"between_floats": lambda rows, linear: linear((rows.double() + 1).float())}


@cases(crossed(PAIRS, ARITHMETIC), SCALARS)
def test_operands(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)


@cases(DTYPES, crossed(TYPED, FOR_ANY_DTYPE))
def test_dtype(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)


@cases(HALVES)
def test_float16(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)


@cases(DOUBLES)
def test_float64(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)
