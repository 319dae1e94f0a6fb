"""Arithmetic, distances and the samples of weights, against torch itself."""

import copy

import pytest

pytestmark = pytest.mark.suite


def test_multiply_accumulates_agree_with_torchs_counter():
    import torch
    from torch import nn
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    from bot.probe.facts.compute import _macs

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.convolutions = nn.Sequential(
                nn.Conv2d(4, 6, 3, groups=2, stride=2), nn.ConvTranspose2d(6, 4, 2, stride=2)
            )
            self.linear = nn.Linear(8, 5)

        def forward(self, x):
            x = nn.functional.interpolate(self.convolutions(x), (8, 8), mode="bilinear")
            y = self.linear(x)
            return nn.functional.scaled_dot_product_attention(x, x, y) @ y.mT

    model, inputs = Model(), (torch.randn(2, 4, 9, 9),)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(*inputs)
    program = torch.export.export(model, inputs)
    for each in (program, program.run_decompositions()):
        nodes = [node for node in each.graph.nodes if node.op == "call_function"]
        assert 2 * sum(map(_macs, nodes)) == counter.get_total_flops()


def test_weights_are_the_same_through_a_cast_a_tie_or_quantizing():
    import torch
    from torchao.quantization import Int8WeightOnlyConfig, quantize_

    from bot.probe.player.weight_samples import samples_of, weights_beside

    model = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.Linear(32, 8))
    quantized, tuned = copy.deepcopy(model), copy.deepcopy(model)
    quantize_(quantized, Int8WeightOnlyConfig())
    tuned[1].bias.data += 0.01

    def is_same(other):
        before, after = samples_of(model.parameters()), samples_of(other.parameters())
        return weights_beside(before, after)["same_weights"]

    assert is_same(copy.deepcopy(model).half()) and is_same(copy.deepcopy(model).bfloat16())
    assert is_same(quantized) and is_same(torch.nn.Sequential(model, copy.deepcopy(model)))
    stranger = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.Linear(32, 8))
    quantize_(stranger, Int8WeightOnlyConfig())
    for ours, theirs in zip(model, stranger, strict=True):
        theirs.bias = ours.bias
    # A broken quantizer looks just like this, so it is no proof of new weights.
    assert is_same(stranger) is None
    assert is_same(tuned) is is_same(torch.nn.Sequential(model, torch.nn.Linear(8, 8))) is False
    fused = torch.nn.Linear(32, 40)
    fused.weight.data = torch.cat([layer.weight for layer in model]).flip(1)
    fused.bias.data = torch.cat([layer.bias for layer in model])
    assert is_same(model[0]) and is_same(fused)


def test_distances():
    import torch

    from bot.probe.player.distance import distance, furthest

    scores = torch.tensor([[1.0, 0.0, 0.0]])
    assert distance(scores, scores * 1.1) == (20.0, "")
    assert distance(scores, scores.flip(1))[1] == "its top-1 is 2, and was 0"
    assert distance(scores, scores / 0) == (-200, "it holds NaN")
    assert distance(torch.tensor([207]), torch.tensor([208]))[0] == 0
    ranks = torch.arange(20)
    tied = ranks[[1, 0, *range(2, 20)]]
    assert furthest([scores, ranks], [scores * 1.01, tied], "it")[0] == 40
    assert furthest([scores, ranks], [scores, ranks.flip(0)], "it")[0] == 0
    assert distance(torch.empty(0), torch.empty(0))[0] == 200
