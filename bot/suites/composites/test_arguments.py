"""Arguments that are left out, short, negative or given by keyword.

An exported node keeps its arguments much as they were written, so a pass that reads them by
position or expects one for each axis breaks. A row with several outputs tries several spellings.
"""

from typing import Any

import torch
from torch.nn import functional as F

from .steps import Chain, Rows, cases, crossed, lower

POOLS: Rows = {
    "max_pool": lambda image: lambda *a, **k: F.max_pool2d(image, *a, **k),
    "avg_pool": lambda image: lambda *a, **k: F.avg_pool2d(image * 2, *a, **k),
}
# Here `x` is the pool, waiting for its arguments.
WINDOWS: Rows = {
    "no_stride": lambda x: x(2),
    "short": lambda x: x([3], [2]),
    "oblong": lambda x: x((2, 3), (1, 2)),
    "padded": lambda x: x(3, 2, 1),
    "ceil": lambda x: x(3, 2, ceil_mode=True),
    "whole": lambda x: x((6, 8)),
}
OTHER_POOLS: Rows = {
    "max_pool-dilated": lambda image: F.max_pool2d(image, 2, 1, dilation=2),
    "max_pool-long_stride": lambda image: F.max_pool2d(image, 2, 4),
    "max_pool-indices": lambda image: F.max_pool2d(image, 2, return_indices=True),
    "max_pool-unbatched": lambda unbatched: F.max_pool2d(unbatched, 2, 2),
    "avg_pool-uncounted_pad": lambda image: F.avg_pool2d(image + 2, 3, 2, 1, False, False),
    "avg_pool-divisor": lambda image: F.avg_pool2d(image, 2, divisor_override=2),
    "avg_pool-adaptive": lambda image: F.adaptive_avg_pool2d(image + 1, 1),
    "avg_pool-ceil_padded": lambda image: [
        F.avg_pool2d(image + 2, 3, 2, 1, True, counts) for counts in (True, False)
    ],
    "max_pool-ceil_padded": lambda image: F.max_pool2d(image - 2, 3, 2, 1, 1, True),
    "adaptive_uneven": lambda image: F.adaptive_avg_pool2d(image + 1, (2, 3)),
    "pool1d": lambda signal: (F.max_pool1d(signal, 2), F.avg_pool1d(signal, 2)),
}

CONVOLUTIONS: Rows = {
    "short_stride": lambda image, kernel: F.conv2d(image, kernel, stride=[2]),
    "short_padding": lambda image, kernel: F.conv2d(image, kernel, padding=[1], dilation=[2]),
    "oblong": lambda image, kernel: F.conv2d(image, kernel, None, (2, 1), (0, 2), (1, 2)),
    "uneven_stride": lambda image, kernel, channel_bias: F.conv2d(image, kernel, channel_bias, 4),
    "same": lambda image, kernel: F.conv2d(image, kernel, padding="same"),
    "same_even": lambda image, even_kernel: F.conv2d(image, even_kernel, padding="same"),
    "multiplier": lambda image, split_kernel: F.conv2d(image, split_kernel, groups=4),
    "unbatched": lambda unbatched, conv: conv(unbatched),
    "1d_same_even": lambda signal, even_kernel1d: F.conv1d(signal, even_kernel1d, padding="same"),
    "1d_strided": lambda signal, kernel1d: F.conv1d(signal, kernel1d, None, 2, 1, 2),
    "output_padding": lambda image, kernel: F.conv_transpose2d(image, kernel, None, 2, 1, (1, 0)),
    "depthwise_1d": lambda signal, depthwise1d: depthwise1d(signal),
    "transposed_depthwise": lambda image, transposed_depthwise: transposed_depthwise(image),
    "transposed_uneven": lambda image, kernel: F.conv_transpose2d(image, kernel, None, (3, 4), 2),
    "transposed_1d": lambda signal, kernel1d: F.conv_transpose1d(signal, kernel1d, None, 2, 1, 1),
    "transposed_short": lambda image, kernel: F.conv_transpose2d(image, kernel, stride=[2]),
    "transposed_dilated": lambda image, kernel: F.conv_transpose2d(image, kernel, dilation=2),
}

