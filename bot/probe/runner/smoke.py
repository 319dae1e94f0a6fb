"""The least that a flow must be able to do. If it cannot, its other results mean little."""

from typing import Any

import torch


class Residual(torch.nn.Module):  # type: ignore[misc]
    """Every backend takes one of these two ops, so the case also shows if its runtime is there."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)

    def forward(self, x: Any) -> Any:
        return self.linear(x) + x


def test_smoke(test_runner: Any) -> None:
    inputs = (torch.randn(2, 4),)
    test_runner.lower_and_run_model(Residual(), inputs, generate_random_test_inputs=False)
