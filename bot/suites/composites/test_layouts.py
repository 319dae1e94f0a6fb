"""Memory formats and permutes. Backends convolve in NHWC, and move or drop the transposes."""

from typing import Any

import torch
from torch.nn import functional as F

from .parts import channels_last
from .steps import Chain, Rows, cases, crossed, lower, only

CONV: Rows = {"conv": lambda image, conv: conv(image)}
NHWC: Rows = {"nhwc": lambda nhwc: nhwc}
NHWC_CONV: Rows = {"nhwc_conv": lambda nhwc, conv: conv(nhwc)}
SECOND_CONV: Rows = {"conv": lambda x, pointwise: pointwise(x)}

# Each names an axis or holds a constant, which must follow the layout. All keep four channels.
KEEPING_CHANNELS: Rows = {
    "pad": lambda x: F.pad(x, (1, 2, 0, 3), value=0.5),
    "slice": lambda x: x[:, :, 1:4, 2:],
    "cat_channels": lambda x: torch.cat([x[:, 2:], -x[:, :2]], dim=1),
    "cat_width": lambda x: torch.cat([x, -x], dim=-1),
    "softmax": lambda x: (x.softmax(dim=1) + x.softmax(dim=-1)) * 3,
    "mean": lambda x: x.mean((2, 3), keepdim=True) * 2,
    "amax": lambda x: x.amax(dim=2, keepdim=True),
    "swap": lambda x: x.transpose(2, 3),
    "shuffle": lambda x: x.reshape(2, 2, 2, 6, 8).transpose(1, 2).reshape(2, 4, 6, 8),
    "broadcast": lambda x, channel_gain, gain: x * channel_gain + gain,
    "plane": lambda x, plane: x + plane,
    "prelu": lambda x, prelu: prelu(x),
    "bilinear": lambda x: F.interpolate(x, scale_factor=2.0, mode="bilinear"),
    "linear": lambda x, linear: linear(x),
    "clone": lambda x: x.clone(),
    "to_nhwc": lambda x: x.to(memory_format=torch.channels_last),
}
OTHER_OPS: Rows = {
    "mean_channels": lambda x: x.mean(dim=1),
    "mean_image": lambda x: x.mean((-1, -2)),
    "sum": lambda x: x.sum(dim=-1),
    "max_indices": lambda x: tuple(x.max(dim=1)),
    "flatten": lambda x: x.flatten(1),
    "select": lambda x: x[:, 1],
    "pad_channels": lambda x: F.pad(x, (0, 0, 0, 1, 2, 0)),
    "pool": lambda x: F.max_pool2d(x, 2, 2),
    "norm": lambda x, norm: norm(x),
    "contiguous": lambda x: x.contiguous() + 1,
    "cast": lambda x: (x * 4).to(torch.int32),
    "expand": lambda x: x[:, :1].expand(2, 3, 6, 8),
}
OPS: Rows = {**KEEPING_CHANNELS, **OTHER_OPS}

BOUNDARIES: Rows = {
    "mixed_inputs": lambda nhwc, image, conv: conv(nhwc) + image,
    "mixed_inputs_apart": lambda image, nhwc, conv, conv2: (conv(image), conv2(nhwc)),
    "mixed_outputs": lambda image, conv: (conv(image), channels_last(-image), image.sigmoid()),
    "input_used_in_both": lambda image, conv: (conv(image), image.softmax(dim=1) * 4),
    "there_and_back": lambda image, conv: conv(channels_last(image).contiguous()),
    "nhwc_output": lambda image, conv: channels_last(conv(image)),
    "nhwc_weight": lambda image, nhwc_kernel: F.conv2d(image, nhwc_kernel),
    "nhwc_constant": lambda image, nhwc_plane: image + nhwc_plane,
    "nhwc_input_and_constant": lambda nhwc, nhwc_plane, plane: nhwc * nhwc_plane + plane,
    "constant_in_both": lambda image, conv, plane: (conv(image) + plane, image * plane),
    "one_channel": lambda gray, gray_conv: gray_conv(channels_last(gray)) + gray,
    "one_pixel": lambda pixel, pointwise, image: pointwise(pixel).sigmoid() * image,
    "equal_sides": lambda cube, conv, conv2: conv2(conv(cube).permute(0, 2, 3, 1)) + cube,
    "lower_rank_input": lambda image, conv, rows: conv(image) + rows,
    "conv_returned_and_used": (
        lambda image, conv: conv(image),
        lambda x, pointwise: (x, pointwise(x), x.flatten(2) + 1),
    ),
    "nhwc_both_ways": lambda nhwc, conv, linear: (linear(nhwc), conv(nhwc), nhwc.mT + 1),
    "nhwc_through_portable": lambda nhwc, conv, conv2: conv2(conv(nhwc).atan().to(torch.float32)),
    "portable_between": lambda image, conv, group_norm, conv2: conv2(group_norm(conv(image))),
}

