"""Precision and signal to noise, on real graphs and tensors."""

import pytest

pytestmark = pytest.mark.suite


@pytest.fixture(scope="module")
def torch():
    import torch
    import torch.ao.quantization.fx._decomposed

    return torch


def precision_of(torch, function):
    from torch.fx.experimental.proxy_tensor import make_fx

    from bot.probe.observed.graphs import all_nodes
    from bot.probe.observed.precision import coarsest_precision

    return coarsest_precision(all_nodes(make_fx(function)(torch.ones(4))))


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [("float16", "float16"), ("bfloat16", "bfloat16"), ("float64", "float32"), ("int8", "float32")],
)
def test_a_cast_counts_only_if_it_is_to_a_narrow_float(torch, dtype, expected):
    assert precision_of(torch, lambda x: x.to(getattr(torch, dtype)).float()) == expected


@pytest.mark.parametrize(
    ("bits", "dtype", "expected"),
    [(4, "int8", "int4"), (8, "int8", "int8"), (16, "int16", "int16"), (32, "int32", "float32")],
)
def test_a_quantized_graph_has_the_precision_of_its_range(torch, bits, dtype, expected):
    quantize = torch.ops.quantized_decomposed.quantize_per_tensor
    arguments = 0.1, 0, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1, getattr(torch, dtype)
    assert precision_of(torch, lambda x: quantize(x, *arguments)) == expected


def test_a_useless_output_has_the_lowest_snr(torch):
    from bot.probe.facts.accuracy import FloatModel
    from bot.probe.player.distance import EXACT_DB

    def snr_db(x, outputs):
        return FloatModel(torch.nn.Identity()).accuracy((x,), outputs, "float32", (x,))["snr_db"]

    x = torch.ones(2, 3)
    assert snr_db(x, [x]) == EXACT_DB
    for outputs in ([x.T], [x * torch.nan], [x * torch.inf], []):
        assert snr_db(x, outputs) == -EXACT_DB
    assert snr_db(x * torch.nan, [x * torch.nan]) == -EXACT_DB


@pytest.mark.parametrize(("scale", "is_explained"), [(200, True), (0.001, True), (1, False)])
def test_calibration_explains_noise_only_on_inputs_unlike_the_examples(torch, scale, is_explained):
    from bot.probe.facts.accuracy import FloatModel

    x = torch.randn(256, generator=torch.Generator().manual_seed(1))
    fields = FloatModel(torch.nn.Identity()).accuracy((x,), [x / 5], "int8", (scale * x,))
    assert fields == {"snr_db": 1.9, "steady_snr_db": 200 if is_explained else 1.9}
