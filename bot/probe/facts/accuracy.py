"""Fingerprints the model, and compares the outputs with those of an untouched copy of it."""

import copy
import hashlib
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..observed.collector import Collector
from ..player.distance import noisiest_db
from ..protocol import Fields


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

    def before_export(self) -> Fields:
        self._float_model = FloatModel(self.seen.model)
        return {"fingerprint": self._float_model.fingerprint(self.seen.inputs)}

    def at_end(self) -> Fields:
        execution, model = self.seen.execution, self._float_model
        return {"snr_db": model.snr_db(*execution)} if execution and model else {}


class FloatModel:
    def __init__(self, model: Any) -> None:
        self._model = copy.deepcopy(model).eval()

    def fingerprint(self, inputs: Any) -> str:
        """Hashes the graph by tracing it: a quantized flow exports only what its quantizer made."""
        inputs = copy.deepcopy(inputs)
        state = copy.deepcopy(dict(self._model.named_buffers()))
        hasher = _CallHasher()
        hasher.add("inputs", inputs)
        with hasher:
            self._call(inputs)
        for name, buffer in self._model.named_buffers():
            buffer.data = state.get(name, buffer)
        return hasher.digest.hexdigest()[:16]

    def snr_db(self, inputs: Any, outputs: Any) -> float | None:
        return noisiest_db(self._call(copy.deepcopy(inputs)), outputs)

    def _call(self, inputs: Any) -> Any:
        # Otherwise torch.cond would compile its branches, and the hasher with them.
        with torch.no_grad(), torch.compiler.set_stance("force_eager"):
            return self._model(*inputs)
