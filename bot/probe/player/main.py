"""A process that runs finished programs on request, so that a crash costs only one answer."""

import contextlib
import gc
import itertools
import json
import os
import sys
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any

import torch

from ..errors import describe_error
from ..protocol import Fields, Kit
from ..repro.trial import run_script
from ..runtime import delegate_events, kernel_counts, use_one_thread
from .distance import EXACT_DB, furthest, noisiest_db, tensors_of
from .examples import Example, Examples, in_sequences
from .footprint import footprint
from .loading import Loadable, passable
from .sequences import distance_of, top_tokens
from .splitting import splitting_of
from .steps import MOST_STEPS, Stepper
from .weight_samples import weights_beside

NOISE_DB = 3  # below this, an output has next to nothing of the exported model's
TRIES_FOR_CHANCE = 8
LEAST_SECONDS_A_TURN, MOST_CALLS_A_TURN = 0.01, 30


class Player:
    """Each public method is an Order's action."""

    run_script = staticmethod(run_script)
    split = staticmethod(splitting_of)

    def __init__(self, kit: Kit, scratch: str) -> None:
        self.loadable, self._scratch = Loadable(kit), scratch
        self._timed: tuple[tuple[str, ...], Any, Example] | None = None

    def check(self) -> Fields:
        """The outcome of running the program on each of its calls."""
        if not_runnable := self.loadable.why_not_runnable():
            return not_runnable
        mismatches, ratios, steady_ratios = [], [], []
        for call in (calls := self.loadable.examples().calls):
            where = f"{call.method} on {call.label}"
            try:
                outputs = self.loadable.answer(call)
            except Exception as error:
                if not self.loadable.loads(call.method):
                    return _failure("run", f"{call.method} does not load: {describe_error(error)}")
                words = f"{where}: {describe_error(error)}"
                if call.may_be_invalid:
                    return {"outcome": "lowered", "error": words}
                return _failure("run", words)
            if not call.expected or (ratio := noisiest_db(call.expected, outputs)) is None:
                continue
            if ratio < NOISE_DB:
                mismatches.append(f"{where} gives {_mismatch(ratio, outputs)}")
            reference, rounded = call.in_float or call.expected, call.rounded
            ratios.append(noisiest_db(reference, outputs))
            steady_ratios.append(noisiest_db(reference, outputs, [rounded] if rounded else []))
        outcome = _failure("compare", mismatches[0]) if mismatches else {"outcome": "passed"}
        if ratios:
            outcome["reference"] = "source" if any(call.in_float for call in calls) else "exported"
        return outcome | {"snr_db": _least(ratios), "steady_snr_db": _least(steady_ratios)}

    def trace(self) -> Fields:
        """The kernels that run inside the delegates, in one call of each method."""
        events = []
        for call in _first_of_each_method(self.loadable.examples().calls).values():
            module = self.loadable.module(enable_etdump=True)
            module.run_method(call.method, passable(call.inputs))
            events += delegate_events(module, self._scratch)
        return {"delegate_kernels": kernel_counts(events)}

    def footprint(self, recording: str = "") -> Fields:
        """For one call of each method: its own example, or the first in the recording."""
        # Any program that is still loaded would lend this one its share of XNNPACK's workspace.
        self._timed = None
        gc.collect()
        self.loadable.why_not_runnable()
        examples = Examples.load(recording) if recording else self.loadable.examples()
        calls = _first_of_each_method(examples.calls).values()
        return footprint(self.loadable, [c for c in calls if c.method in self.loadable.kit.inputs])

    def record(self, is_thorough: bool = True) -> Fields:
        """Saves the calls with this program's own answers, for the other side to replay."""
        self.loadable.why_not_runnable()
        examples, calls = self.loadable.examples(), []
        for method in self.loadable.kit.inputs:
            own = [
                call._replace(expected=None, in_float=None, rounded=None)
                for call in examples.calls
                if call.method == method
            ]
            only_the_example = [[own[0]._replace(phase="")]]
            sequences = Stepper(self.loadable, own).sequences() if is_thorough else only_the_example
            calls += [call for each in sequences if each for call in self._answered(each)]
        timed = [(call.method, call.phase) for call in calls if call.phase is not None]
        return {"recording": examples._replace(calls=calls).save(self._scratch), "timed": timed}

    def _answered(self, calls: list[Example]) -> list[Example]:
        """Gives each call its outputs, with None for each that chance moves."""
        answers = [call.expected or self.loadable.answer(call) for call in calls]
        for _ in range(TRIES_FOR_CHANCE if calls[0].is_random else 0):
            for outputs, again in zip(answers, self.loadable.answers(calls), strict=True):
                both = zip(outputs, again, strict=True)
                outputs[:] = [a if tensors_of(a) and torch.equal(a, b) else None for a, b in both]
        return [call._replace(expected=each) for call, each in zip(calls, answers, strict=True)]

    def replay(self, recording: str, name: str) -> Fields:
        """The fields of a Replay of one method."""
        self.loadable.why_not_runnable()
        theirs, found, tokens = Examples.load(recording), [], list[Fields]()
        for calls in in_sequences([call for call in theirs.calls if call.method == name]):
            answers: list[list[Any]] = []
            try:
                for call, outputs in zip(calls, self.loadable.answers(calls), strict=True):
                    answers.append(outputs if call.is_heard else [])
            except Exception as error:
                step = f", at step {len(answers) + 1}" if answers else ""
                return {"refusal": f"on {calls[0].label}{step}: {describe_error(error)}"}
            if heard := [number for number, call in enumerate(calls) if call.is_heard]:
                found.append(distance_of(calls[heard[0] :], answers[heard[0] :]))
                tokens += filter(None, [top_tokens(calls[heard[0] :], answers[heard[0] :])])
        worst = max(
            tokens, key=lambda t: t["differing"] / max(t["compared"], MOST_STEPS), default=None
        )
        return _distance(found, name, theirs, self.loadable.examples()) | {"top_tokens": worst}

    def compare_exports(self, examples: str, name: str) -> Fields:
        """For programs that cannot run here: what the exported models gave on equal inputs."""
        theirs, ours = Examples.load(examples), Examples.load(self.loadable.kit.examples)
        found = [
            furthest(old.expected or [], new.expected or [], f"{old.label}, before lowering")
            for old, new in itertools.product(theirs.calls, ours.calls)
            if old.method == new.method == name and _are_equal(old.inputs, new.inputs)
        ]
        return _distance(found, name, theirs, ours)

    def time(self, recording: str, name: str, phase: str, is_first_turn: bool) -> Fields:
        """The quickest of a turn's calls. A first turn loads the program anew."""
        if is_first_turn or not self._timed or self._timed[0] != (recording, name, phase):
            calls = Examples.load(recording).calls
            call = next(each for each in calls if (each.method, each.phase) == (name, phase))
            self._timed = (recording, name, phase), self.loadable.module(), call
            self._timed[1].run_method(name, passable(call.inputs))
        _, module, call = self._timed
        clock, seconds = self.loadable.clock, list[float]()
        end = clock() + LEAST_SECONDS_A_TURN
        while not seconds or (clock() < end and len(seconds) < MOST_CALLS_A_TURN):
            inputs = passable(call.inputs)
            start = clock()
            module.run_method(name, inputs, False)  # the outputs need no copy
            seconds.append(clock() - start)
        return {"ms": 1000 * min(seconds)}


