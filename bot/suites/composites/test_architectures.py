"""Whole blocks of real models, for what no table foresees."""

from typing import Any

import pytest
import torch

from .architectures import Decoder, InvertedResidual, ResidualBlock, UNet, VisionTransformer
from .parts import INPUTS, randomized
from .steps import Chain, Rows, cases, lower, lower_model

VISION = {
    "residual-image": (ResidualBlock, "image"),
    "residual-nhwc": (ResidualBlock, "nhwc"),
    "inverted_residual-image": (InvertedResidual, "image"),
    "unet-image": (UNet, "image"),
    "vit-image": (VisionTransformer, "image"),
}
RECURRENT: Rows = {
    "rnn_both_ways": lambda signal, rnn: rnn(signal[:, :2])[0] * 2,
    "gru": lambda signal, gru: gru(signal[:, :2])[0] * 2,
}


@pytest.mark.parametrize("name", VISION)
def test_vision(test_runner: Any, name: str) -> None:
    architecture, image = VISION[name]
    lower_model(test_runner, randomized(architecture()), (INPUTS[image](),))


def test_decoder(test_runner: Any) -> None:
    # A cache that has been written with a gradient cannot be copied.
    model = randomized(Decoder()).requires_grad_(False)
    lower_model(test_runner, model, (torch.tensor([[7, 2, 4]]), torch.arange(3)))


@cases(RECURRENT)
def test_recurrent(test_runner: Any, steps: Chain) -> None:
    lower(test_runner, steps)
