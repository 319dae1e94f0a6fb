"""The inputs, layers and constants that a step can ask for by name.

Values have both signs and a spread of about 1. That is well above the suite's tolerance of 0.1,
and small enough that one int8 step stays below it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

Maker = Callable[[], Any]


def channels_last(tensor: Any) -> Any:
    return tensor.contiguous(memory_format=torch.channels_last)


def randomized(model: Any) -> Any:
    """A fresh norm changes nothing and a fresh bias is tiny, so losing either would not show."""
    with torch.no_grad():
        for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
            kind = name.rpartition(".")[2]
            if kind == "running_var":
                tensor.uniform_(1.5, 3)
            elif kind == "running_mean" or "bias" in kind:
                tensor.uniform_(-1, 1)
            elif "weight" in kind and tensor.dim() == 1:
                tensor.uniform_(0.5, 1.5)
            elif "weight" in kind:
                tensor.normal_(std=tensor[0].numel() ** -0.5)
    return model


def _values(*shape: int) -> Maker:
    return lambda: torch.randn(shape).clamp(-2.5, 2.5)


def _parameter(*shape: int, spread: float = 1) -> Maker:
    return lambda: nn.Parameter(_values(*shape)() * spread)


def _layer(kind: Any, *arguments: Any, **keywords: Any) -> Maker:
    return lambda: randomized(kind(*arguments, **keywords))


# A tensor's sides all differ, so that a swapped axis shows.
INPUTS: dict[str, Maker] = {
    "number": _values(),
    "vector": _values(8),
    "rows": _values(6, 8),
    "signal": _values(2, 4, 8),
    "unbatched": _values(4, 6, 8),
    "image": _values(2, 4, 6, 8),
    "volume": _values(2, 4, 3, 6, 8),
    "nhwc": lambda: channels_last(_values(2, 4, 6, 8)()),
    # These two have the same bytes in either layout.
    "gray": _values(2, 1, 6, 8),
    "pixel": _values(2, 4, 1, 1),
    # Equal sides let a swapped axis keep its shape, so that only the values are wrong.
    "cube": _values(1, 4, 4, 4),
    # Passes take an axis of size 1 for one that a squeeze or unsqueeze moved.
    "thin": _values(1, 4, 1, 8),
    "ids": lambda: torch.tensor([3, 0, 5, 1]),
    "counts": lambda: torch.randint(-9, 10, (6, 8), dtype=torch.int32),
    "mask": lambda: torch.randn(6, 8) > 0,
    "int32_ids": lambda: torch.tensor([3, 0, 5, 1], dtype=torch.int32),
    "plain_int": lambda: 2,
    "position": lambda: torch.tensor([2]),
}

LAYERS: dict[str, Maker] = {
    "conv": _layer(nn.Conv2d, 4, 4, 3, padding=1),
    "conv_no_bias": _layer(nn.Conv2d, 4, 4, 3, padding=1, bias=False),
    "pointwise": _layer(nn.Conv2d, 4, 4, 1),
    "depthwise": _layer(nn.Conv2d, 4, 4, 3, padding=1, groups=4),
    "grouped": _layer(nn.Conv2d, 4, 4, 3, padding=1, groups=2),
    "gray_conv": _layer(nn.Conv2d, 1, 4, 3, padding=1),
    "transposed": _layer(nn.ConvTranspose2d, 4, 4, 2, stride=2),
    "transposed_no_bias": _layer(nn.ConvTranspose2d, 4, 4, 3, stride=2, bias=False),
    "transposed_grouped": _layer(nn.ConvTranspose2d, 4, 4, 2, stride=2, groups=2),
    "conv1d": _layer(nn.Conv1d, 4, 4, 3, padding=1),
    "conv1d_no_bias": _layer(nn.Conv1d, 4, 4, 3, padding=1, bias=False),
    "transposed1d": _layer(nn.ConvTranspose1d, 4, 4, 3, stride=2),
    "conv3d": _layer(nn.Conv3d, 4, 4, 2),
    "linear": _layer(nn.Linear, 8, 8),
    "linear_no_bias": _layer(nn.Linear, 8, 8, bias=False),
    "narrow": _layer(nn.Linear, 8, 4),
    "narrow_no_bias": _layer(nn.Linear, 8, 4, bias=False),
    # Large enough that a second copy of its weights passes the threshold for size.
    "large": _layer(nn.Linear, 8, 1024),
    "norm": _layer(nn.BatchNorm2d, 4),
    "norm_no_affine": _layer(nn.BatchNorm2d, 4, affine=False, eps=1.0),
    "norm_no_stats": _layer(nn.BatchNorm2d, 4, track_running_stats=False),
    "norm1d": _layer(nn.BatchNorm1d, 4),
    "norm3d": _layer(nn.BatchNorm3d, 4),
    "group_norm": _layer(nn.GroupNorm, 2, 4),
    "layer_norm": _layer(nn.LayerNorm, 8),
    "instance_norm": _layer(nn.InstanceNorm2d, 4, affine=True),
    "depthwise1d": _layer(nn.Conv1d, 4, 8, 3, groups=4),
    "transposed_depthwise": _layer(nn.ConvTranspose2d, 4, 4, 3, stride=2, groups=4),
    "one_output": _layer(nn.Linear, 8, 1),
    "attention": _layer(nn.MultiheadAttention, 8, 2, batch_first=True),
    "rnn": _layer(nn.RNN, 8, 4, batch_first=True, bidirectional=True),
    "prelu": lambda: nn.PReLU(4, init=-0.5),
    "embedding": lambda: nn.Embedding(6, 8),
    "gru": _layer(nn.GRU, 8, 4, batch_first=True),
}

# A plain tensor becomes a buffer, unless its name starts with "transient" or "literal".
CONSTANTS: dict[str, Maker] = {
    "weight": _parameter(8, 8, spread=0.35),
    "bias": _parameter(8),
    "channel_bias": _parameter(4),
    "kernel": _parameter(4, 4, 3, 3, spread=0.17),
    "kernel1d": _parameter(4, 4, 3, spread=0.3),
    "even_kernel": _parameter(4, 4, 2, 4, spread=0.17),
    "even_kernel1d": _parameter(4, 4, 4, spread=0.25),
    "split_kernel": _parameter(8, 1, 3, 3, spread=0.3),
    "nhwc_kernel": lambda: nn.Parameter(channels_last(torch.randn(4, 4, 3, 3) * 0.17)),
    "factor": lambda: torch.tensor(-1.5),
    "gain": _values(8),
    "channel_gain": _values(4, 1, 1),
    "plane": _values(1, 4, 6, 8),
    "nhwc_plane": lambda: channels_last(_values(1, 4, 6, 8)()),
    "table": _values(6, 8),
    "turned_table": lambda: _values(8, 6)().t(),
    "strided_table": lambda: _values(6, 16)()[:, ::2],
    "literal_expanded": lambda: _values(1, 8)().expand(6, 8),
    "offset_table": lambda: _values(9, 8)()[3:],
    "transient_table": _values(6, 8),
    "literal_table": _values(6, 8),
    "order": lambda: torch.tensor([2, 0, 3, 1]),
    "transient_order": lambda: torch.tensor([2, 0, 3, 1]),
    "stencil": lambda: torch.arange(48).view(6, 8) % 3 == 0,
    "ones": lambda: torch.ones(8),
    "int_ones": lambda: torch.ones(8, dtype=torch.int32),
    "state": lambda: torch.zeros(6, 8),
    "transient_state": lambda: torch.zeros(6, 8),
    "image_state": lambda: torch.zeros(2, 4, 6, 8),
}
