"""Keeps the inputs that a test's program ran on, so that both sides can be given the same."""

from typing import Any

from torch.utils._pytree import tree_leaves

from ..observed.collector import Collector
from ..player.examples import EXAMPLE, Example, Examples, resized
from ..player.weight_samples import WeightSample, samples_of, trained
from ..protocol import Fields


def _trained(model: Any) -> list[Any]:
    parameters = dict(model.named_parameters())
    return trained(parameters | dict(model.named_buffers()), parameters)


class KeptInputs(Collector):
    fact = "replay"
    _weights: list[WeightSample] | None = None

    def before_export(self) -> Fields:
        if self.seen.is_replayed:
            self._weights = samples_of(_trained(self.seen.model))
        return {}

    def at_end(self) -> Fields:
        seen = self.seen
        if not (seen.is_replayed and seen.execution and seen.ran_here):
            return {}
        call = Example("forward", EXAMPLE, list(map(resized, tree_leaves(seen.execution[0]))))
        return {"examples": Examples([call], {"forward": self._weights}).save(seen.config.scratch)}
