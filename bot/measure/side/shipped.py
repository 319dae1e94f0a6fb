"""Makes a case of each file that ships: what its export recorded, and what running it shows."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from bot.core.ids import EXPORT_FLOW
from bot.core.pte import Method, Pte
from bot.core.run import Case
from bot.formats.pte.measuring import Layouts, file_digests, measure
from bot.measure.side.diagnoses import Diagnoses
from bot.measure.side.journal import case_from, tensor_names
from bot.measure.side.playback import Playback, kit_of
from bot.probe.protocol import Fields, Kit

NOT_WATCHED = "drpte did not see this file being lowered, so it ran on made-up inputs"


def shipped_cases(
    groups: Mapping[str, Layouts], folder: Path, playback: Playback
) -> tuple[Case, ...]:
    workspace, records = playback.workspace, _records_by_program(folder)
    diagnoses, cases = Diagnoses(workspace), []
    for name, layouts in groups.items():
        name, digests = workspace.redact(name), file_digests(layouts)
        # Two programs can differ only in their .ptd files.
        alike = records.get(digests[0], [{}])
        record = max(alike, key=lambda each: len({*each.get("digests", ())} & {*digests}))
        pte = _with_inputs(measure(layouts, tensor_names(record, workspace)), record)
        fields: Fields = record | {"test": name, "index": 0, "flow": EXPORT_FLOW, "pte": pte}
        fields |= {"outcome": "lowered", "unavailable": dict(record.get("unavailable", {}))}
        if (kit := kit_of(layouts, pte, record)).inputs:
            workspace.kits[f"{name}#0"] = kit
            fields |= playback.ask("check", kit)
            if fields["outcome"] == "failed":
                fields["diagnosis"] = diagnoses.of(fields["stage"], "", playback.output)
            elif fields["outcome"] == "passed":
                _add_facts(fields, kit, playback)
            if not record:
                fields["unavailable"]["accuracy"] = NOT_WATCHED
        cases.append(case_from(fields, workspace))
    return tuple(cases)


def _records_by_program(folder: Path) -> dict[str, list[Fields]]:
    records = defaultdict(list)
    for file in sorted(folder.iterdir(), key=lambda file: file.stat().st_mtime_ns):
        # Its process can have been killed while writing.
        with contextlib.suppress(ValueError, KeyError):
            record = json.loads(file.read_bytes())
            records[record["digests"][0]].append(record)
    return records


def _with_inputs(pte: Pte, record: Fields) -> Pte:
    """Adds the names, lower bounds and state, which the file does not hold."""

    def completed(method: Method, seen: list[Fields]) -> Method:
        if not method.inputs or len(method.inputs) != len(seen):
            return method
        slots = (
            replace(
                slot,
                name=each["name"],
                least=tuple(each["least"] or ()) if slot.is_dynamic else None,
            )
            for slot, each in zip(method.inputs, seen, strict=True)
        )
        return replace(method, inputs=tuple(slots))

    inputs = record.get("inputs", {})
    methods = {n: completed(each, inputs.get(n, [])) for n, each in (pte.methods or {}).items()}
    for name, buffers in record.get("state", {}).items():
        state = {buffer: tuple(shape) for buffer, shape in buffers.items()}
        methods |= {name: replace(methods[name], state=state)} if name in methods else {}
    return replace(pte, methods=methods or None)


def _add_facts(fields: Fields, kit: Kit, playback: Playback) -> None:
    """These are separate orders, so that a fault in measuring does not fail the case."""
    footprint = playback.ask("footprint", kit)
    traced = playback.ask("trace", kit) if kit.backends else {"delegate_kernels": {}}
    for fact, answer in (("footprint", footprint), ("kernels", traced)):
        if "error" in answer:
            fields["unavailable"][fact] = answer["error"]
        else:
            fields |= answer
