"""Ops that the operator suite lacks, which backends rewrite as several simpler ones."""

from typing import Any

import torch
from torch.nn import functional as F

from .steps import Chain, Rows, cases, lower, together

FUNCTIONS: Rows = {
    "trigonometry": together(
        lambda rows: rows.cos(), lambda rows: (rows * 0.4).tan(), lambda rows: rows.atan()
    ),
    "hyperbolic": together(lambda rows: rows.sinh(), lambda rows: rows.cosh()),
    "near_zero": together(
        lambda rows: rows.expm1(), lambda rows: rows.erf(), lambda rows: rows.sign()
    ),
    "exponentials": together(lambda rows: F.celu(rows, 2.0), lambda rows: 2**rows),
    "running": together(
        lambda signal: signal.cumsum(1),
        lambda signal: (signal * 0.5).cumsum(-1),
        lambda signal: signal[:, :2].prod(1),
    ),
    "variances": together(
        lambda signal: signal.var(1),
        lambda signal: signal.var((0, 2), True, True),
        lambda signal: signal.std(-1, correction=0),
    ),
    "logic": together(
        lambda mask: mask.any(), lambda mask: mask.all(-1, True), lambda mask: mask.t().any((0,))
    ),
}
NORMS: Rows = {
    "layer_norm": lambda signal, layer_norm: torch.ops.aten.layer_norm(
        signal * 2, [8], layer_norm.weight, layer_norm.bias, 0.5, False
    ),
    "layer_norm_halves": together(
        lambda rows, gain: F.layer_norm(rows, (8,), gain),
        lambda rows, bias: F.layer_norm(rows, (8,), None, bias),
    ),
    "group_norm": together(
        lambda signal, group_norm: group_norm(signal), lambda signal: F.group_norm(signal, 1)
    ),
    "instance_norm": lambda image, instance_norm: instance_norm(image),
    "rms_norm": lambda signal, gain: F.rms_norm(signal, (8,), gain, 0.25),
    "cosine": lambda rows, rows2: F.cosine_similarity(rows, rows2, -1) * 4,
}
PRODUCTS: Rows = {
    "einsum": lambda signal, rows: torch.einsum("bij,kj->kbi", signal * 0.3, rows),
    "outer_and_dot": together(
        lambda vector, gain: torch.outer(vector, gain),
        lambda vector, vector2: (vector * 0.3) @ vector2,
    ),
    "matmul_by_vector": lambda volume, gain: volume @ (gain * 0.3),
    "matmul_of_itself": lambda signal: (signal @ signal.mT * 0.2) @ signal,
    "attention_layer": lambda signal, attention: attention(signal, signal, signal)[0],
    "attention_of_rank_3": lambda signal, stencil: F.scaled_dot_product_attention(
        signal, -signal, signal, ~stencil[:4, :4]
    ),
}
INDEXING: Rows = {
    "gather": lambda rows, int32_ids: (rows + 1).gather(1, int32_ids.expand(6, 4)),
    "several_indices": together(
        lambda image, order: (image + 1)[:, order, order],
        lambda rows, order: (rows + 1)[order[:, None], order],
    ),
    "kinds_of_index": together(
        lambda rows, transient_order: (rows + 1)[transient_order],
        lambda rows, int32_ids: rows.index_select(0, int32_ids),
        lambda int32_ids, embedding: embedding(int32_ids.view(2, 2)),
    ),
    "index_put": together(
        lambda rows, order, gain: (rows + 1).index_put((order // 2,), gain, accumulate=True),
        lambda rows, stencil, factor: rows.index_put((stencil,), factor),
    ),
    "index_put_later_axis": lambda signal, order: torch.ops.aten.index_put(
        signal + 1, [None, None, order], -signal[..., :4]
    ),
    "scatters": together(
        lambda rows, gain: (rows + 1).select_scatter(gain, 0, -2),
        lambda rows: rows.slice_scatter(-rows[:, :3], 1, 2, 8, 2),
    ),
    "scatters_at_ends": together(
        lambda rows: (rows + 1).slice_scatter(-rows[:2], 0, None, 2),
        lambda rows: rows.slice_scatter(-rows[:, :3], 1, -3),
    ),
    "windows": together(
        lambda rows: (rows + 1).unfold(1, 3, 2),
        lambda rows: (rows * 2).as_strided((3, 4), (8, 2), 1),
    ),
    "triangles": together(lambda signal: (signal + 1).tril(1), lambda signal: signal.triu(-1)),
    "resizes": together(
        lambda image: F.interpolate(image, (4, 11), mode="bilinear"),
        lambda image: F.interpolate(image, (5, 13)),
        lambda pixel: F.interpolate(pixel, (2, 3), None, "bilinear", True),
    ),
}


@cases(FUNCTIONS, NORMS, PRODUCTS, INDEXING)
def test_decomposition(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)
