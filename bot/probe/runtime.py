"""Asks ExecuTorch's runtime what it has, and what it ran."""

import functools
import importlib
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from types import ModuleType
from typing import Any

from torch.utils._pytree import tree_leaves

from .config import Event
from .errors import FactUnavailable

METHOD = "forward"


def _bindings() -> ModuleType | None:
    try:
        return importlib.import_module("executorch.extension.pybindings.portable_lib")
    except ImportError:
        return None  # every case then fails to run, and says why


@functools.cache
def use_one_thread() -> None:
    """There is a worker for each core already."""
    if reset := getattr(_bindings(), "_unsafe_reset_threadpool", None):
        reset(1)


def executes(tester: Any) -> bool:
    """Whether this runtime is what executes the tester's program."""
    run_artifact = type(tester.stages[tester.cur]).run_artifact
    return bool(run_artifact.__module__ == "executorch.backends.test.harness.stages.serialize")


def absent_backends(program: Any) -> list[str]:
    bindings = _bindings()
    used = {
        each.id for plan in program.executorch_program.execution_plan for each in plan.delegates
    }
    return sorted(used - set(bindings._get_registered_backend_names())) if bindings else []


def absent_kernels(program: Any) -> list[str]:
    bindings = _bindings()
    plans = program.executorch_program.execution_plan
    used = {_kernel_name(each) for plan in plans for each in plan.operators}
    return sorted(used - set(bindings._get_operator_names())) if bindings else []


def _kernel_name(kernel: Any) -> str:
    return f"{kernel.name}.{kernel.overload}" if kernel.overload else str(kernel.name)


def delegate_events(program: Any, inputs: Any, scratch: str) -> list[Event]:
    """Runs the program once more, with the event tracer on."""
    from executorch.devtools.etdump.serialize import deserialize_from_etdump_flatcc

    bindings: Any = _bindings()
    if not any(plan.delegates for plan in program.executorch_program.execution_plan):
        return []
    module = bindings._load_for_executorch_from_buffer(
        program.buffer, enable_etdump=True, program_verification=bindings.Verification.Minimal
    )
    module.run_method(METHOD, tuple(tree_leaves(inputs)))
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        file = Path(folder, "etdump")
        module.write_etdump_result_to_file(str(file))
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


def count_kernels(events: list[Event]) -> dict[str, int]:
    # XNNPACK numbers the kernels of one kind: "Add (ND) #2".
    return dict(sorted(Counter(re.sub(r" #\d+$", "", str(each["id"])) for each in events).items()))


def trace(program: Any, events: list[Event]) -> list[list[Any]]:
    """Each kernel and delegate call, the latter followed by the events inside it."""
    plan = next(plan for plan in program.executorch_program.execution_plan if plan.name == METHOD)
    handles, delegates = program.debug_handle_map[METHOD], program.delegate_map[METHOD]
    inside = defaultdict(list)
    for event in events:
        inside[event["instruction"]].append(event)

    steps: list[list[Any]] = []
    for index, instruction in enumerate(plan.chains[0].instructions):
        call, own_handles = instruction.instr_args, _handles(handles.get(index))
        if hasattr(call, "op_index"):
            steps.append(
                ["kernel", index, _kernel_name(plan.operators[call.op_index]), "", own_handles]
            )
        elif hasattr(call, "delegate_index"):
            backend = plan.delegates[call.delegate_index].id
            steps.append(["delegate", index, backend, backend, own_handles])
            by_id = delegates.get(index, {}).get("delegate_map") or {}
            for event in inside[index]:
                event_handles, data = _handles(by_id.get(event["id"])), event["data"][:256].hex()
                steps.append(["event", index, str(event["id"]), backend, event_handles, data])
    return steps


def _handles(handles: Any) -> list[int]:
    if handles is None:
        return []
    return [handles] if isinstance(handles, int) else list(handles)
