"""The format of the trunk's record.

An entry holds what differs from the entry that was written before it, whichever commit that was
about, so commits can be recorded in any order. Each chapter of entries starts from nothing, which
bounds what a writer must read.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from bot.core.attempts import BROKEN, signature
from bot.core.compare.matching.shifts import edge_ops
from bot.core.compare.outcomes.failures import error_line
from bot.core.digests import digest_of
from bot.core.errors import InputError
from bot.core.ids import EXPORT_FLOW
from bot.core.record import Count, Record
from bot.core.run import Case, Outcome, Run
from bot.core.words import named, plain, quote, shorten

HISTORY_FORMAT = 1
MOST_TROUBLES = 3
BINARIES = "(binaries)"  # stands for the flow of a native file

CaseKey = tuple[str, str]  # a flow and an id


class Reading(Struct, frozen=True, array_like=True, gc=False):
    """One case on one commit. A figure that is None was not measured."""

    outcome: Outcome
    size: Count | None = None
    delegated: Count | None = None
    portable: Count | None = None
    model: str = ""  # a digest of a test's model
    failure: str = ""  # a digest of how it failed
    flaked: bool = False  # its attempts ended differently
    at_edge: Count = 0  # those of `portable` that quantize an input or dequantize an output
    reason: str = ""  # a sentence on how it failed


class Conditions(Record, frozen=True):
    """How a commit was measured."""

    environment: str = ""
    is_unbuilt: bool = False  # a commit of ExecuTorch that ran on the binaries of a wheel
    trouble: str = ""  # why some cases have no result


class StoredEntry(Record, frozen=True):
    format: int
    commit: Annotated[str, Meta(pattern="^[0-9a-f]{40,64}$")]
    conditions: Conditions
    names: tuple[CaseKey, ...] = ()  # those new to the chapter, which numbers them in this order
    changes: tuple[tuple[Count, Reading | None], ...] = ()  # None: it has no such case


class _Versioned(Struct):
    format: int


@dataclass(frozen=True)
class Snapshot:
    commit: str
    conditions: Conditions
    readings: dict[CaseKey, Reading]

    @classmethod
    def of(cls, run: Run) -> "Snapshot":
        readings = {(case.flow, case.id): reading_of(case) for case in run.cases}
        is_built = bool(run.flows) and all(flow.built for flow in run.flows.values())
        is_executorch = bool(run.sources and run.sources.backends)
        for name, binary in run.binaries.items():
            # An application does not ship the binaries of the wheel that exports it.
            if is_executorch or is_built or not binary.in_wheel:
                readings[BINARIES, f"{name}#0"] = Reading("lowered", binary.size)
        packages = {"torch": run.environment.torch}
        # A build's version can name its commit, and that is no change of environment.
        packages |= {} if is_built else {"executorch": run.environment.executorch}
        environment = ", ".join(f"{name} {each}" for name, each in packages.items() if each)
        troubles = list(dict.fromkeys(_troubles(run)))[:MOST_TROUBLES]
        trouble = " ".join(shorten(plain(each), 400) for each in troubles)
        is_unbuilt = is_executorch and not is_built
        return cls(run.commit, Conditions(environment, is_unbuilt, trouble), readings)


def reading_of(case: Case) -> Reading:
    is_broken = case.outcome in BROKEN
    attempts = {case.outcome, *case.reruns} - {"unmeasured"}
    delegated, portable = (
        None if ops is None else sum(ops.values()) for ops in (case.delegated, case.undelegated)
    )
    return Reading(
        case.outcome,
        case.pte.size if case.pte else None,
        delegated,
        portable,
        # A team's own model is meant to change, and its file's growth counts all the same.
        digest_of(case.fingerprint)[:4] if case.fingerprint and case.flow != EXPORT_FLOW else "",
        digest_of(case.stage, signature(case.error))[:8] if is_broken else "",
        len({outcome in BROKEN for outcome in attempts}) > 1,
        edge_ops(case).total(),
        _reason(case) if is_broken else "",
    )


def _reason(case: Case) -> str:
    what = (
        f"{case.outcome.capitalize()} at {case.stage}" if case.stage else case.outcome.capitalize()
    )
    if case.stage == "collect":
        what = f"{named(case.test)} failed, so its cases have no result"
    error = quote(error_line(case.error))
    return plain(f"{what}: {error}" if error else f"{what}.")


def _troubles(run: Run) -> Iterator[str]:
    yield from (gap.sentence for gap in run.gaps)
    for name, flow in run.flows.items():
        if flow.error or flow.state == "missing":
            yield f"{named(name)} does not work: {named(flow.error or 'it is missing')}"
    if unmeasured := [case.test for case in run.cases if case.outcome == "unmeasured"]:
        yield f"The run stopped before {named(unmeasured[0])}."
    for case in run.cases:
        if case.outcome in BROKEN and case.stage == "collect":
            yield _reason(case)
    if all(case.outcome in ("skipped", "disabled") for case in run.cases):
        yield "No case ran."


def decode_entry(content: bytes) -> StoredEntry | None:
    """Returns None if the entry is damaged."""
    try:
        if (found := msgspec.json.decode(content, type=_Versioned).format) > HISTORY_FORMAT:
            raise InputError(
                f"The record has format {found}, and this drpte reads {HISTORY_FORMAT}. Upgrade it."
            )
        return msgspec.json.decode(content, type=StoredEntry)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


@dataclass
class Chapter:
    """The readings after the entries that it was given so far."""

    names: list[CaseKey] = field(default_factory=list)
    readings: dict[CaseKey, Reading] = field(default_factory=dict)

    def follow(self, entry: StoredEntry) -> dict[CaseKey, Reading | None] | None:
        """Returns what changed, or None if the entry does not fit here."""
        if any(number >= len(self.names) + len(entry.names) for number, _ in entry.changes):
            return None
        self.names += entry.names
        changes = {self.names[number]: reading for number, reading in entry.changes}
        for name, reading in changes.items():
            if reading:
                self.readings[name] = reading
            else:
                self.readings.pop(name, None)
        return changes

    def entry_for(self, snapshot: Snapshot) -> StoredEntry:
        old, new = self.readings, snapshot.readings
        added = sorted(new.keys() - set(self.names))
        changes = tuple(
            (number, new.get(name))
            for number, name in enumerate([*self.names, *added])
            if old.get(name) != new.get(name)
        )
        conditions = snapshot.conditions
        return StoredEntry(HISTORY_FORMAT, snapshot.commit, conditions, tuple(added), changes)
