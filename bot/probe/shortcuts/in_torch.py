"""The shortcuts inside torch."""

import contextlib
import copy
import functools
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..sharing.store import sharing_decompositions, sharing_exports
from . import trials
from .registry import stands_in_for, swap

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
WRITTEN_BY_REPR = {
    *(torch.fx.Node, int, float, bool, str, type(None)),
    *(torch.dtype, torch.device, torch.layout, torch.memory_format),
}


@stands_in_for(
    "torch._export.utils:_collect_all_valid_cia_ops",
    "torch._export.utils:_materialize_cpp_cia_ops",
    trial=trials.lowering,
)
def list_composite_ops_once(collect: Any, materialize: Any) -> None:
    """torch loads every composite op again for each operator namespace."""
    loaded: list[str] = []
    collecting = False

    def materialize_if_changed() -> None:
        if collecting:
            return
        registered = torch._C._dispatch_get_registrations_for_dispatch_key(COMPOSITE.name)
        if registered != loaded:
            materialize()
            loaded[:] = registered

    def collect_after_one_listing() -> Any:
        nonlocal collecting
        materialize_if_changed()
        collecting = True
        try:
            return collect()
        finally:
            collecting = False

    swap(materialize, materialize_if_changed)
    swap(collect, collect_after_one_listing)


@stands_in_for("torch._export.utils:_check_valid_to_preserve", trial=trials.lowering)
def read_each_schema_once(check: Any) -> None:
    """The answer depends on the op's schema alone, once the op has a kernel."""
    answers: dict[Any, bool] = {}

    def remembered(op: Any) -> bool:
        if op not in answers:
            if not hasattr(op, "_schema") or not torch._C._dispatch_has_kernel(op.name()):
                return bool(check(op))
            answers[op] = check(op)
        return answers[op]

    swap(check, remembered)


@stands_in_for(
    "torch.export.exported_program:_override_composite_implicit_decomp",
    "torch._subclasses.fake_impls:register_op_impl",
    "torch._subclasses.fake_impls:_deregister_op_impl",
    trial=trials.lowering,
)
def replay_kernel_overrides(override: Any, register: Any, deregister: Any) -> None:
    """Each decomposition builds the same ten kernels for each of hundreds of ops. Replays them."""
    fake_rules = sys.modules[register.__module__].op_implementations_dict
    recorded: dict[Any, tuple[dict[Any, Any], dict[Any, Any], Any]] = {}

    @contextlib.contextmanager
    def replaying(decompositions: dict[Any, Any]) -> Iterator[None]:
        before = {op: op.py_kernels.copy() for op in decompositions if op not in fake_rules}
        known = {op for op in before if op in recorded and recorded[op][0] == before[op]}
        with override({op: each for op, each in decompositions.items() if op not in known}):
            for op in before.keys() - known:
                recorded[op] = before[op], op.py_kernels.copy(), fake_rules[op]
            for op in known:
                op.py_kernels.update(recorded[op][1])
                op.py_kernels[COMPOSITE] = decompositions[op]
                op._dispatch_cache.clear()
                register(op)(recorded[op][2])
            try:
                yield
            finally:
                for op in known:
                    op.py_kernels.clear()
                    op.py_kernels.update(before[op])
                    op._dispatch_cache.clear()
                    deregister(op)

    swap(override, replaying)


@stands_in_for("torch.fx.traceback:NodeSource", trial=trials.lowering)
def share_node_history(node_source: Any) -> None:
    """Every pass deep-copies each node's whole history, which nothing ever changes."""
    node_source.__deepcopy__ = lambda self, memo: self


@stands_in_for("torch.fx.graph_module:_exec_with_source", trial=trials.lowering)
def compile_each_graph_once(execute: Any) -> None:
    """Most passes change nothing, and the same source is compiled after each."""
    compiled = functools.lru_cache(64)(compile)

    def named(code: CodeType, file: str) -> CodeType:
        constants = (named(c, file) if isinstance(c, CodeType) else c for c in code.co_consts)
        return code.replace(co_filename=file, co_consts=tuple(constants))

    def compile_cached(text: str, file: str, *arguments: Any, **keywords: Any) -> CodeType:
        return named(compiled(text, "", *arguments, **keywords), file)

    execute.__globals__["compile"] = compile_cached


@stands_in_for("torch.fx:Graph.python_code", "torch.fx.graph:CodeGen", trial=trials.lowering)
def write_each_graph_once(write: Any, plain: Any) -> None:
    """A graph's source is written again after each pass, though few passes change it."""
    written: dict[object, Any] = {}

    def write_cached(graph: Any, root_module: str, **options: Any) -> Any:
        is_plain = type(graph._codegen) is plain and vars(graph._codegen) == vars(plain())
        if not is_plain or any(options.values()):
            return write(graph, root_module, **options)
        key = root_module, *map(_as_written, graph.nodes)
        if key in written:
            return copy.copy(written[key])
        code = write(graph, root_module, **options)
        leaves = tree_leaves([(node.args, node.kwargs) for node in graph.nodes])
        if all(type(each) in WRITTEN_BY_REPR for each in leaves):
            if len(written) >= 64:
                del written[next(iter(written))]
            written[key] = copy.copy(code)
        return code

    torch.fx.Graph.python_code = write_cached


def _as_written(node: Any) -> tuple[object, ...]:
    traits = node.meta.get("is_wrapped"), node.meta.get("boxed_arg_indices"), not node.users
    return node.name, node.op, node.target, node.type, repr((node.args, node.kwargs, traits))


@stands_in_for(
    "torch._decomp.decompositions_for_rng:PhiloxStateTracker",
    "torch._functorch.config",
    trial=trials.lowering,
)
def leave_unused_generators(tracker: Any, config: Any) -> None:
    """Each decomposition makes two dozen fake tensors, for a feature that exports leave off."""
    reset = tracker.reset
    reset()
    tracker.reset = staticmethod(lambda: config.functionalize_rng_ops and reset())


@stands_in_for("torch.export._trace:_export", "torch.export:ExportedProgram", trial=trials.lowering)
def share_programs(export: Any, program: Any) -> None:
    """Sides and flows export the same models, and a backend the same patterns for each model."""
    swap(export, sharing_exports(export))
    program.run_decompositions = sharing_decompositions(program.run_decompositions)
