"""Gives the base's inputs to both sides' programs, to compare their outputs and their speed."""

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from bot.core.compare.comparison import compare
from bot.core.compare.facts.footprint import may_have_moved
from bot.core.compare.facts.replay import has_run, is_model, is_only_exported
from bot.core.kernel_files import op_of_file, ops_called
from bot.core.run import Case, Peaks, Replay
from bot.core.settings import Settings
from bot.diff.change import change_between
from bot.diff.git import Commit
from bot.measure.reuse.results import Results
from bot.measure.side.diagnoses import short_error
from bot.measure.side.playback import Playback
from bot.measure.side.side import Work
from bot.measure.timing import in_turns, timed
from bot.probe.protocol import Fields, Kit

Pairs = list[tuple[Case, Case]]


class NotReplayed(Exception):
    """A program could not be given the other side's inputs. The message says why."""


def with_replays(before: Results, after: Results, settings: Settings) -> Results:
    """Adds replays to the head. They hold against this base alone, so they are never stored."""
    (base_side, base, _), (head_side, head, _) = before, after
    has_other_kernels = base_side.playback.workspace.setup.times_every_case
    if not (has_other_kernels or any(map(is_model, head.cases))):
        return after
    ran = [
        (pair.base, pair.head)
        for pair in compare(base, head, settings).pairs
        if pair.base and pair.head and _is_usable(pair.base) and _is_usable(pair.head)
    ]
    is_elsewhere = base.environment.digest != head.environment.digest
    pairs = [both for both in ran if is_model(both[1]) and (is_elsewhere or _differ(*both))]
    if has_other_kernels:
        stock = [both for both in ran if not is_model(both[1])]
        pairs += _on_changed_kernels(stock, base_side.target.commit, head_side.target.commit)
    for results, cases in zip((before, after), zip(*pairs, strict=True), strict=False):
        results.side.playback.start()
        # A reused result left no program on disk.
        if tests := results.reused & {case.test for case in cases}:
            results.side.run(Work(tests, "for timing"))
    replayed, progress = {}, head_side.playback.workspace.host.progress
    for done, (old, new) in enumerate(pairs):
        progress("comparing outputs and speed", done, len(pairs))
        replays: list[Replay] = []
        try:
            replays += _replays(base_side.playback, head_side.playback, old, new, settings)
            why = _doubt(replays, settings.thresholds.time_percent) if is_model(new) else ""
        except NotReplayed as error:
            why = short_error(head_side.playback.workspace.shareable(str(error)))
        unavailable = new.unavailable | {"replay": why} if why else new.unavailable
        replayed[new.id] = replace(new, replays=tuple(replays), unavailable=unavailable)
        progress("comparing outputs and speed", done + 1, len(pairs))
    cases = tuple(replayed.get(case.id, case) for case in head.cases)
    return after._replace(run=replace(head, cases=cases))


def _is_usable(case: Case) -> bool:
    computes = case.pte and any(each.computes for each in (case.pte.methods or {}).values())
    return bool(computes) and (has_run(case) or is_only_exported(case))


def _differ(old: Case, new: Case) -> bool:
    return (old.pte and old.pte.digest) != (new.pte and new.pte.digest)


def _on_changed_kernels(pairs: Pairs, base: Commit | None, head: Commit | None) -> Pairs:
    """If only kernels' own files changed, their callers are timed. Otherwise every case is."""
    pairs = [
        (old, new)
        for old, new in pairs
        if new.delegate_kernels is not None or "kernels" in new.unavailable
    ]
    changes = change_between(base, head).native if base and head else {}
    changed = {op_of_file(file) for files in changes.values() for file in files}
    called = [ops_called(new) for _, new in pairs]
    if not changed or not changed <= set().union(*called):
        return pairs
    return [both for both, ops in zip(pairs, called, strict=True) if ops & changed]


def _doubt(replays: Sequence[Replay], threshold_percent: float) -> str:
    compared = {each.method for each in replays if each.distance_db is not None}
    for each in (each for each in replays if each.phase != "load"):
        if not (each.refusal or each.base_ms):
            rest = ", so only the exported models' outputs were compared"
            return "it cannot run here" + ("" if each.distance_db is None else rest)
        if each.base_ms and each.head_ms and each.noise_percent is not None:
            change = 100 * (each.head_ms / each.base_ms - 1)
            if threshold_percent < change <= threshold_percent / 2 + each.noise_percent:
                return f"it may be {change:.0f}% slower, but the machine was too noisy to tell"
            if each.method not in compared:
                return "its outputs are random, or it has none"
    return ""


def _replays(
    base: Playback, head: Playback, old: Case, new: Case, settings: Settings
) -> Iterator[Replay]:
    before, after = base.workspace.kits.get(old.id), head.workspace.kits.get(new.id)
    if not (before and after and old.pte):
        raise NotReplayed("it runs on a simulator, or the disk had no room for it")
    methods = sorted(before.inputs.keys() & after.inputs.keys())
    identity = {"base_digest": old.pte.digest}
    if not (has_run(old) and has_run(new)):
        if not (before.examples and after.examples):
            raise NotReplayed("it cannot run here")
        for method in methods:
            fields = _answer(head, "compare_exports", after, before.examples, method)
            yield msgspec.convert({"method": method, **identity, **fields}, Replay)
        return
    recorded, limits = _answer(base, "record", before, is_model(new)), settings.thresholds
    recording, sides = recorded["recording"], ((base, before), (head, after))

    def turn(playback: Playback, kit: Kit, *call: object) -> float:
        return float(_answer(playback, "time", kit, recording, *call)["ms"])

    def load(playback: Playback, kit: Kit) -> tuple[float, float]:
        answer = _answer(playback, "footprint", kit, recording)
        return answer["load_ms"], answer["peak_memory"]

    is_refused, untimed = False, None
    for method in methods:
        fields = head.ask("replay", after, recording, method)
        if refusal := fields.get("refusal") or fields.get("error"):
            is_refused = True
            yield Replay(method, old.pte.digest, head.explained(refusal))
            continue
        for phase in (phase for name, phase in recorded["timed"] if name == method):
            turns = (partial(turn, *side, method, phase) for side in sides)
            try:
                fields |= timed(next(turns), next(turns), limits.time_percent)._asdict()
            except NotReplayed as error:  # The outputs were compared all the same.
                untimed = error
            yield msgspec.convert({"method": method, "phase": phase, **identity, **fields}, Replay)
            fields = {}
    # Each side was measured once already, so only a sign of change is worth more turns.
    if may_have_moved(old, new, limits):
        recording = "" if is_refused else recording
        time, peak = in_turns(*(partial(load, *side) for side in sides))
        peaks = Peaks(round(peak.base_ms), round(peak.head_ms), peak.noise_percent)
        yield Replay("", old.pte.digest, phase="load", peaks=peaks, **time._asdict())
    if untimed:
        raise untimed


def _answer(playback: Playback, action: str, kit: Kit, *arguments: object) -> Fields:
    answer = playback.ask(action, kit, *arguments)
    if "error" in answer:
        raise NotReplayed(answer["error"])
    return answer
