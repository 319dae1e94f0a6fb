"""Tells whether two models have the same float weights, from a few bytes about each."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import torch

from ..protocol import Fields

SAMPLES, LEAST_LIKENESS = 256, 0.9
HALVES, CHECKSUMS = (torch.float16, torch.bfloat16), 2**64
# A weight's shape, a sample of it, a checksum in each half precision, and whether it is quantized.
WeightSample = tuple[list[int], Any, list[int], bool]


def digest_of_tensor(tensor: Any) -> str:
    """The SHA-256 of its bytes in memory order, which is how a program stores them."""
    in_memory_order = tensor.detach().permute(tensor.dim_order()).contiguous()
    return hashlib.sha256(in_memory_order.flatten().view(torch.uint8).numpy()).hexdigest()


def trained(tensors: Mapping[str, Any], parameters: Collection[str]) -> list[Any]:
    """The parameters and batch-norm statistics among a model's tensors, which are given by name.

    A matrix of bytes is a quantized weight. What its module holds with it, but for a bias, is
    scales and zero points, which no training chose.
    """
    packed: dict[str, Any] = {}
    for name, each in tensors.items():
        if each.dtype in (torch.int8, torch.uint8) and each.dim() > 1:
            owner = name.rpartition(".")[0]
            packed[owner] = max(packed.get(owner, each), each, key=torch.numel)
    return [*packed.values()] + [
        each
        for name, each in tensors.items()
        if name in parameters or ".running_" in f".{name}"
        if name.rpartition(".")[0] not in packed or name.endswith("bias")
    ]


def samples_of(weights: Iterable[Any]) -> list[WeightSample]:
    """Rounds each weight first, so that a model cast to half precision keeps its checksums."""
    codes = torch.randint(2**62, (2**16,), generator=torch.Generator().manual_seed(0))
    samples = []
    for weight in weights:
        is_plain = type(weight) in (torch.Tensor, torch.nn.Parameter)
        values = (weight if is_plain else weight.dequantize()).detach().flatten()
        sample = values[:: len(values) // SAMPLES | 1][:SAMPLES].float().clone()
        # A sum ignores the order of the values, and adds up when weights are joined.
        bits = (values.to(half).view(torch.uint16).int() for half in HALVES)
        sums = [int((each.bincount(minlength=len(codes)) * codes).sum()) for each in bits]
        is_quantized = not (is_plain and weight.is_floating_point())
        samples.append((list(weight.shape), sample, sums, is_quantized))
    return samples


def weights_beside(before: list[WeightSample], after: list[WeightSample]) -> Fields:
    """Fields of a Replay. Only a float value that the base lacks shows that the weights differ.

    A weight that is dropped, moved, permuted or quantized shows nothing of the kind.
    """
    gone, new = _without(before, after), _without(after, before)
    if not new:
        reordered = sum(_is_reordered(each, before) for each in after)
        return {"same_weights": True, "dropped_weights": len(gone), "reordered_weights": reordered}
    if any(_total(gone, half) == _total(new, half) for half in range(len(HALVES))):
        return {"same_weights": True}
    shapes = [shape for shape, _, _, is_quantized in gone if not is_quantized]
    # The base may hold a new float weight already, in a quantized form.
    may_be_hidden = len(shapes) < len(gone)
    is_seen = any(
        not is_quantized and (shape in shapes or not may_be_hidden)
        for shape, _, _, is_quantized in new
    )
    return {"same_weights": False if is_seen else None}


def _is_reordered(weight: WeightSample, others: list[WeightSample]) -> bool:
    _, sample, sums, _ = weight
    twins = [other for _, other, its_sums, _ in others if its_sums == sums]
    return bool(twins) and not any(torch.equal(sample, each) for each in twins)


def _total(samples: list[WeightSample], half: int) -> int:
    return sum(sums[half] for _, _, sums, _ in samples) % CHECKSUMS


def _without(samples: list[WeightSample], others: list[WeightSample]) -> list[WeightSample]:
    """Names and ties play no part. A quantized weight need only be very like its counterpart."""
    known = {each for _, _, sums, _ in others for each in sums}
    return [
        (shape, sample, sums, is_quantized)
        for shape, sample, sums, is_quantized in samples
        if known.isdisjoint(sums)
        and not any(
            torch.cosine_similarity(sample, other, 0) > LEAST_LIKENESS
            for its_shape, other, _, is_too in others
            if its_shape == shape and (is_quantized or is_too)
        )
    ]
