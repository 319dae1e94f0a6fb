"""Tells whether two models have the same float weights, from a few bytes about each."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch

SAMPLES, LEAST_LIKENESS = 256, 0.9
# A weight's shape, a sample of it, and a digest in each half precision unless it is quantized.
WeightMark = tuple[list[int], Any, list[str]]


def marks_of(weights: Iterable[Any]) -> list[WeightMark]:
    """Rounds each weight first, so that a model cast to half precision keeps its marks."""
    marks = []
    for weight in weights:
        is_plain = type(weight) in (torch.Tensor, torch.nn.Parameter)
        values = (weight if is_plain else weight.dequantize()).detach().flatten()
        halves = (torch.float16, torch.bfloat16) if is_plain else ()
        rounded = (values.to(half).contiguous().view(torch.int16).numpy() for half in halves)
        sample = values[:: len(values) // SAMPLES | 1][:SAMPLES].float().clone()
        marks.append((list(weight.shape), sample, [hashlib.sha256(r).hexdigest() for r in rounded]))
    return marks


def same_weights(before: list[WeightMark], after: list[WeightMark]) -> bool:
    """Names and ties play no part. A quantized weight need only be very like its counterpart."""
    return _has_all(before, after) and _has_all(after, before)


def _has_all(marks: list[WeightMark], others: list[WeightMark]) -> bool:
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
        for shape, sample, digests in marks
    )
