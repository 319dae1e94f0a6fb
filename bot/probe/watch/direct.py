"""Makes a case of each program that a test lowers by calling ExecuTorch itself."""

import contextlib
import copy
import functools
import importlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..observed import fingerprints
from ..observed.collector import Observed
from ..protocol import Config, Fields, FlowConfig
from .collecting import Collecting

CARRIED = "drpte_lineage"
AddCase = Callable[[Fields], None]
MODULES = ("executorch.exir", "executorch.exir.program", "executorch.exir.program._program")


class Carried:
    """Our data on one of ExecuTorch's or torch's objects. Copies share it, and pickles drop it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __deepcopy__(self, memo: Any) -> "Carried":
        return self

    def __reduce__(self) -> tuple[type[tuple[Any, ...]], tuple[()]]:
        return tuple, ()

    @staticmethod
    def on(holder: Any) -> Any:
        return getattr(holder.get(CARRIED), "value", None)


class Lineage(NamedTuple):
    """What is known of a program from the steps that led to it."""

    case: Fields
    facts: Collecting


class Watch:
    """Each step takes the call to make, and that call's first argument."""

    def __init__(self, config: Config, add_case: AddCase) -> None:
        self._config, self._add_case = config, add_case
        # For each lowering that is not yet serialized, its manager and those transformed from it.
        self._unserialized: list[list[Any]] = []
        self.is_busy = False  # ExecuTorch's own calls of these functions are no cases

    def describe(self, methods: dict[str, Any], facts: Collecting) -> Fields:
        """What to record of the exported programs, before lowering changes them."""
        return {"fingerprint": fingerprints.of_graphs(methods)}

    def keep(self, program: Any, facts: Collecting) -> None:
        facts.save(program)

    def note_lowered(self, *managers: Any) -> None:
        self._unserialized.append([*managers])

    def to_edge(self, call: Callable[[], Any], programs: Any) -> Any:
        lineage = self._begin(programs)
        return _carrying(call(), lineage)

    def to_edge_and_lower(self, call: Callable[[], Any], programs: Any) -> Any:
        return self._lower(call, self._begin(programs))

    def lower(self, call: Callable[[], Any], source: Any) -> Any:
        return self._lower(call, self._take(source))

    def lower_program(self, call: Callable[[], Any], source: Any) -> Any:
        """For the function `to_backend`, which takes a bare program or a backend's name."""
        if isinstance(source, str):
            return call()
        exir, lineage = importlib.import_module(MODULES[0]), self._begin(source)
        with lineage.facts.while_lowering():
            program = call()
        with contextlib.suppress(Exception):
            config = exir.EdgeCompileConfig(_check_ir_validity=False)
            manager = exir.EdgeProgramManager(copy.deepcopy(program), compile_config=config)
            self.note_lowered(_carrying(manager, lineage))
        return program

    def transform(self, call: Callable[[], Any], source: Any) -> Any:
        manager = call()
        earlier = [each for chain in self._unserialized if source in chain for each in chain]
        _carrying(manager, self._take(source))
        if earlier:
            self.note_lowered(*earlier, manager)
        return manager

    def serialize(self, call: Callable[[], Any], manager: Any) -> Any:
        known, facts = self._take(manager)
        # Gathered first, so that a call that raises leaves no half of a case.
        case: Fields = {"outcome": "lowered", **known}
        facts.seen.journal = case.update
        with facts.measuring("delegation"):
            facts.seen.methods = {n: manager.exported_program(n) for n in sorted(manager.methods)}
        facts.step("after_lowering")
        program = call()
        self.keep(program, facts)
        facts.step("at_end")
        self._add_case(case | {"unavailable": facts.unavailable})
        return program

    def finish(self) -> None:
        """Serializes what the test only partitioned, to have its size."""
        self.is_busy = True
        for *_, manager in list(self._unserialized):
            # Serializing rewrites a graph, which a later test may need as it is.
            with contextlib.suppress(Exception):  # the test never asked for this step
                self.serialize(copy.deepcopy(manager).to_executorch, manager)

    def _begin(self, programs: Any) -> Lineage:
        lineage = self._blank()
        with contextlib.suppress(Exception):  # ExecuTorch will say what is wrong with them
            methods = programs if isinstance(programs, dict) else {"forward": programs}
            lineage.case.update(self.describe(methods, lineage.facts))
        return lineage

    def _lower(self, call: Callable[[], Any], lineage: Lineage) -> Any:
        with lineage.facts.while_lowering():
            manager = _carrying(call(), lineage)
        self.note_lowered(manager)
        return manager

    def _take(self, manager: Any) -> Lineage:
        self._unserialized = [chain for chain in self._unserialized if manager not in chain]
        known = Carried.on(vars(manager))
        return Lineage(known.case, known.facts.branch()) if known else self._blank()

    def _blank(self) -> Lineage:
        seen = Observed(self._config, lambda _: None, None, None, False, FlowConfig())
        return Lineage({}, Collecting(seen))


def _carrying(manager: Any, lineage: Lineage) -> Any:
    vars(manager)[CARRIED] = Carried(lineage)
    return manager


_watches: list[Watch | None] = []


@contextlib.contextmanager
def watching(config: Config, add_case: AddCase) -> Iterator[None]:
    _watches.append(watch := Watch(config, add_case))
    try:
        yield
        watch.finish()
    finally:
        _watches.pop()


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """Stops watching during a lowering that is a case already."""
    _watches.append(None)
    try:
        yield
    finally:
        _watches.pop()


def watch_from_now(watch: Watch) -> None:
    install()
    _watches.append(watch)


def another(case: Fields, config: Config) -> Fields:
    """The same case for one more test. The reader of a program deletes it."""
    if "pte_folder" not in case:
        return case
    folder = tempfile.mkdtemp(dir=config.scratch)
    return case | {"pte_folder": shutil.copytree(case["pte_folder"], folder, dirs_exist_ok=True)}


def install() -> None:
    """Call it before the tests import these functions by name. They act as before."""
    modules = list(map(importlib.import_module, MODULES))
    steps = {"to_edge": Watch.to_edge, "to_edge_transform_and_lower": Watch.to_edge_and_lower}
    for name, step in steps.items():
        watched = _watched(getattr(modules[-1], name), step)
        for module in modules:
            setattr(module, name, watched)
    api: Any = importlib.import_module("executorch.exir.backend.backend_api")
    api.to_backend = _watched(api.to_backend, Watch.lower_program)
    manager = modules[-1].EdgeProgramManager
    manager.to_backend = _watched(manager.to_backend, Watch.lower)
    manager.transform = _watched(manager.transform, Watch.transform)
    manager.to_executorch = _watched(manager.to_executorch, Watch.serialize)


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
