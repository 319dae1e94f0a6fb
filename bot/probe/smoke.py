"""The least that a flow must be able to do. If it cannot, its other results mean little."""

from typing import Any

import torch


def test_smoke(test_runner: Any) -> None:
    test_runner.lower_and_run_model(
        torch.nn.Linear(4, 4), (torch.randn(2, 4),), generate_random_test_inputs=False
    )
