"""Watches the lowerings of an export script, and leaves a record of each program that it makes."""

import hashlib
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from ..observed import fingerprints
from ..observed.sizes import least
from ..player.examples import Examples
from ..protocol import Config, Fields
from .collecting import Collecting
from .direct import Watch
from .float_models import calls_of, float_program, float_weights, input_nodes, shape_at


class ScriptWatch(Watch):
    def __init__(self, config: Config, records: Path) -> None:
        super().__init__(config, self._record)
        self._records = records

    def describe(self, methods: dict[str, Any], facts: Collecting) -> Fields:
        sources = {name: float_program(program) for name, program in methods.items()}
        case: Fields = {"fingerprint": fingerprints.of_graphs(sources)}
        with facts.measuring("signature"):
            case["inputs"] = {name: _inputs(program) for name, program in methods.items()}
        with facts.measuring("accuracy"):
            state: Fields = case.setdefault("state", {name: {} for name in methods})
            calls = [call for n, each in methods.items() for call in calls_of(n, each, state[n])]
            examples = Examples(calls, {n: float_weights(each) for n, each in methods.items()})
            case["examples"] = examples.save(str(self._records.parent))
        return case

    def keep(self, program: Any, facts: Collecting) -> None:
        """The script decides what to write and where, so its files are found by their content."""
        facts.seen.program = program
        with facts.measuring("parts"):
            parts = [program, *(program._tensor_data or {}).values()]
            digests = [_digest(each.write_to_file) for each in parts]
            facts.seen.journal({"digests": digests, "libraries": [*torch.ops.loaded_libraries]})

    def note_lowered(self, *managers: Any) -> None:
        """A program that the script never serializes does not ship."""

    def lower_program(self, call: Callable[[], Any], source: Any) -> Any:
        return call()

    def _record(self, case: Fields) -> None:
        with tempfile.NamedTemporaryFile("w", suffix=".json", dir=self._records, delete=False) as f:
            json.dump(case, f)


def _inputs(program: Any) -> list[Fields]:
    return [
        {"name": node.name, "least": shape_at(node, lambda size: least(size, program))}
        for node in input_nodes(program)
    ]


def _digest(write_to: Callable[[Any], None]) -> str:
    digest = hashlib.sha256()
    write_to(SimpleNamespace(write=digest.update))
    return digest.hexdigest()
