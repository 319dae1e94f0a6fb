"""Every shortcut inside torch and torchao. Each removes repeated work, and changes no result.

A shortcut applies only if the code that it stands in for has a digest listed here: that of torch
2.13.0, 2.14.1 or 2.15.0, or torchao 0.18.0. docs/speed.md says how to prove another.
"""

import contextlib
import copy
import functools
import gc
import hashlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .sharing.store import sharing_decompositions, sharing_exports

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
WRITTEN_BY_REPR = {
    *(torch.fx.Node, int, float, bool, str, type(None)),
    *(torch.dtype, torch.device, torch.layout, torch.memory_format),
}
Shortcut = Callable[..., None]
SHORTCUTS: list[tuple[Shortcut, tuple[str, ...], set[str]]] = []


def _stands_in_for(*names: str, digests: str) -> Callable[[Shortcut], None]:
    return lambda shortcut: SHORTCUTS.append((shortcut, names, set(digests.split())))


def source_digest(names: tuple[str, ...]) -> str:
    try:
        source = "".join(inspect.getsource(pkgutil.resolve_name(name)) for name in names)
    except Exception:
        return "absent"
    return hashlib.sha256(source.encode()).hexdigest()[:8]


def apply() -> list[str]:
    """Call it before ExecuTorch is imported. Returns the shortcuts that apply here."""
    gc.set_threshold(50_000, 10, 10)
    valid = [each for each in SHORTCUTS if source_digest(each[1]) in each[2]]
    for shortcut, names, _ in valid:
        shortcut(*map(pkgutil.resolve_name, names))
    return [shortcut.__name__ for shortcut, _, _ in valid]


def warm_up() -> None:
    """Does torch's lazy imports once, ahead of the forks."""
    with contextlib.suppress(Exception):  # a PR can break even this, and its cases will say so
        torch.export.export(torch.nn.ReLU(), (torch.ones(2),), strict=True).run_decompositions()


def _swap(original: Any, replacement: Any) -> None:
    attribute = original.__name__
    for name, module in list(sys.modules.items()):
        if name.startswith("torch") and getattr(module, "__dict__", {}).get(attribute) is original:
            setattr(module, attribute, replacement)


@_stands_in_for(
    "torch._export.utils:_collect_all_valid_cia_ops",
    "torch._export.utils:_materialize_cpp_cia_ops",
    "torch._export.utils:_collect_all_valid_cia_ops_for_namespace",
    digests="4dc703bd",
)
def list_composite_ops_once(collect: Any, materialize: Any, _: Any) -> None:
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

    _swap(materialize, materialize_if_changed)
    _swap(collect, collect_after_one_listing)


@_stands_in_for("torch._export.utils:_check_valid_to_preserve", digests="a2257722 7f73a8ad")
def read_each_schema_once(check: Any) -> None:
    """The answer depends on the op's schema alone, once the op has a kernel."""
    answers: dict[Any, bool] = {}

    def remembered(op: Any) -> bool:
        if op not in answers:
            if not hasattr(op, "_schema") or not torch._C._dispatch_has_kernel(op.name()):
                return bool(check(op))
            answers[op] = check(op)
        return answers[op]

    _swap(check, remembered)


@_stands_in_for(
    "torch.export.exported_program:_override_composite_implicit_decomp",
    "torch._subclasses.fake_impls:register_op_impl",
    "torch._subclasses.fake_impls:_deregister_op_impl",
    "torch._ops:OperatorBase.py_impl",
    digests="42f4ccbe f9475ef0",
)
def replay_kernel_overrides(override: Any, register: Any, deregister: Any, _: Any) -> None:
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

    _swap(override, replaying)


@_stands_in_for("torch.fx.traceback:NodeSource", digests="0e29c3d5 b5ed2f70")
def share_node_history(node_source: Any) -> None:
    """Every pass deep-copies each node's whole history, which nothing ever changes."""
    node_source.__deepcopy__ = lambda self, memo: self


@_stands_in_for("torch.fx.graph_module:_exec_with_source", digests="3a151076")
def compile_each_graph_once(execute: Any) -> None:
    """Most passes change nothing, and the same source is compiled after each."""
    loader = execute.__globals__["_loader"]
    compiled = functools.lru_cache(32)(lambda text: compile(text, "", "exec", dont_inherit=True))

    def named(code: CodeType, file: str) -> CodeType:
        constants = (named(c, file) if isinstance(c, CodeType) else c for c in code.co_consts)
        return code.replace(co_filename=file, co_consts=tuple(constants))

    def execute_cached(text: str, namespace: dict[str, Any], co_fields: Any = None) -> None:
        exec(named(compiled(text), loader.cache(text, namespace, co_fields)), namespace)

    _swap(execute, execute_cached)


@_stands_in_for("torch.fx:Graph.python_code", "torch.fx.graph:CodeGen", digests="8210db7f")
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
            if len(written) >= 32:
                del written[next(iter(written))]
            written[key] = copy.copy(code)
        return code

    torch.fx.Graph.python_code = write_cached


def _as_written(node: Any) -> tuple[object, ...]:
    traits = node.meta.get("is_wrapped"), node.meta.get("boxed_arg_indices"), not node.users
    return node.name, node.op, node.target, node.type, repr((node.args, node.kwargs, traits))


@_stands_in_for(
    "torchao.quantization.pt2e.utils:_get_aten_graph_module_for_pattern",
    "torchao.quantization.pt2e.export_utils:WrapperModule",
    digests="639b84a5",
)
def export_each_pattern_once(export: Any, wrapper: Any) -> None:
    """A quantizer exports the same patterns for every model. Core ML's has hundreds."""
    exported: dict[Any, Any] = {}

    def remembered(pattern: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        function = pattern.fn if type(pattern) is wrapper else _forward_of_core_mls(pattern)
        if keywords or not inspect.isfunction(function) or function.__defaults__:
            return export(pattern, inputs, *arguments, **keywords)
        captured = tuple(cell.cell_contents for cell in function.__closure__ or ())
        if not all(map(_is_constant, captured)) or not all(map(torch.is_tensor, inputs)):
            return export(pattern, inputs, *arguments)
        key = function.__code__, captured, arguments, tuple((t.shape, t.dtype) for t in inputs)
        if key not in exported:
            exported[key] = export(pattern, inputs, *arguments)
        return copy.deepcopy(exported[key])

    _swap(export, remembered)


def _forward_of_core_mls(pattern: Any) -> Any:
    """Core ML's patterns are modules with no state, whose class is made anew each time."""
    is_bare = ".coreml.quantizer." in type(pattern).__module__ and not pattern.state_dict()
    return type(pattern).forward if is_bare and not any(pattern.children()) else None


def _is_constant(value: Any) -> bool:
    is_torchs = inspect.isfunction(value) and value.__module__ == "torch.nn.functional"
    return value is None or type(value) is bool or inspect.isbuiltin(value) or is_torchs


@_stands_in_for(
    "torch.export._trace:_export",
    "torch.export:ExportedProgram",
    "torch.export.exported_program:_decompose_exported_program",
    "torch.fx.traceback:NodeSource",
    digests="402f16ab",
)
def share_programs(export: Any, program: Any, *_: Any) -> None:
    """Both sides, and most flows, export and decompose the same models in the same way."""
    _swap(export, sharing_exports(export))
    program.run_decompositions = sharing_decompositions(program.run_decompositions)
