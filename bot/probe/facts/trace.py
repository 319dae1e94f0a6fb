"""What the runtime ran, and which of the model's ops each step came from."""

import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from torch.utils._pytree import tree_leaves

from ..collector import Collector
from ..errors import FactUnavailable
from ..graphs import all_nodes, op_name
from ..protocol import Fields
from ..runtime import kernel_name, runtime_bindings

METHOD = "forward"


class Kernels(Collector):
    fact = "kernels"

    def at_end(self) -> Fields:
        seen = self.seen
        if not (seen.execution and seen.ran_here):
            return {}  # a simulator has no event tracer to ask
        if not seen.may_trace:
            raise FactUnavailable("the runtime could not be traced")
        seen.journal({"in_etdump": True})
        seen.events = _delegate_events(seen.program, seen.execution[0], seen.config.scratch)
        # XNNPACK numbers the kernels of one kind: "Add (ND) #2".
        names = (re.sub(r" #\d+$", "", str(event["id"])) for event in seen.events)
        return {"delegate_kernels": dict(sorted(Counter(names).items()))}


class Handles(Collector):
    fact = "handles"

    def after_lowering(self) -> Fields:
        ops = {node.meta.get("debug_handle"): op_name(node) for node in all_nodes(self.seen.graph)}
        return {"source_ops": {handle: op for handle, op in ops.items() if handle is not None}}

    def at_end(self) -> Fields:
        program = self.seen.program
        return {} if program is None else {"trace": _trace(program, self.seen.events)}


def _delegate_events(program: Any, inputs: Any, scratch: str) -> list[Fields]:
    """Runs the program once more, with the event tracer on."""
    from executorch.devtools.etdump.serialize import deserialize_from_etdump_flatcc

    bindings: Any = runtime_bindings()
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


def _trace(program: Any, events: list[Fields]) -> list[list[Any]]:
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
            name = kernel_name(plan.operators[call.op_index])
            steps.append(["kernel", index, name, "", own_handles])
        elif hasattr(call, "delegate_index"):
            backend = plan.delegates[call.delegate_index].id
            steps.append(["delegate", index, backend, backend, own_handles])
            by_id = delegates.get(index, {}).get("delegate_map") or {}
            for event in inside[index]:
                event_handles, data = _handles(by_id.get(event["id"])), event["data"][:256].hex()
                steps.append(["event", index, str(event["id"]), backend, event_handles, data])
    return steps


def _handles(handles: Any) -> list[int]:
    return [handles] if isinstance(handles, int) else list(handles or ())
