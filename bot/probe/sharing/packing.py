"""Turns an exported program into bytes and back, with no weights and nothing of one process.

torch's own serializers drop or rebuild metadata on which a PTE's bytes depend.
"""

import copy
import functools
import io
import itertools
import pickle
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.fx.node import map_aggregate, map_arg
from torch.fx.traceback import NodeSource

SCRATCH = "<scratch>"
COUNTERS = ("seq_nr", "dynamo_compile_id")  # they count what the process did before
MODE_FLAGS = ("allow_fallback_kernels", "allow_non_fake_inputs", "static_shapes")
_unused_ids = itertools.count(-1, -1)


class Unshareable(Exception):
    """Something that a key cannot cover, or that would not come back the same."""


@dataclass(frozen=True)
class NodeName:
    name: str


@dataclass
class Given:
    """What a call was given. Its result names these by their places, and holds none of them."""

    scratch: str
    tensors: list[Any] = field(default_factory=list)
    graphs: list[int] = field(default_factory=list)  # the ids in nodes' histories
    fake_mode: Any = None


class Packer(pickle.Pickler):
    """Packing a key adds tensors to `given`. Packing a result may only refer to those."""

    def __init__(self, given: Given, is_key: bool) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file)
        self.fast = is_key  # equal values then give equal bytes, whichever are the same object
        self._given, self._is_key = given, is_key
        self._graphs = given.graphs if is_key else list(given.graphs)
        self._fake_mode = given.fake_mode
        self._numbers: dict[object, int] = {}

    def packed(self, value: object) -> bytes:
        self.dump(value)
        return self._file.getvalue()

    def number(self, identity: object) -> int:
        return self._numbers.setdefault(identity, len(self._numbers))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FakeTensor):
            return _fake_tensor, self._fake_tensor(value)
        if isinstance(value, torch.Tensor):
            return _tensor, self._tensor(value)
        if isinstance(value, NodeSource.NodeInfo):
            if value.graph_id not in self._graphs:
                self._graphs.append(value.graph_id)
            return _node_info, (value.name, value.target, self._graphs.index(value.graph_id))
        if isinstance(value, NodeSource):
            state = vars(value) | {"_dict": None, "_action_string": None}
            return object.__new__, (NodeSource,), state
        if isinstance(value, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
            return _operator_parts(value)
        if isinstance(value, ExportedProgram):
            return _program, self._program(value)
        if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool | Node | GraphModule):
            raise Unshareable(type(value))
        return NotImplemented

    def _layout(self, tensor: Any) -> tuple[Any, ...]:
        is_plain = type(tensor) in (FakeTensor, torch.Tensor, torch.nn.Parameter)
        if not is_plain or tensor.is_quantized or tensor.is_conj() or tensor.is_neg():
            raise Unshareable(type(tensor))
        storage = tensor.untyped_storage()
        place = self.number(storage._cdata), storage.nbytes(), tensor.storage_offset()
        return *place, tensor.shape, tensor.stride(), tensor.dtype, tensor.device

    def _fake_tensor(self, tensor: Any) -> tuple[Any, ...]:
        mode = self._fake_mode = self._fake_mode or tensor.fake_mode
        if tensor.fake_mode is not mode or tensor.constant is not None:
            raise Unshareable("a fake tensor")
        if self._is_key:
            self._given.fake_mode = mode
        flags = {name: getattr(mode, name) for name in MODE_FLAGS}
        traits = tensor.requires_grad, isinstance(tensor, torch.nn.Parameter)
        return (flags, mode.shape_env.settings), *traits, *self._layout(tensor)

    def _tensor(self, tensor: Any) -> tuple[Any, ...]:
        known = self._given.tensors
        place = next((n for n, each in enumerate(known) if each is tensor), len(known))
        if not self._is_key:
            if place == len(known):
                raise Unshareable("a new tensor, which could come from the values of another")
            return (place,)
        known[place : place + 1] = [tensor]
        value = tensor.tolist() if tensor.numel() <= 1 else None  # tracing can read just these
        extras = _without(vars(tensor), "_dynamo_static_input_type")  # an export leaves that
        return place, type(tensor), tensor.requires_grad, value, extras, *self._layout(tensor)

    def _program(self, program: Any) -> tuple[Any, ...]:
        module, graph = program.graph_module, program.graph
        hooks = module._create_node_hooks, module._erase_node_hooks, module._replace_hooks
        if any(hooks) or module._modules or type(graph._codegen) is not torch.fx.CodeGen:
            raise Unshareable("not a flat graph")
        if self._is_key:
            self._graphs.append(id(graph))
        nodes = [
            (
                (node.op, node.target, node.name, node.type),
                map_arg((node.args, node.kwargs), lambda each: NodeName(each.name)),
                [user.name for user in node.users],
                self._meta(node.meta),
            )
            for node in graph.nodes
        ]
        names = sorted(graph._graph_namespace._used_names), graph._graph_namespace._base_count
        of_graph = {name: getattr(graph, name) for name in ("_tracer_cls", "_co_fields")}
        of_module = _without(vars(module), "_graph", "_code", "_lineno_map", "_prologue_start")
        of_module["meta"] = self._meta(module.meta)
        return nodes, names, of_graph, of_module, _without(vars(program), "_graph_module")

    def _meta(self, meta: dict[str, Any]) -> dict[str, Any]:
        meta = _without(meta, *(COUNTERS if self._is_key else ()))
        if trace := meta.get("stack_trace"):
            meta["stack_trace"] = trace.replace(self._given.scratch, SCRATCH)
        return meta


