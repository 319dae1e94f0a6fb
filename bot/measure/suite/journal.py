"""Turns the probe's events into Cases."""

import shutil
from collections import defaultdict
from pathlib import Path

import msgspec

from bot.core.attempts import BROKEN
from bot.core.errors import InputError
from bot.core.run import Case, Pte
from bot.formats.pte.reader import read_pte
from bot.measure.suite.diagnoses import Diagnoses
from bot.measure.suite.workspace import Workspace
from bot.probe.protocol import CaseUpdate, Fields, TestDied, TestEnded

LONGEST_ERROR, LONGEST_REASON = 600, 300


class Journal:
    def __init__(self, flows: dict[str, str], workspace: Workspace) -> None:
        self._flows = flows  # by test
        self._shareable = workspace.shareable
        self._diagnoses = Diagnoses(workspace)
        self._open: dict[str, dict[int, Fields]] = defaultdict(dict)
        self.finished: dict[str, list[Case]] = {}
        self.died_in_etdump: list[str] = []

    def add(self, test: str, event: CaseUpdate | TestEnded | TestDied) -> None:
        if isinstance(event, CaseUpdate):
            fields = self._open[test].setdefault(event.number, {})
            fields.update(event.fields)
            if folder := fields.pop("pte_folder", None):
                fields["pte"] = _take_pte(Path(folder))
            return
        records = self._open.pop(test, {})
        if isinstance(event, TestDied):
            # The case with no outcome died. If there is none, the test's own code did.
            index = next((i for i, r in records.items() if "outcome" not in r), len(records))
            record = records.setdefault(index, {})
            record.update(outcome="failed", ended_test=True, stage=event.stage, error=event.error)
            if record.get("in_etdump"):
                self.died_in_etdump.append(test)
        for fields in records.values():
            if fields.get("outcome") in BROKEN:
                traceback = fields.get("traceback", "")
                fields["diagnosis"] = self._diagnoses.of(fields["stage"], traceback, event.output)
        self.finished[test] = [self._case(test, i, fields) for i, fields in records.items()]

    def _case(self, test: str, index: int, fields: Fields) -> Case:
        fields = {**fields, "test": test, "index": index, "flow": self._flows[test]}
        fields["error"] = short_error(self._shareable(fields.get("error", "")))
        for fallback in fields.get("fallbacks", []):
            fallback["source"] = self._brief(fallback["source"])
            fallback["reason"] = self._brief(fallback["reason"])
        unavailable = {k: self._brief(why) for k, why in fields.get("unavailable", {}).items()}
        if (pte := fields.get("pte")) and pte.parts is None:
            unavailable["parts"] = "the PTE's layout could not be read"
        return msgspec.convert({**fields, "unavailable": unavailable}, Case, str_keys=True)

    def _brief(self, text: str) -> str:
        return " ".join(self._shareable(text).split())[:LONGEST_REASON]


def short_error(error: str) -> str:
    return error if len(error) <= LONGEST_ERROR else error[:LONGEST_ERROR] + "…"


def _take_pte(folder: Path) -> Pte:
    try:
        return read_pte(folder / "program.pte", sorted(folder.glob("*.ptd")))
    except InputError:
        return Pte(size=sum(file.stat().st_size for file in folder.iterdir()))
    finally:
        shutil.rmtree(folder)
