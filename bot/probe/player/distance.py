"""How far apart two sets of outputs are, as a ratio of signal to noise in decibels."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..protocol import LEAST_MASK

# Stands for "no noise", which JSON cannot write as infinity.
EXACT_DB = 200.0
HALF_WRONG_DB, UNSTEADY_MARGIN_DB = 6, 6
ZERO = 1e-6  # beside an output that is all zeros, less than this is rounding


def tensors_of(values: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def noisiest_db(expected: Any, outputs: Any, rounded: Sequence[Any] = ()) -> float | None:
    """The ratio of a program's noisiest float output, if any. A wrong shape counts as all noise.

    Each of `rounded` is the model's own answer under rounding noise. An output does not count if
    one of them is about as far out.
    """
    ratios = _each_db(expected, outputs)
    for answer in rounded:
        both = zip(ratios, _each_db(expected, answer), strict=False)
        ratios = [EXACT_DB if ours >= own - UNSTEADY_MARGIN_DB else ours for ours, own in both]
    return round(min(ratios), 1) if ratios else None


def _each_db(expected: Any, outputs: Any) -> list[float]:
    signals = tensors_of(expected)
    # The runtime returns mutated inputs ahead of the model's own outputs.
    actual = tensors_of(outputs)[-len(signals) :] if signals else []
    if [each.shape for each in actual] != [each.shape for each in signals]:
        return [-EXACT_DB] * len(signals)
    pairs = zip(signals, actual, strict=True)
    return [_snr_db(signal, measured) for signal, measured in pairs if signal.is_floating_point()]


def is_integer(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype in (torch.int32, torch.int64)


def is_label(tensor: Any) -> bool:
    """A class or a token is right or wrong, never near. Bytes hold quantized values instead."""
    return tensor.dtype == torch.bool or is_integer(tensor)


def furthest(before: list[Any], after: list[Any], where: str) -> tuple[float, str] | None:
    """The distance of one call's furthest output, and words for it, if any can be compared."""
    numbers = torch.Tensor | int | float
    pairs = {
        index: list(map(torch.as_tensor, both))
        for index, both in enumerate(zip(before, after, strict=False))
        if all(isinstance(each, numbers) for each in both)
    }
    has_values = not all(is_label(old) for old, _ in pairs.values())
    found = []
    for index, (old, new) in pairs.items():
        decibels, words = distance(old, new)
        # Near ties reorder a few labels, and then the scores beside them are the better guide.
        if not (has_values and is_label(old) and decibels > HALF_WRONG_DB):
            found.append((decibels, f"output {index} on {where}" + (f"; {words}" if words else "")))
    return min(found, key=lambda each: each[0], default=None)


def distance(before: Any, after: Any) -> tuple[float, str]:
    """How far apart one output is on the two sides, and what a person would notice of it."""
    if before.shape != after.shape:
        return -EXACT_DB, f"its shape is `{list(after.shape)}`, and was `{list(before.shape)}`"
    if torch.allclose(before.double(), after.double(), rtol=0, atol=0, equal_nan=True):
        return EXACT_DB, ""
    if is_label(before):
        wrong, count = int((before != after).sum()), before.numel()
        return round(20 * math.log10(count / wrong), 1), f"{wrong:,} of its {count:,} values differ"
    old, new = int(before.argmax()), int(after.argmax())
    is_one_row = before.dim() > 0 and before.numel() == before.shape[-1]
    words = f"its top-1 is {new}, and was {old}" if is_one_row and old != new else ""
    is_new_nan = after.isnan().any() and not before.isnan().any()
    return round(_snr_db(before, after), 1), "it holds NaN" if is_new_nan else words


def _snr_db(signal: Any, measured: Any) -> float:
    signal, measured = signal.double(), measured.double()
    # A mask that both have would drown out any noise in the values beside it.
    finite = signal.isfinite() & ~((signal <= -LEAST_MASK) & (signal == measured))
    # A model that gives only NaN agrees with its program, and is still of no use.
    if signal.numel() and signal.isnan().all():
        return -EXACT_DB
    power = float(signal[finite].square().sum())
    noise = float((signal - measured)[finite].square().sum())
    if noise == 0 or (power == 0 and noise < ZERO**2 * signal.numel()):
        return EXACT_DB
    if power == 0 or not math.isfinite(noise):
        return -EXACT_DB
    return max(-EXACT_DB, min(EXACT_DB, 10 * (math.log10(power) - math.log10(noise))))
