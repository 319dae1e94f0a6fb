"""Fingerprints the model, and compares the outputs with those of an untouched copy of it."""

import contextlib
import copy
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ..observed import fingerprints
from ..observed.collector import Collector
from ..observed.graphs import all_nodes
from ..observed.precision import Rounding, coarsest_precision
from ..player.distance import noisiest_db
from ..protocol import Fields

NEVER_POOR_DB = 50  # in any precision, so the calls that explain noise can be saved
ROUNDED_CALLS = 4  # one alone can miss a step that a lone value is close to


class Accuracy(Collector):
    fact = "accuracy"
    _float_model: "FloatModel | None" = None
    _precision = "float32"

    def before_export(self) -> Fields:
        self._float_model, inputs = FloatModel(self.seen.model), self.seen.inputs
        call_under = partial(self._float_model.call, inputs)
        return {"fingerprint": fingerprints.of_calls(inputs, call_under)}

    def after_lowering(self) -> Fields:
        self._precision = coarsest_precision(all_nodes(self.seen.methods))
        return {"precision": self._precision}

    def at_end(self) -> Fields:
        if not (self.seen.execution and self._float_model):
            return {}
        return self._float_model.accuracy(*self.seen.execution, self._precision, self.seen.inputs)


def noise_of(expected: Any, outputs: Any, rounded_calls: Callable[[], list[Any]]) -> Fields:
    decibels = noisiest_db(expected, outputs)
    if decibels is None or decibels > NEVER_POOR_DB:
        return {"snr_db": decibels}
    return {"snr_db": decibels, "steady_snr_db": noisiest_db(expected, outputs, rounded_calls())}


class FloatModel:
    def __init__(self, model: Any) -> None:
        self._model = copy.deepcopy(model).eval()
        self.calls = 1  # in a row, of which the last one answers

    def accuracy(self, inputs: Any, outputs: Any, precision: str, examples: Any) -> Fields:
        rounded = partial(self.rounded_calls, inputs, precision, examples)
        return noise_of(self.call(inputs, contextlib.nullcontext()), outputs, rounded)

    def rounded_calls(
        self, inputs: Any, precision: str, examples: Any, *, are_exact: bool = False
    ) -> list[Any]:
        rounding, rounded = Rounding(precision), []
        start = partial(rounding.start, are_exact=are_exact)
        with contextlib.suppress(Exception), torch.random.fork_rng(devices=[]):
            self.call(start(examples), rounding)  # as the suite calibrates on these
            for _ in range(ROUNDED_CALLS):
                rounded.append(self.call(start(inputs), rounding))
        return rounded

    def call(self, inputs: Any, mode: AbstractContextManager[Any]) -> Any:
        """Leaves the inputs and the model's buffers as they were."""
        state = copy.deepcopy(dict(self._model.named_buffers()))
        copies = [copy.deepcopy(inputs) for _ in range(self.calls)]
        # Otherwise torch.cond would compile its branches, and the mode with them.
        with torch.no_grad(), torch.compiler.set_stance("force_eager"), mode:
            *_, outputs = [self._model(*each) for each in copies]
        outputs = tree_map_only(torch.Tensor, torch.clone, outputs)  # one can be a buffer
        for name, buffer in self._model.named_buffers():
            buffer.data = state.get(name, buffer)
        return outputs
