"""Fingerprints the model, and compares the outputs with those of an untouched copy of it."""

import contextlib
import copy
import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ..observed.collector import Collector
from ..observed.graphs import all_nodes
from ..observed.precision import Rounding, coarsest_precision
from ..player.distance import noisiest_db
from ..protocol import Fields

NEVER_POOR_DB = 50  # in any precision, so the calls that explain noise can be saved
ROUNDED_CALLS = 4  # one alone can miss a step that a lone value is close to


def _signature(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{value.dtype}{tuple(value.shape)}"
    is_plain = isinstance(value, (bool, int, float, str, torch.dtype)) or value is None
    return repr(value) if is_plain else type(value).__name__


class _CallHasher(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.digest = hashlib.sha256()

    def add(self, name: str, values: Any) -> None:
        self.digest.update(f"{name}{[_signature(leaf) for leaf in tree_leaves(values)]}".encode())

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        # Questions about a tensor, such as its rank, are no part of the graph.
        if any(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(result)):
            self.add(getattr(function, "__name__", ""), (args, kwargs or {}))
        return result


class Accuracy(Collector):
    fact = "accuracy"
    _float_model: "FloatModel | None" = None
    _precision = "float32"

    def before_export(self) -> Fields:
        self._float_model = FloatModel(self.seen.model)
        return {"fingerprint": self._float_model.fingerprint(self.seen.inputs)}

    def after_lowering(self) -> Fields:
        self._precision = coarsest_precision(all_nodes(self.seen.methods))
        return {"precision": self._precision}

    def at_end(self) -> Fields:
        execution, model = self.seen.execution, self._float_model
        return model.accuracy(*execution, self._precision) if execution and model else {}


class FloatModel:
    def __init__(self, model: Any) -> None:
        self._model = copy.deepcopy(model).eval()

    def fingerprint(self, inputs: Any) -> str:
        """Hashes the graph by tracing it: a quantized flow exports only what its quantizer made."""
        hasher = _CallHasher()
        hasher.add("inputs", inputs)
        self._call(inputs, hasher)
        return hasher.digest.hexdigest()[:16]

    def accuracy(self, inputs: Any, outputs: Any, precision: str) -> Fields:
        expected, rounded = self._call(inputs, contextlib.nullcontext()), []
        decibels = noisiest_db(expected, outputs)
        if decibels is None or decibels > NEVER_POOR_DB:
            return {"snr_db": decibels}
        rounding = Rounding(precision)
        with contextlib.suppress(Exception), torch.random.fork_rng(devices=[]):
            for _ in range(ROUNDED_CALLS):
                rounded.append(self._call(rounding.rounded(inputs), rounding))
        return {"snr_db": decibels, "steady_snr_db": noisiest_db(expected, outputs, rounded)}

    def _call(self, inputs: Any, mode: AbstractContextManager[Any]) -> Any:
        """Leaves the inputs and the model's buffers as they were."""
        inputs, state = copy.deepcopy((inputs, dict(self._model.named_buffers())))
        # Otherwise torch.cond would compile its branches, and the mode with them.
        with torch.no_grad(), torch.compiler.set_stance("force_eager"), mode:
            outputs = self._model(*inputs)
        outputs = tree_map_only(torch.Tensor, torch.clone, outputs)  # one can be a buffer
        for name, buffer in self._model.named_buffers():
            buffer.data = state.get(name, buffer)
        return outputs