# Each sits between a permute and its inverse, which a pass would like to cancel.
BETWEEN_PERMUTES: Rows = {
    "relu": lambda x: F.relu(x),
    "broadcast": lambda x, channel_bias: x * channel_bias,
    "cat": lambda x: torch.cat([x, x.sigmoid()], dim=1),
    "mean": lambda x: x.mean(dim=1, keepdim=True),
    "slice_pad": lambda x: F.pad(x[:, 1:], (0, 2)),
    "squeeze": lambda x: F.relu(x[:, :1].squeeze(1)).unsqueeze(2),
    "repeat": lambda x: x.repeat_interleave(2, dim=2),
    "lower_rank": lambda x, gain: x + gain[:, None] - x.amax((0, 1)),
    "rank_changes": lambda x: x.unsqueeze(1).sigmoid().flatten(0, 1) * 4,
    "regrouped": lambda x: x.reshape(2, 8, 6, 4).tanh(),
    "permuted_operand": lambda x, image2: x * image2.permute(0, 2, 3, 1),
    "softmax_sum": lambda x: x.softmax(2) * 4 + x.sum(-1, keepdim=True),
    "split": lambda x: torch.maximum(*x.chunk(2, dim=-1)),
}
VIEW_CHAINS: Rows = {
    "negative_permutes": lambda image: F.relu(image.permute(0, -1, 1, -2)).transpose(-1, -3),
    "permutes_around_view": lambda signal: -signal.permute(2, 0, 1).unsqueeze(1).transpose(0, 3),
    "permute_used_twice": (lambda signal: signal.transpose(1, 2), lambda x: (x.mT + 1, x * 2)),
    "view_used_twice": (lambda image: image.view(8, 48), lambda x: (x.view(-1) + 1, x.tanh())),
    "single_sides": lambda pixel: pixel.permute(2, 1, 3, 0).squeeze(0).sigmoid().squeeze() * 4,
    "slices_of_slices": lambda image: image[:, 1:][:, 1:, :-1][..., 1::2][..., 1:] + 1,
    "squeezed_between": lambda thin: thin.permute(0, 3, 2, 1).squeeze(2).relu().permute(0, 2, 1),
    "unsqueezed_between": lambda signal: (signal.mT.unsqueeze(2) + 1).permute(0, 3, 2, 1),
    "moved_single_sides": lambda thin: thin.permute(2, 1, 0, 3).view(4, 1, 8).mT.abs(),
    "six_dims": lambda image: F.pixel_unshuffle(F.pixel_shuffle(image, 2).abs(), 4),
    "five_dims": lambda volume: volume.permute(0, 4, 1, 3, 2).abs().mean((2, 4)),
}


@cases(
    crossed(CONV, KEEPING_CHANNELS, SECOND_CONV),
    crossed(CONV, only(OPS, "mean_channels mean_image max_indices select flatten pad_channels")),
    crossed(NHWC, only(OPS, "pad slice cat_width softmax swap broadcast bilinear clone")),
    crossed(NHWC, only(OPS, "mean_channels mean_image sum flatten pad_channels pool norm")),
    crossed(NHWC, only(OPS, "contiguous cast expand")),
    crossed(NHWC_CONV, only(OPS, "flatten linear contiguous")),
    BOUNDARIES,
)
def test_layout(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)


@cases(
    crossed(
        {"there": lambda image: image.permute(0, 2, 3, 1)},
        BETWEEN_PERMUTES,
        {"back": lambda x: x.permute(0, 3, 1, 2)},
    ),
    VIEW_CHAINS,
)
def test_permute(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)
