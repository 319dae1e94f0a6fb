"""A process that runs finished programs on request, so that a crash costs only one answer."""

import contextlib
import itertools
import json
import os
import sys
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any

import torch

from ..errors import describe_error
from ..protocol import Fields, Kit
from ..repro.trial import run_script
from ..runtime import delegate_events, kernel_counts, use_one_thread
from .distance import EXACT_DB, furthest, noisiest_db, tensors_of
from .examples import Example, Examples
from .loading import Loadable, passable
from .made_up_calls import further_calls
from .weight_samples import same_weights

NOISE_DB = 3  # below this, an output has next to nothing of the exported model's
TRIES_FOR_CHANCE = 8
LEAST_SECONDS_A_TURN, MOST_CALLS_A_TURN = 0.01, 30


class Player:
    """Each public method is an Order's action."""

    run_script = staticmethod(run_script)

    def __init__(self, kit: Kit, scratch: str) -> None:
        self.loadable, self._scratch = Loadable(kit), scratch
        self._timed: tuple[tuple[str, str], Any, Example] | None = None

    def check(self) -> Fields:
        """The outcome of running the program on each of its calls."""
        if not_runnable := self.loadable.why_not_runnable():
            return not_runnable
        mismatches, ratios, steady_ratios = [], [], []
        for call in self.loadable.examples().calls:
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
        return outcome | {"snr_db": _least(ratios), "steady_snr_db": _least(steady_ratios)}

    def trace(self) -> Fields:
        """The kernels that run inside the delegates, in one call of each method."""
        events = []
        for call in _first_of_each_method(self.loadable.examples().calls).values():
            module = self.loadable.module(enable_etdump=True)
            module.run_method(call.method, passable(call.inputs))
            events += delegate_events(module, self._scratch)
        return {"delegate_kernels": kernel_counts(events)}

    def record(self) -> Fields:
        """Saves the calls with this program's own answers, for the other side to replay."""
        self.loadable.why_not_runnable()
        examples = self.loadable.examples()
        calls = []
        for method, slots in self.loadable.kit.inputs.items():
            own = [call for call in examples.calls if call.method == method]
            for call in [*own, *further_calls(own, slots, method in self.loadable.kit.with_state)]:
                with contextlib.suppress(*[Exception] * call.may_be_invalid):
                    answer = self._steady_answer(call)
                    calls.append(call._replace(expected=answer, in_float=None, rounded=None))
        return {"recording": examples._replace(calls=calls).save(self._scratch)}

    def _steady_answer(self, call: Example) -> list[Any]:
        """The outputs of a call, with None for each that chance moves."""
        outputs = self.loadable.answer(call)
        for _ in range(TRIES_FOR_CHANCE if call.is_random else 0):
            again = zip(outputs, self.loadable.answer(call), strict=True)
            outputs = [a if tensors_of(a) and torch.equal(a, b) else None for a, b in again]
        return outputs

    def replay(self, recording: str, name: str) -> Fields:
        """The fields of a Replay of one method."""
        self.loadable.why_not_runnable()
        theirs, found = Examples.load(recording), []
        for call in (call for call in theirs.calls if call.method == name):
            try:
                outputs = self.loadable.answer(call)
            except Exception as error:
                return {"refusal": f"on {call.label}: {describe_error(error)}"}
            found.append(furthest(call.expected or [], outputs, call.label))
        return _distance(found, theirs, self.loadable.examples())

    def compare_exports(self, examples: str, name: str) -> Fields:
        """For programs that cannot run here: what the exported models gave on equal inputs."""
        theirs, ours = Examples.load(examples), Examples.load(self.loadable.kit.examples)
        found = [
            furthest(old.expected or [], new.expected or [], f"{old.label}, before lowering")
            for old, new in itertools.product(theirs.calls, ours.calls)
            if old.method == new.method == name and _are_equal(old.inputs, new.inputs)
        ]
        return _distance(found, theirs, ours)

    def time(self, recording: str, name: str, is_first_turn: bool) -> Fields:
        """The quickest of a turn's calls. A first turn loads the program anew."""
        if is_first_turn or not self._timed or self._timed[0] != (recording, name):
            call = _first_of_each_method(Examples.load(recording).calls)[name]
            self._timed = (recording, name), self.loadable.module(), call
            self._timed[1].run_method(name, passable(call.inputs))
        _, module, call = self._timed
        # Time on the CPU leaves out what other processes take, but also a device's work.
        is_on_cpu = set(self.loadable.kit.backends) <= {"XnnpackBackend"}
        clock, seconds = time.process_time if is_on_cpu else time.perf_counter, list[float]()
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


def _distance(found: list[tuple[float, str] | None], theirs: Examples, ours: Examples) -> Fields:
    if not any(found):
        return {}
    decibels, words = min(filter(None, found), key=lambda each: each[0])
    fields: Fields = {"distance_db": decibels, "furthest": words}
    if theirs.weights is not None and ours.weights is not None:
        fields["same_weights"] = same_weights(theirs.weights, ours.weights)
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
            with _on_one_core() if action == "time" else contextlib.nullcontext():
                answer = getattr(player, action)(*arguments)
        except Exception as error:
            answer = _failure("run", describe_error(error))
        channel.send_bytes(json.dumps(answer).encode())
