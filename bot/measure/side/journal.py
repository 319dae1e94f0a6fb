"""Turns the probe's events into Cases."""

import shutil
from collections import defaultdict
from pathlib import Path

import msgspec

from bot.core.attempts import BROKEN
from bot.core.errors import InputError
from bot.core.pte import Pte
from bot.core.run import Case
from bot.formats.pte.measuring import layouts_with, measure
from bot.measure.side.diagnoses import Diagnoses, short_error
from bot.measure.side.playback import kit_of
from bot.measure.side.workspace import Workspace
from bot.probe.protocol import CaseUpdate, Fields, TestDied, TestEnded
from bot.system.disk_space import require_room

LEAST_FREE_BYTES = 2**31
LONGEST_REASON = 300


class Journal:
    def __init__(self, flows: dict[str, str], workspace: Workspace) -> None:
        self._flows = flows  # by test
        self._workspace = workspace
        self._diagnoses = Diagnoses(workspace)
        self._open: dict[str, dict[int, Fields]] = defaultdict(dict)
        self.finished: dict[str, list[Case]] = {}
        self.died_in_etdump: list[str] = []

    def add(self, test: str, event: CaseUpdate | TestEnded | TestDied) -> None:
        if isinstance(event, CaseUpdate):
            self._open[test].setdefault(event.number, {}).update(event.fields)
            return
        records = self._open.pop(test, {})
        if isinstance(event, TestDied):
            # The case with no outcome died. If there is none, the test's own code did.
            index = next((i for i, r in records.items() if "outcome" not in r), len(records))
            record = records.setdefault(index, {})
            record.update(outcome="failed", ended_test=True, stage=event.stage, error=event.error)
            if record.get("in_etdump"):
                self.died_in_etdump.append(test)
        for index, fields in records.items():
            if "pte_folder" in fields:
                fields["pte"] = self._take_pte(f"{test}#{index}", fields)
            if fields.get("outcome") in BROKEN:
                traceback = fields.get("traceback", "")
                fields["diagnosis"] = self._diagnoses.of(fields["stage"], traceback, event.output)
        identity = {"test": test, "flow": self._flows[test]}
        self.finished[test] = [
            case_from({**fields, **identity, "index": index}, self._workspace)
            for index, fields in records.items()
        ]

    def _take_pte(self, case_id: str, fields: Fields) -> Pte:
        """Deletes the program, unless it may yet be compared with the other side's."""
        folder = Path(fields["pte_folder"])
        try:
            layouts = layouts_with(folder / "program.pte", sorted(folder.glob("*.ptd")))
            pte = measure(layouts, tensor_names(fields, self._workspace))
        except InputError:
            pte = Pte(size=sum(file.stat().st_size for file in folder.iterdir()))
        if (
            pte.digest
            and "examples" in fields
            and shutil.disk_usage(folder).free > LEAST_FREE_BYTES
        ):
            self._workspace.kits[case_id] = kit_of(layouts, pte, fields)
        else:
            shutil.rmtree(folder)
        return pte


def tensor_names(fields: Fields, workspace: Workspace) -> dict[str, str]:
    return {key: workspace.redact(name) for key, name in fields.get("tensor_names", {}).items()}


def case_from(fields: Fields, workspace: Workspace) -> Case:
    """Hides secrets and local paths in what the probe sent, and leaves out what is no field."""

    def brief(text: str) -> str:
        return " ".join(workspace.shareable(text).split())[:LONGEST_REASON]

    fallbacks = [
        {**each, "source": brief(each["source"]), "reason": brief(each["reason"])}
        for each in fields.get("fallbacks", [])
    ]
    unavailable = {fact: brief(why) for fact, why in fields.get("unavailable", {}).items()}
    if (pte := fields.get("pte")) and pte.parts is None:
        unavailable["parts"] = "the PTE's layout could not be read"
    error = short_error(workspace.shareable(fields.get("error", "")))
    require_room(error, *unavailable.values())
    tidy = {"error": error, "fallbacks": fallbacks, "unavailable": unavailable}
    return msgspec.convert(fields | tidy, Case, str_keys=True)
