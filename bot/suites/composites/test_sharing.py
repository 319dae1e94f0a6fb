"""Weights, inputs and outputs that are used twice or never, and constants of every kind."""

from typing import Any

import torch
from torch.nn import functional as F

from .steps import Chain, Rows, cases, lower, together

# Backends leave topk to the portable kernels, so it splits a graph in two.
WEIGHTS: Rows = {
    "linear_twice": lambda rows, linear: linear(linear(rows).tanh()),
    "conv_twice": lambda image, conv: conv(F.relu(conv(image))),
    "conv1d_twice": lambda signal, conv1d: conv1d(F.relu(conv1d(signal))),
    "conv_with_two_norms": lambda image, conv, norm, norm2: norm(conv(image)) + norm2(conv(-image)),
    "norm_after_two_convs": lambda image, conv, conv2, norm: norm(conv2(norm(conv(image)))),
    "across_partitions": lambda rows, large: large(large(rows).topk(8).values * 0.3),
    "delegated_and_portable": lambda rows, weight: (F.linear(rows, weight), weight.topk(2)[0]),
    "plain_and_transposed": lambda rows, weight: F.linear(rows, weight) @ weight,
    "conv_and_transposed": lambda image, kernel: F.conv_transpose2d(
        F.conv2d(image, kernel), kernel
    ),
    "bias_twice": lambda rows, weight, weight2, bias: (
        F.linear(rows, weight, bias) + F.linear(rows * 0.1, weight2, bias)
    ),
    "tied_embedding": lambda ids, embedding: F.linear(embedding(ids) * 0.2, embedding.weight),
    "equal_values": lambda rows, ones, ones2: (rows + ones) * 0.5 - ones2,
    "unused_layer": lambda rows, linear, large: linear(rows),
}

CONSTANT_KINDS: Rows = {
    "transposed": lambda rows, turned_table: rows + turned_table,
    "strided": lambda rows, strided_table: rows + strided_table,
    "expanded": lambda rows, literal_expanded: rows + literal_expanded,
    "offset": lambda rows, offset_table: rows + offset_table,
    "portable_views": lambda rows, turned_table, offset_table: (
        torch.atan2(rows, turned_table),
        torch.atan2(rows, offset_table),
    ),
    "not_persistent": lambda rows, transient_table: rows * transient_table,
    "attribute": lambda rows, literal_table: rows * literal_table,
    "inline": lambda rows: rows * torch.tensor([[1.0], [-2], [0.5], [2], [-1], [0]]),
    "factories": lambda rows: rows * torch.full_like(rows, 2) + torch.arange(8) - torch.ones(6, 1),
    "foldable": lambda rows, table, gain: rows + (table * gain).tanh().t().t(),
    "folded_moves": together(
        lambda rows, gain: rows + gain.expand(6, 8),
        lambda rows, table: rows * table.t()[2:].reshape(-1)[:8],
        lambda rows, bias, gain: rows[0] - torch.cat([bias[:3] * 0.1, gain[3:]]),
    ),
    "folded_reductions": together(
        lambda rows, table: rows + table.mean(0),
        lambda rows, weight, gain: rows * (weight @ gain[:, None]).t(),
        lambda rows, stencil, table: rows + torch.where(stencil, table, 0.5),
    ),
    "one_scalar_everywhere": together(
        lambda rows, factor: rows * factor + factor,
        lambda vector, factor: factor - vector,
        lambda rows: (rows + 2) * 0.5 - 2,
    ),
    "first_operand": together(
        lambda rows, table: table - rows,
        lambda rows, gain: gain / (rows.abs() + 1),
        lambda signal, plane: plane[0, :2] @ (signal * 0.3).mT,
    ),
}

SIGNATURES: Rows = {
    "input_twice": lambda rows: (rows * rows, rows + rows, torch.maximum(rows, rows)),
    "input_unused": lambda rows, image, rows2: rows - rows2,
    "int_input_first": lambda plain_int, rows: rows * plain_int + 1,
    "input_returned": lambda rows, linear: (rows, linear(rows)),
    "inputs_used_backwards": lambda rows, rows2, vector: (vector - rows2) * rows,
    "output_twice": (lambda rows, linear: linear(rows), lambda x: (x, x)),
    "output_cloned": (lambda rows, linear: linear(rows), lambda x: (x.clone(), x.view(-1))),
    "outputs_backwards": (lambda rows: rows + 1, lambda x: (x.tanh() * 3, x.cumsum(0), x)),
    "equal_outputs": lambda rows: (rows.sigmoid(), rows.sigmoid()),
    "constant_returned": lambda rows, table: (rows + table, table, table * 2),
    "only_a_view": lambda rows: rows.squeeze().view(6, 8),
    # Merging the partitions on either side of the portable op would make a cycle.
    "diamond": (lambda rows, linear: linear(rows), lambda x: x.topk(8).values + x.tanh()),
    "crossed_diamonds": (
        lambda rows, linear, linear2: (linear(rows), linear2(rows)),
        lambda x: (x[0].topk(8).values + x[1], x[1].topk(8).values * x[0].sigmoid()),
    ),
}


@cases(WEIGHTS)
def test_shared_weight(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)


@cases(CONSTANT_KINDS)
def test_constant(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)


@cases(SIGNATURES)
def test_signature(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)
