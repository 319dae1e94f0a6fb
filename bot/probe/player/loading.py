"""Loads a program from its files, and calls it as an app would."""

import contextlib
import dataclasses
import importlib
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import torch

from .. import runtime
from ..protocol import Fields, Kit
from .examples import Example, Examples
from .made_up_calls import PLAIN_VALUES, fits, made_up

# ExecuTorch's own kernels that its Python runtime registers only when these are imported.
KERNEL_MODULES = ("executorch.kernels.quantized", "executorch.extension.llm.custom_ops.custom_ops")


class Loadable:
    def __init__(self, kit: Kit) -> None:
        self.kit = kit
        self._copies: list[IO[bytes]] = []
        # Time on the CPU leaves out what other processes take, but also a device's work.
        is_on_cpu = set(kit.backends) <= {"XnnpackBackend"}
        self.clock = time.process_time if is_on_cpu else time.perf_counter
        self._path, self._data = kit.program, next(iter(kit.data_files), None)
        if kit.start:
            with Path(kit.program).open("rb") as file:
                file.seek(kit.start)
                self._path = self._written(file.read(kit.size))
        if len(kit.data_files) > 1:
            self._data = self._written(_joined(kit.data_files))

    def _written(self, content: bytes) -> str:
        self._copies.append(file := tempfile.NamedTemporaryFile())  # noqa: SIM115
        file.write(content)
        file.flush()
        return file.name

    def why_not_runnable(self) -> Fields | None:
        kit = self.kit
        loaders = [(importlib.import_module, name) for name in KERNEL_MODULES]
        for load, name in [*loaders, *((torch.ops.load_library, each) for each in kit.libraries)]:
            if runtime.why_not_runnable((), kit.kernels):
                with contextlib.suppress(Exception):  # its kernels are then named as missing
                    load(name)
        dtypes = {slot["dtype"] for slots in kit.inputs.values() for slot in slots}
        if unusual := {d for d in dtypes - PLAIN_VALUES.keys() if not hasattr(torch, d)}:
            return {"outcome": "lowered", "error": f"Python cannot pass it a {min(unusual)}"}
        return runtime.why_not_runnable(kit.backends, kit.kernels)

    def module(self, **options: Any) -> Any:
        """Loads it anew, since a call can leave state behind. A method loads at its first call.

        It loads by path, as apps do: a buffer would keep alive what the runtime has freed.
        """
        data = {"data_path": self._data} if self._data else {}
        return runtime.load(self._path, **options, **data)

    def answer(self, call: Example) -> list[Any]:
        return next(self.answers([call]))

    def answers(self, calls: list[Example]) -> Iterator[list[Any]]:
        module = self.module()
        return (list(module.run_method(call.method, passable(call.inputs))) for call in calls)

    def loads(self, method: str) -> bool:
        """The bindings cannot load a method without running it, but they name the step."""
        module = None
        try:
            with _silenced():
                module = self.module()
                module.plan_execute(method)
        except RuntimeError as error:
            return module is not None and "'load' failed" not in str(error)
        return True

    def examples(self) -> Examples:
        known = Examples.load(self.kit.examples) if self.kit.examples else Examples([])
        calls = []
        for method, slots in self.kit.inputs.items():
            given = [call for call in known.calls if call.method == method and fits(call, slots)]
            calls += given or [made_up(method, slots)]
        return known._replace(calls=calls)


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Keeps the runtime's words about a failure from being buried by those about our probing."""
    with os.fdopen(os.dup(2), "w") as original, Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)


def passable(inputs: list[Any]) -> list[Any]:
    """Copies the inputs, since a method can write to them."""
    return [_passable(each.clone()) if isinstance(each, torch.Tensor) else each for each in inputs]


def _passable(tensor: Any) -> Any:
    """The bindings take only two dim orders. The runtime reads the bytes in its own anyway."""
    if tensor.is_contiguous() or tensor.is_contiguous(memory_format=torch.channels_last):
        return tensor
    return tensor.permute(tensor.dim_order()).reshape(tensor.shape)


def _joined(files: list[str]) -> bytes:
    """An app can pass several .ptd files, but Python's bindings take one."""
    from executorch.exir._serialize._cord import Cord
    from executorch.exir._serialize.data_serializer import DataPayload
    from executorch.extension.flat_tensor.serialize.serialize import FlatTensorSerializer

    serializer, whole = FlatTensorSerializer(), DataPayload([], {})
    for file in files:
        part = serializer.deserialize(Cord(Path(file).read_bytes()))
        for key, entry in part.named_data.items():
            index = entry.buffer_index + len(whole.buffers)
            whole.named_data[key] = dataclasses.replace(entry, buffer_index=index)
        whole.buffers += part.buffers
    return bytes(serializer.serialize(whole))
