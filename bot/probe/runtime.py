"""Asks ExecuTorch's runtime what it has."""

import copy
import functools
import importlib
import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from torch.utils._pytree import tree_leaves

from .errors import FactUnavailable
from .protocol import Fields


def runtime_bindings() -> ModuleType | None:
    try:
        return importlib.import_module("executorch.extension.pybindings.portable_lib")
    except ImportError:
        return None  # every case then fails to run, and says why


@functools.cache
def use_one_thread() -> None:
    """Limits the runtime to one thread, since there is a worker for each core already."""
    if reset := getattr(runtime_bindings(), "_unsafe_reset_threadpool", None):
        reset(1)


def executes(tester: Any) -> bool:
    """Whether this runtime is what executes the tester's program."""
    run_artifact = type(tester.stages[tester.cur]).run_artifact
    return bool(run_artifact.__module__ == "executorch.backends.test.harness.stages.serialize")


def why_not_runnable(backends: Iterable[str], kernels: Iterable[str]) -> Fields | None:
    """The outcome of a program that needs something which this runtime lacks."""
    if not (bindings := runtime_bindings()):
        return None
    if absent := sorted(set(backends) - set(bindings._get_registered_backend_names())):
        return {"outcome": "lowered", "error": f"the runtime lacks {', '.join(absent)}"}
    if absent := sorted(set(kernels) - set(bindings._get_operator_names())):
        return {"outcome": "no_kernel", "error": f"no portable kernel for {', '.join(absent)}"}
    return None


def kernel_name(kernel: Any) -> str:
    return f"{kernel.name}.{kernel.overload}" if kernel.overload else str(kernel.name)


def load(program: bytes | str, **options: Any) -> Any:
    """Takes a program's content or its path."""
    bindings: Any = runtime_bindings()
    options["program_verification"] = bindings.Verification.Minimal
    if isinstance(program, str):
        return bindings._load_for_executorch(program, **options)
    return bindings._load_for_executorch_from_buffer(program, **options)


def run(program: Any, inputs: Any, calls: int = 1) -> Any:
    """Returns the last call's outputs."""
    loaded = load(program.buffer)
    for _ in range(calls - 1):
        loaded.run_method("forward", tuple(tree_leaves(copy.deepcopy(inputs))))
    return copy.deepcopy(loaded.run_method("forward", tuple(tree_leaves(inputs))))


def delegate_events(traced: Any, scratch: str) -> list[Fields]:
    """What the delegates logged, in a module or program that ran with the event tracer on."""
    from executorch.devtools.etdump.serialize import deserialize_from_etdump_flatcc

    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        file = Path(folder, "etdump")
        traced.write_etdump_result_to_file(str(file))
        if not file.exists() or not file.stat().st_size:
            raise FactUnavailable("this runtime writes no ETDump")
        dump = deserialize_from_etdump_flatcc(file.read_bytes())
    profiled = [each.profile_event for run in dump.run_data for each in run.events or []]
    return [
        {
            "instruction": event.instruction_id,
            "id": event.delegate_debug_id_str or event.delegate_debug_id_int,
            "data": bytes(event.delegate_debug_metadata or b""),
        }
        for event in profiled
        if event and (event.delegate_debug_id_str or event.delegate_debug_id_int not in (None, -1))
    ]


def kernel_counts(events: Iterable[Fields]) -> dict[str, int]:
    # XNNPACK numbers the kernels of one kind: "Add (ND) #2".
    names = (re.sub(r" #\d+$", "", str(event["id"])) for event in events)
    return dict(sorted(Counter(names).items()))
