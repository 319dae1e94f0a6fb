"""Ops that a backend folds into the op before them, and graphs in which it must not."""

from typing import Any

import torch
from torch.nn import functional as F

from .steps import Chain, Rows, cases, crossed, lower, only, together

PRODUCERS: Rows = {
    "conv": lambda image, conv: conv(image),
    "conv1d": lambda signal, conv1d: conv1d(signal),
    "depthwise": lambda image, depthwise: depthwise(image),
    "transposed": lambda image, transposed: transposed(image),
    "linear": lambda rows, narrow: narrow(rows),
    "add": lambda rows, rows2: rows + rows2,
    "sub": lambda rows, rows2: rows - rows2,
    "mul": lambda rows, rows2: rows * rows2,
    "div": lambda rows, rows2: rows / (rows2.abs() + 1),
    "matmul": lambda signal, signal2: signal @ (signal2 * 0.4).transpose(1, 2),
    "max_pool": lambda image: F.max_pool2d(image - 1, 2, 2),
    "avg_pool": lambda image: F.avg_pool2d(image * 2, 2, 2, count_include_pad=False),
}
OTHER_PRODUCERS: Rows = {
    "conv_no_bias": lambda image, conv_no_bias: conv_no_bias(image),
    "conv1d_no_bias": lambda signal, conv1d_no_bias: conv1d_no_bias(signal),
    "transposed_no_bias": lambda image, transposed_no_bias: transposed_no_bias(image),
    "transposed_grouped": lambda image, transposed_grouped: transposed_grouped(image),
    "transposed1d": lambda signal, transposed1d: transposed1d(signal),
    # Vulkan takes a convolution only if the batch is 1.
    "conv_one_image": lambda cube, conv: conv(cube),
    "grouped": lambda image, grouped: grouped(image),
    "conv3d": lambda volume, conv3d: conv3d(volume),
    "linear_no_bias": lambda rows, narrow_no_bias: narrow_no_bias(rows),
    # The norm's channels are not the linear's features here, so the two must stay apart.
    "linear_3d": lambda signal, narrow: narrow(signal),
    "image": lambda image: image,
    "signal": lambda signal: signal,
}
ALL_PRODUCERS: Rows = {**PRODUCERS, **OTHER_PRODUCERS}

ACTIVATIONS: Rows = {
    "relu": lambda x: F.relu(x),
    "hardtanh": lambda x: F.hardtanh(x, -0.25, 0.75),
}
OTHER_ACTIVATIONS: Rows = {
    "clamp": lambda x: x.clamp(0.25, 1.0),
    "clamp_max": lambda x: x.clamp(max=-0.25),
    "relu6_in_place": lambda x: F.relu6(x, inplace=True),
    "clamp_twice": lambda x: x.clamp(-1.0, 0.5).clamp(-0.25, 2.0),
    "leaky_in_place": lambda x: F.leaky_relu(x, 0.4, inplace=True),
    "gated": lambda x: (F.silu(x), F.hardswish(x), F.hardsigmoid(x)),
    "smooth": lambda x: (F.gelu(x), F.gelu(x, approximate="tanh"), F.elu(x, 2.0), x.tanh()),
}
SECOND_USERS: Rows = {
    "also_returned": lambda x: (F.relu(x), x),
    "also_added": lambda x: F.relu(x) + x,
    "two_activations": lambda x: (F.relu(x), F.hardtanh(x, -1.0, 0.25)),
}

NORM: Rows = {"norm": lambda x, norm: norm(x)}
NORM_1D: Rows = {"norm": lambda x, norm1d: norm1d(x)}
AROUND_NORMS: Rows = {
    "norm_relu": lambda x, norm: F.relu(norm(x)),
    "relu_norm": lambda x, norm: norm(F.relu(x)),
    "norm_no_affine": lambda x, norm_no_affine: norm_no_affine(x),
    "norm_no_stats": lambda x, norm_no_stats: norm_no_stats(x),
    "norm_twice": lambda x, norm, norm2: norm2(norm(x)),
    "norm_and_skip": lambda x, norm: norm(x) + x,
    "norm_twice_in_parallel": lambda x, norm, norm2: (norm(x), norm2(x)),
}


def _producers(names: str) -> Rows:
    return only(ALL_PRODUCERS, names)


