"""A process that runs finished programs on request, so that a crash costs only one answer."""

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any

import torch

from .distance import EXACT_DB, distance, noisiest_db, tensors_of
from .errors import describe_error
from .examples import Example, Examples, same_weights
from .loading import MADE_UP, Loadable, passable
from .protocol import Fields, Kit
from .runtime import delegate_events, kernel_counts, use_one_thread

NOISE_DB = 3  # below this, an output has next to nothing of the float model's
LEAST_SECONDS_A_TURN, MOST_CALLS_A_TURN = 0.01, 30


class Player:
    """Each public method is an Order's action."""

    def __init__(self, kit: Kit, scratch: str) -> None:
        self.loadable, self._scratch = Loadable(kit), scratch
        self._timed: tuple[tuple[str, str], Any, Example] | None = None

    def check(self) -> Fields:
        """The outcome of running the program on each of its calls."""
        if not_runnable := self.loadable.why_not_runnable():
            return not_runnable
        ratios = {}
        for call in self.loadable.examples().calls:
            where = f"{call.method} on {call.label}"
            try:
                outputs = self.loadable.answer(call)
            except Exception as error:
                if not self.loadable.loads(call.method):
                    return _failure("run", f"{call.method} does not load: {describe_error(error)}")
                words = f"{where}: {describe_error(error)}"
                # The fault may lie with inputs that we made up.
                is_ours = call.label == MADE_UP
                return {"outcome": "lowered", "error": words} if is_ours else _failure("run", words)
            if call.expected and (ratio := noisiest_db(call.expected, outputs)) is not None:
                has_nan = any(each.isnan().any() for each in tensors_of(outputs))
                what = "NaN" if has_nan else "a wrong shape or values"
                what = what if ratio == -EXACT_DB else f"outputs {ratio} dB from the float model's"
                ratios[f"{where} gives {what}"] = ratio
        if not ratios:
            return {"outcome": "passed"}
        where, worst = min(ratios.items(), key=lambda item: item[1])
        if worst >= NOISE_DB:
            return {"outcome": "passed", "snr_db": worst}
        return _failure("compare", where) | {"snr_db": worst}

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
        calls = [call._replace(expected=self.loadable.answer(call)) for call in examples.calls]
        return {"recording": examples._replace(calls=calls).save(self._scratch)}

    def replay(self, recording: str, name: str) -> Fields:
        """The fields of a Replay of one method."""
        self.loadable.why_not_runnable()
        theirs, ours = Examples.load(recording), self.loadable.examples()
        is_random = any(c.is_random for c in (*theirs.calls, *ours.calls) if c.method == name)
        found: list[tuple[float, str]] = []
        for call in (call for call in theirs.calls if call.method == name):
            try:
                outputs = self.loadable.answer(call)
            except Exception as error:
                return {"refusal": f"on {call.label}: {describe_error(error)}"}
            for index, both in enumerate(zip(call.expected or (), outputs, strict=False)):
                if not is_random and all(isinstance(v, torch.Tensor | int | float) for v in both):
                    decibels, words = distance(*map(torch.as_tensor, both))
                    where = f"output {index} on {call.label}"
                    found.append((decibels, f"{where}; {words}" if words else where))
        if not found:
            return {}
        decibels, words = min(found, key=lambda each: each[0])
        fields: Fields = {"distance_db": decibels, "furthest": words}
        if theirs.weights is not None and ours.weights is not None:
            fields["same_weights"] = same_weights(theirs.weights, ours.weights)
        return fields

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
