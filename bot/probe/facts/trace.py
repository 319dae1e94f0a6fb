"""What the runtime ran, and which of the model's ops each step came from."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from torch.utils._pytree import tree_leaves

from ..errors import FactUnavailable
from ..observed.collector import Collector
from ..observed.graphs import all_nodes, op_name
from ..protocol import Fields
from ..runtime import delegate_events, kernel_counts, kernel_name, load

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
        return {"delegate_kernels": kernel_counts(seen.events)}


class Handles(Collector):
    fact = "handles"

    def after_lowering(self) -> Fields:
        nodes = all_nodes(self.seen.methods[_traced_method(self.seen.methods)].graph_module)
        ops = {node.meta.get("debug_handle"): op_name(node) for node in nodes}
        return {"source_ops": {handle: op for handle, op in ops.items() if handle is not None}}

    def at_end(self) -> Fields:
        program = self.seen.program
        return {} if program is None else {"trace": _trace(program, self.seen.events)}


def _delegate_events(program: Any, inputs: Any, scratch: str) -> list[Fields]:
    """Runs the program once more, with the event tracer on."""
    if not any(plan.delegates for plan in program.executorch_program.execution_plan):
        return []
    module = load(program.buffer, enable_etdump=True)
    module.run_method(METHOD, tuple(tree_leaves(inputs)))
    return delegate_events(module, scratch)


def _traced_method(names: Collection[str]) -> str:
    return METHOD if METHOD in names else min(names)


def _trace(program: Any, events: list[Fields]) -> list[list[Any]]:
    """Each kernel and delegate call, the latter followed by the events inside it."""
    method = _traced_method(program.methods)
    plan = next(plan for plan in program.executorch_program.execution_plan if plan.name == method)
    handles, delegates = program.debug_handle_map[method], program.delegate_map[method]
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