def _without(values: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


@dataclass
class _Loading:
    given: Given
    storages: dict[int, Any] = field(default_factory=dict)
    graphs: dict[int, int] = field(default_factory=dict)


_loading: list[_Loading] = []


def unpacked(content: bytes, given: Given) -> Any:
    _loading.append(_Loading(given, graphs=dict(enumerate(given.graphs))))
    try:
        return pickle.loads(content)
    finally:
        _loading.pop()


def _operator_parts(op: Any) -> tuple[Any, ...]:
    # ExecuTorch asks for the overload "", which is another object than "default".
    for name in (str(op), str(op).removesuffix("default")):
        registered = _operator(name)
        if op is registered:
            return _operator, (name, str(getattr(op, "_schema", "")))
        if op._op is registered._op:  # tracing leaves copies, and a copy does not equal its op
            return copy.copy, (registered,)
    raise Unshareable(op)


def _operator(name: str, schema: str = "") -> Any:
    return functools.reduce(getattr, name.split("."), torch.ops)


def _tensor(place: int) -> Any:
    return _loading[-1].given.tensors[place]


def _node_info(name: str, target: str, graph: int) -> Any:
    return NodeSource.NodeInfo(
        name, target, _loading[-1].graphs.setdefault(graph, next(_unused_ids))
    )


def _fake_tensor(mode: Any, requires_grad: bool, is_parameter: bool, *layout: Any) -> Any:
    number, size, offset, shape, strides, dtype, device = layout
    given, storages = _loading[-1].given, _loading[-1].storages
    if given.fake_mode is None:
        shapes = ShapeEnv(tracked_fakes=[], **asdict(mode[1]))
        given.fake_mode = FakeTensorMode(shape_env=shapes, export=True, **mode[0])
    if number not in storages:
        storages[number] = torch.UntypedStorage(size, device="meta")
    meta = torch.empty(0, dtype=dtype, device="meta").set_(storages[number], offset, shape, strides)
    tensor = FakeTensor(given.fake_mode, meta.requires_grad_(requires_grad), device)
    if is_parameter:
        tensor._is_param = True
    return tensor


def _program(nodes: Any, names: Any, of_graph: Any, of_module: Any, of_program: Any) -> Any:
    graph = Graph()
    made: dict[str, Any] = {}

    def resolved(value: Any) -> Any:
        return made[value.name] if type(value) is NodeName else value

    for (op, target, name, kind), arguments, _, meta in nodes:
        node = made[name] = graph.create_node(
            op, target, *map_aggregate(arguments, resolved), name, kind
        )
        node.name, node.meta = name, meta  # a name such as "input" would get a number
        if trace := meta.get("stack_trace"):
            meta["stack_trace"] = trace.replace(SCRATCH, _loading[-1].given.scratch)
    for (_, _, name, _), _, users, _ in nodes:
        made[name].users = dict.fromkeys(made[user] for user in users)
    graph._graph_namespace._used_names, graph._graph_namespace._base_count = set(names[0]), names[1]
    vars(graph).update(of_graph)
    module = GraphModule(torch.nn.Module(), graph)
    vars(module).update(of_module)
    program = object.__new__(ExportedProgram)
    vars(program).update(of_program, _graph_module=module)
    return program
