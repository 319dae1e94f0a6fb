"""Asks ExecuTorch's runtime what it has."""

import copy
import functools
import importlib
from types import ModuleType
from typing import Any

from torch.utils._pytree import tree_leaves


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


def absent_backends(program: Any) -> list[str]:
    bindings = runtime_bindings()
    plans = program.executorch_program.execution_plan
    used = {each.id for plan in plans for each in plan.delegates}
    return sorted(used - set(bindings._get_registered_backend_names())) if bindings else []


def absent_kernels(program: Any) -> list[str]:
    bindings = runtime_bindings()
    plans = program.executorch_program.execution_plan
    used = {kernel_name(each) for plan in plans for each in plan.operators}
    return sorted(used - set(bindings._get_operator_names())) if bindings else []


def kernel_name(kernel: Any) -> str:
    return f"{kernel.name}.{kernel.overload}" if kernel.overload else str(kernel.name)


def run(program: Any, inputs: Any) -> Any:
    bindings: Any = runtime_bindings()
    minimal = bindings.Verification.Minimal
    module = bindings._load_for_executorch_from_buffer(program.buffer, program_verification=minimal)
    return copy.deepcopy(module.run_method("forward", tuple(tree_leaves(inputs))))