REDUCTIONS: Rows = {
    "mean": lambda signal: lambda *a, **k: torch.mean(signal + 1, *a, **k),
    "sum": lambda signal: lambda *a, **k: torch.sum(signal * 0.5, *a, **k),
    "amax": lambda signal: lambda *a, **k: torch.amax(signal, *a, **k),
    "var": lambda signal: lambda *a, **k: torch.var(signal, *a, **k),
    "norm": lambda signal: lambda *a, **k: torch.linalg.vector_norm(signal, 2, *a, **k),
}
AXES: Rows = {
    "all": lambda x: x(),
    "some": lambda x: (x(-1), x(dim=(-1, 0), keepdim=True)),
}

# A backend often takes an op along some axes only, and its indices only in some forms.
ONE_AXIS: Rows = {
    "flip_batch": lambda image: image.flip(0) + 1,
    "flip_channels": lambda image: image.flip(1) + 1,
    "flip_height": lambda image: image.flip(-2) + 1,
    "flip_width": lambda image: image.flip(3) + 1,
    "argmax_int32": lambda rows: (rows + 1).argmax(-1).to(torch.int32),
    "index_by_buffer": lambda rows, order: rows[order] + 1,
    "index_by_input": lambda table, ids: table[ids] + 1,
}

SPELLINGS: Rows = {
    "slice_open_ends": lambda image: (image[:, :3] + 1, image[..., -3:] + 1, image[:, :, 1:99] + 1),
    "slice_no_start": lambda rows: torch.ops.aten.slice(rows + 1, 1, None, -2),
    "slice_step": lambda rows: (rows + 1)[::2, 1::3],
    "select_negative": lambda signal: signal.select(-2, -1) + signal[-1, 0],
    "cat_default_dim": lambda rows, rows2: torch.cat([rows, rows2]) + 1,
    "cat_one": lambda rows: torch.cat([rows + 1], dim=-1),
    "cat_empty": lambda rows: torch.cat([rows[:, :0], rows + 1, rows], dim=1),
    "stack_negative": lambda rows, rows2: torch.stack([rows, rows2], dim=-1) + 1,
    "split_uneven": lambda rows: (rows + 1).split(3, dim=-1),
    "split_unused": lambda rows: rows.split([1, 3, 2])[1] + 1,
    "squeeze": lambda pixel: (pixel.squeeze() + 1, pixel.squeeze(-1) + 1, pixel.squeeze(0) + 1),
    "expand_kept_dims": lambda gray: gray.expand(-1, -1, 6, 8).tanh().expand(3, -1, 4, -1, -1),
    "flip_roll": lambda signal: (signal.flip(-1, 0) + 1, signal.roll(-3, 2) + 1),
    "pad_modes": lambda image: [F.pad(image, (1, 2, 2, 0), m) for m in ("reflect", "replicate")],
    "pad_negative": lambda rows: F.pad(rows + 1, (-1, 2)),
    "softmax_axes": lambda signal: (signal.softmax(0) * 4, signal.log_softmax(-2)),
    "clamp_one_side": lambda rows: (rows.clamp(min=0.5), rows.clamp(None, -1), F.hardtanh(rows)),
    "default_slopes": lambda rows: (F.leaky_relu(rows * 3), F.elu(rows), F.softplus(rows)),
    "var_biased": lambda signal: (signal.var(0, False), signal.var(1, correction=2, keepdim=True)),
    "extrema": lambda rows: (rows.max(-1).values, rows.min(0, True).values, rows.argmax(-1)),
    "layer_norm_bare": lambda signal: F.layer_norm(signal * 2 + 1, (4, 8), eps=1.0),
    "resize_to_size": lambda image: F.interpolate(image, (9, 5), None, "bilinear", True),
    "resize_fraction": lambda image: F.interpolate(image, scale_factor=(1.5, 0.5)) + 1,
    "linear_ranks": lambda vector, volume, linear, narrow: (linear(vector), narrow(volume)),
    "index": lambda signal, order: (signal[:, order] + 1, signal.index_select(-1, order) + 1),
    "index_put": lambda rows, order, gain: rows.index_put((order[:, None], order), gain[:4]) + 1,
    "attention_causal": lambda image: F.scaled_dot_product_attention(
        image, -image, image, is_causal=True
    ),
    "attention_masked": lambda image, table: F.scaled_dot_product_attention(
        image, -image, image, table[:, :6], scale=0.1
    ),
}


@cases(crossed(POOLS, WINDOWS), OTHER_POOLS)
def test_pooling(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)


@cases(CONVOLUTIONS)
def test_convolution(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)


@cases(crossed(REDUCTIONS, AXES))
def test_reduction(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)


@cases(SPELLINGS, ONE_AXIS)
def test_spelling(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)
