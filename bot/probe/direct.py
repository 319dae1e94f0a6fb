"""Makes a case of each program that a test lowers by calling ExecuTorch itself."""

import contextlib
import copy
import functools
import hashlib
import importlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from .collector import Collecting, Observed
from .protocol import Config, Fields, FlowConfig

AddCase = Callable[[Fields], None]
MODULES = ("executorch.exir", "executorch.exir.program", "executorch.exir.program._program")


class _Watch:
    """Each step takes the call to make, and that call's first argument."""

    def __init__(self, config: Config, add_case: AddCase) -> None:
        self._config, self._add_case = config, add_case
        self._fingerprint = ""
        self._lowered: dict[int, tuple[Any, Collecting]] = {}  # managers, by their id
        self.is_busy = False  # ExecuTorch's own calls of these functions are no cases

    def to_edge(self, call: Callable[[], Any], programs: Any) -> Any:
        with contextlib.suppress(Exception):  # ExecuTorch will say what is wrong with them
            self._fingerprint = _fingerprint(programs)
        return call()

    def to_edge_and_lower(self, call: Callable[[], Any], programs: Any) -> Any:
        return self.to_edge(lambda: self.lower(call, programs), programs)

    def lower(self, call: Callable[[], Any], source: Any) -> Any:
        facts = self._take(source)
        with facts.while_lowering():
            manager = call()
        self._lowered[id(manager)] = manager, facts
        return manager

    def lower_program(self, call: Callable[[], Any], source: Any) -> Any:
        """For the function `to_backend`, which takes a bare program or a backend's name."""
        if isinstance(source, str):
            return call()
        exir, facts = importlib.import_module(MODULES[0]), self._take(source)
        with facts.while_lowering():
            program = self.to_edge(call, source)
        with contextlib.suppress(Exception):
            config = exir.EdgeCompileConfig(_check_ir_validity=False)
            manager = exir.EdgeProgramManager(copy.deepcopy(program), compile_config=config)
            self._lowered[id(manager)] = manager, facts
        return program

    def transform(self, call: Callable[[], Any], source: Any) -> Any:
        manager = call()
        if id(source) in self._lowered:
            self._lowered[id(manager)] = manager, self._take(source)
        return manager

    def serialize(self, call: Callable[[], Any], manager: Any) -> Any:
        facts = self._take(manager)
        # Gathered first, so that a call that raises leaves no half of a case.
        case: Fields = {"outcome": "lowered", "fingerprint": self._fingerprint}
        facts.seen.journal = case.update
        with facts.measuring("delegation"):
            methods = sorted(manager.methods)
            facts.seen.graph = [manager.exported_program(name).graph_module for name in methods]
        facts.step("after_lowering")
        program = call()
        facts.save(program)
        facts.step("at_end")
        self._add_case(case | {"unavailable": facts.unavailable})
        return program

    def finish(self) -> None:
        """Serializes what the test only partitioned, to have its size."""
        self.is_busy = True
        for manager, _ in list(self._lowered.values()):
            with contextlib.suppress(Exception):  # the test never asked for it
                self.serialize(_serialized_copy(manager), manager)

    def _take(self, manager: Any) -> Collecting:
        if id(manager) in self._lowered:
            return self._lowered.pop(id(manager))[1]
        return Collecting(Observed(self._config, lambda _: None, None, None, False, FlowConfig()))


def _serialized_copy(manager: Any) -> Callable[[], Any]:
    """Serializing rewrites a graph, which a later test may need as it is."""
    return lambda: copy.deepcopy(manager).to_executorch()


_watches: list[_Watch | None] = []


@contextlib.contextmanager
def watching(config: Config, add_case: AddCase) -> Iterator[None]:
    _watches.append(watch := _Watch(config, add_case))
    try:
        yield
        watch.finish()
    finally:
        _watches.pop()


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """For a lowering that is a case already."""
    _watches.append(None)
    try:
        yield
    finally:
        _watches.pop()


def another(case: Fields, config: Config) -> Fields:
    """The same case for one more test. The reader of a program deletes it."""
    if "pte_folder" not in case:
        return case
    folder = tempfile.mkdtemp(dir=config.scratch)
    return case | {"pte_folder": shutil.copytree(case["pte_folder"], folder, dirs_exist_ok=True)}


def install() -> None:
    """Call it before the tests import these functions by name. They act as before."""
    modules = list(map(importlib.import_module, MODULES))
    steps = {"to_edge": _Watch.to_edge, "to_edge_transform_and_lower": _Watch.to_edge_and_lower}
    for name, step in steps.items():
        watched = _watched(getattr(modules[-1], name), step)
        for module in modules:
            setattr(module, name, watched)
    api: Any = importlib.import_module("executorch.exir.backend.backend_api")
    api.to_backend = _watched(api.to_backend, _Watch.lower_program)
    manager = modules[-1].EdgeProgramManager
    manager.to_backend = _watched(manager.to_backend, _Watch.lower)
    manager.transform = _watched(manager.transform, _Watch.transform)
    manager.to_executorch = _watched(manager.to_executorch, _Watch.serialize)


def _watched(function: Callable[..., Any], step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        call = functools.partial(function, *arguments, **keywords)
        watch = _watches[-1] if _watches else None
        if watch is None or watch.is_busy:
            return call()
        watch.is_busy = True
        try:
            return step(watch, call, arguments[0] if arguments else keywords.get("programs"))
        finally:
            watch.is_busy = False

    return watched


def _fingerprint(programs: Any) -> str:
    """Of the exported graphs: their ops, and the shapes that pass between them."""
    methods = programs if isinstance(programs, dict) else {"forward": programs}
    nodes = [node for name in sorted(methods) for node in methods[name].graph.nodes]
    shapes = [getattr(node.meta.get("val"), "shape", None) for node in nodes]
    targets = [str(node.target) for node in nodes if node.op == "call_function"]
    return hashlib.sha256(repr([targets, shapes]).encode()).hexdigest()[:16]