def _least(ratios: list[float | None]) -> float | None:
    return min((each for each in ratios if each is not None), default=None)


def _mismatch(decibels: float, outputs: list[Any]) -> str:
    if decibels > -EXACT_DB:
        return f"outputs {decibels} dB from the exported model's"
    has_nan = any(each.isnan().any() for each in tensors_of(outputs))
    return "NaN" if has_nan else "a wrong shape or values"


def _are_equal(ours: list[Any], theirs: list[Any]) -> bool:
    tensors = tensors_of(ours), tensors_of(theirs)
    return len(ours) == len(theirs) and all(map(torch.equal, *tensors))


def _distance(
    found: list[tuple[float, str] | None], method: str, theirs: Examples, ours: Examples
) -> Fields:
    if not any(found):
        return {}
    decibels, words = min(filter(None, found), key=lambda each: each[0])
    fields: Fields = {"distance_db": decibels, "furthest": words}
    before, after = ((each.weights or {}).get(method) for each in (theirs, ours))
    if before is not None and after is not None:
        fields |= weights_beside(before, after)
    return fields


def _first_of_each_method(calls: list[Example]) -> dict[str, Example]:
    return {call.method: call for call in reversed(calls)}


def _failure(stage: str, error: str) -> Fields:
    return {"outcome": "failed", "stage": stage, "error": error}


@contextlib.contextmanager
def _on_one_core() -> Iterator[None]:
    """Both sides take their turns on the same core, since cores can differ in speed."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    if cores:
        os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        if cores:
            os.sched_setaffinity(0, cores)


def main() -> None:
    scratch, output, channel = sys.argv[1], sys.argv[2], Connection(int(sys.argv[3]))
    descriptor = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())
    use_one_thread()
    channel.send_bytes(b"{}")
    player: Player | None = None
    while True:
        action, fields, arguments = json.loads(channel.recv_bytes())[1]
        try:
            if not player or player.loadable.kit != Kit(*fields):
                player = Player(Kit(*fields), scratch)
            with _on_one_core() if action in ("time", "footprint") else contextlib.nullcontext():
                answer = getattr(player, action)(*arguments)
        except Exception as error:
            answer = _failure("run", describe_error(error))
        channel.send_bytes(json.dumps(answer).encode())
