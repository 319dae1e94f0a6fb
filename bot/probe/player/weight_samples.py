"""Tells whether two models have the same float weights, from a few bytes about each."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch

SAMPLES, LEAST_LIKENESS = 256, 0.9
# A weight's shape, a sample of it, and a digest in each half precision unless it is quantized.
WeightSample = tuple[list[int], Any, list[str]]


def digest_of_tensor(tensor: Any) -> str:
    """The SHA-256 of its bytes in memory order, which is how a program stores them."""
    in_memory_order = tensor.detach().permute(tensor.dim_order()).contiguous()
    return hashlib.sha256(in_memory_order.flatten().view(torch.uint8).numpy()).hexdigest()


def samples_of(weights: Iterable[Any]) -> list[WeightSample]:
    """Rounds each weight first, so that a model cast to half precision keeps its samples."""
    samples = []
    for weight in weights:
        is_plain = type(weight) in (torch.Tensor, torch.nn.Parameter)
        values = (weight if is_plain else weight.dequantize()).detach().flatten()
        halves = (torch.float16, torch.bfloat16) if is_plain else ()
        sample = values[:: len(values) // SAMPLES | 1][:SAMPLES].float().clone()
        samples.append(
            (list(weight.shape), sample, [digest_of_tensor(values.to(h)) for h in halves])
        )
    return samples


def same_weights(before: list[WeightSample], after: list[WeightSample]) -> bool:
    """Names and ties play no part. A quantized weight need only be very like its counterpart."""
    return _has_all(before, after) and _has_all(after, before)


def _has_all(samples: list[WeightSample], others: list[WeightSample]) -> bool:
    known = {digest for _, _, digests in others for digest in digests}
    by_shape = defaultdict(list)
    for shape, sample, digests in others:
        by_shape[str(shape)].append((sample, digests))
    return all(
        not known.isdisjoint(digests)
        or any(
            torch.cosine_similarity(sample, other, 0) > LEAST_LIKENESS
            for other, its_digests in by_shape[str(shape)]
            if not (digests and its_digests)
        )
        for shape, sample, digests in samples
    )