@cases(
    crossed(PRODUCERS, only(ACTIVATIONS, "relu")),
    crossed(_producers("conv linear add max_pool"), only(ACTIVATIONS, "hardtanh")),
    crossed(_producers("conv_no_bias linear_no_bias"), only(ACTIVATIONS, "relu")),
    crossed(_producers("conv"), OTHER_ACTIVATIONS),
    crossed(_producers("linear"), only(OTHER_ACTIVATIONS, "clamp relu6_in_place smooth")),
    crossed(_producers("conv linear add"), SECOND_USERS),
    crossed(_producers("conv_one_image"), {**ACTIVATIONS, **only(SECOND_USERS, "also_added")}),
)
def test_activation(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)


@cases(
    crossed(_producers("image conv conv_one_image conv_no_bias depthwise grouped"), NORM),
    crossed(_producers("transposed transposed_no_bias transposed_grouped"), NORM),
    crossed(_producers("signal conv1d conv1d_no_bias transposed1d"), NORM_1D),
    crossed(_producers("linear linear_no_bias linear_3d"), NORM_1D),
    crossed(_producers("conv3d"), {"norm": lambda x, norm3d: norm3d(x)}),
    crossed(_producers("conv1d linear"), NORM_1D, only(ACTIVATIONS, "relu")),
    crossed(_producers("conv"), AROUND_NORMS),
)
def test_batch_norm(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)


# Graphs that a backend takes for a linear or a padded convolution, or could mistake for one.
REWRITES: Rows = {
    "mm_plus_bias": lambda rows, weight, bias: rows @ weight + bias,
    "mm_transposed": lambda signal, weight: signal @ weight.t(),
    "mm_constant_first": lambda rows, weight: weight @ rows.t(),
    "addmm": lambda rows, weight, bias: F.relu(torch.addmm(bias, rows, weight)),
    "addmm_scaled": lambda rows, weight, bias: torch.addmm(bias, rows, weight, beta=2, alpha=0.5),
    "linear_input_weight": lambda rows, rows2: F.linear(rows, rows2 * 0.3),
    "linear_input_bias": lambda rows, vector, weight: F.linear(rows, weight, vector),
    "linear_computed_weight": lambda rows, weight, gain: F.linear(rows, weight * gain),
    "conv_computed_weight": lambda image, kernel: F.conv2d(image, kernel.tanh()),
    "conv_two_bounds": lambda image, conv: F.hardtanh(F.relu(conv(image)), -1.0, 0.5),
    "conv_scaled": lambda image, conv, channel_gain: conv(image) * 0.5 + channel_gain,
    "pad_conv": lambda image, conv: conv(F.pad(image, (1, 2, 0, 1))),
    "pad_value_conv": lambda image, conv: conv(F.pad(image, (1, 1, 1, 1), value=2.0)),
    "pad_max_pool": lambda image: F.max_pool2d(F.pad(image - 2, (1, 1, 1, 1)), 3, 2),
}
# A pass merges equal ops that follow one another or share an input, and must tell them apart.
REPEATS: Rows = {
    "bounds_in_a_row": together(
        lambda rows: rows.clamp(max=-0.5).clamp(min=0.5),
        lambda rows2: F.relu6(rows2 * 4).clamp(1, 8),
    ),
    "cats_in_a_row": lambda rows, rows2: torch.cat(
        [torch.cat([rows, rows2], 1), rows.repeat(1, 2)]
    ),
    "pads_in_a_row": lambda rows: F.pad(F.pad(rows + 1, (1, 0), value=2.0), (0, 1, 1, 0)),
    "casts_in_a_row": lambda rows: (rows * 2).to(torch.int32).to(torch.bool).float() + rows,
    "sums_in_a_row": lambda rows, rows2, gain: (rows * 0.05 + rows2) + gain - rows,
    "equal_users": together(
        lambda rows, rows2: (rows - rows2).tanh(),
        lambda rows, rows2: (rows - rows2).abs(),
        lambda rows, rows2: rows2 - rows,
        lambda rows, rows2: rows.sub(rows2, alpha=0.5),
    ),
    "equal_moves": together(
        lambda cube, cube2: cube.mT + cube2.mT,
        lambda cube, cube2: torch.cat([cube.transpose(1, 3), cube2.transpose(1, 3)], 1),
        lambda cube, cube2: cube.view(8, 8) * cube2.transpose(1, 2).reshape(8, 8),
    ),
}


@cases(REWRITES, REPEATS)
def test_rewrite(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)
