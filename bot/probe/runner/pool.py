"""Runs tests in forked workers, so that a crash or a hang costs one case and no new import."""

import contextlib
import faulthandler
import fcntl
import math
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import BinaryIO

from ..protocol import SMOKE, Event, Request, Send, TestDied, TestEnded, Untimed

RunTest = Callable[[str, str, Request, Send], TestEnded]  # takes a test and its recipe, if any

# A worker that has grown by this much is replaced, which keeps memory flat.
MOST_GROWTH_BYTES = 300 * 2**20
# This many time-outs in a row mean that everything hangs.
MOST_TIMEOUTS_IN_A_ROW = 16
# Makes a worker print its stack, and then ends it.
PRINT_STACK = signal.SIGUSR2
SECONDS_TO_PRINT_STACK = 1
SECONDS_TO_FINISH = 45  # for the tests that are running when a request's time is up
LONGEST_END_BYTES = 2**16


@dataclass(eq=False)
class Worker:
    pid: int
    connection: Connection
    output: BinaryIO  # all that it prints, native code included; readable after it has died
    test: str = ""
    limit: float = 0.0
    deadline: float = 0.0

    def take_output(self) -> str:
        """Moves the output to the suite's log, and returns its last whole lines."""
        size = self.output.seek(0, os.SEEK_END)
        if not size:
            return ""
        self.output.seek(0)
        print(f"\n=== {self.test}", file=sys.stderr, flush=True)
        shutil.copyfileobj(self.output, sys.stderr.buffer)
        sys.stderr.flush()
        cut = self.output.seek(max(0, size - LONGEST_END_BYTES))
        text = self.output.read().decode(errors="replace")
        self.output.truncate(0)
        # Half a line could hold half a secret, which cannot be recognized.
        return text.partition("\n")[2] if cut else text


@dataclass
class Pool:
    run_test: RunTest
    send: Send
    channel: Connection  # to the measuring process
    before_fork: Callable[[str, Request], None]  # takes the new worker's first test
    _workers: list[Worker] = field(default_factory=list)
    _timeouts_in_a_row: int = 0

    def run(self, request: Request) -> None:
        queue = deque(request.tests.items())
        self._timeouts_in_a_row = 0
        seconds = max(request.seconds, 1)
        end = time.monotonic() + seconds
        self._dismiss_all(unless=request.keeps_workers)
        try:
            while queue or any(worker.test for worker in self._workers):
                if queue and len(self._workers) < request.jobs:
                    self.before_fork(queue[0][0], request)
                    self._workers.append(self._fork(request))
                idle = next((worker for worker in self._workers if not worker.test), None)
                if idle and queue:
                    idle.test, idle.limit = queue.popleft()
                    idle.deadline = time.monotonic() + idle.limit
                    with contextlib.suppress(OSError):  # a dead worker is noticed by the next read
                        idle.connection.send((idle.test, request.recipes.get(idle.test, "")))
                else:
                    # The time starts once the smoke tests, which come first, have ended.
                    is_starting = any(worker.test.startswith(SMOKE) for worker in self._workers)
                    self._wait(math.inf if is_starting else end + SECONDS_TO_FINISH)
                    end = time.monotonic() + seconds if is_starting else end
                if self._timeouts_in_a_row >= MOST_TIMEOUTS_IN_A_ROW or time.monotonic() >= end:
                    queue.clear()
        finally:
            self._dismiss_all(unless=request.keeps_workers and not sys.exc_info()[0])

    def _dismiss_all(self, *, unless: bool) -> None:
        for worker in [] if unless else list(self._workers):
            self._dismiss(worker)

    def _wait(self, end: float) -> None:
        busy = [worker for worker in self._workers if worker.test]
        patience = min(end, *(worker.deadline for worker in busy)) - time.monotonic()
        connections = [self.channel, *(worker.connection for worker in busy)]
        ready = wait(connections, max(patience, 0) if math.isfinite(patience) else None)
        if self.channel in ready:
            raise SystemExit("The measuring process is gone.")
        for worker in busy:
            if worker.connection in ready:
                self._relay(worker)
            elif time.monotonic() >= worker.deadline:
                os.kill(worker.pid, PRINT_STACK)
                wait([worker.connection], SECONDS_TO_PRINT_STACK)
                self._timeouts_in_a_row += 1
                self._report_death(worker, "timeout", f"no result after {worker.limit:.0f} s")
            elif time.monotonic() >= end:
                self._dismiss(worker)

    def _relay(self, worker: Worker) -> None:
        try:
            event, growth = worker.connection.recv()
        except (EOFError, OSError):
            self._report_death(worker, "crash")
            return
        is_untimed = isinstance(event, Untimed)
        worker.deadline = math.inf if is_untimed else time.monotonic() + worker.limit
        if not isinstance(event, TestEnded):
            self.send(event)
            return
        self.send(event._replace(output=worker.take_output()))
        worker.test = ""
        self._timeouts_in_a_row = 0
        # A failure can leave torch in a state that would harm the next test.
        if not event.passed or event.spoils_worker or growth > MOST_GROWTH_BYTES:
            self._dismiss(worker)

    def _report_death(self, worker: Worker, stage: str, error: str = "") -> None:
        output = worker.take_output()
        code = self._dismiss(worker)
        self.send(TestDied(worker.test, stage, error or _describe_exit(code), output))

    def _dismiss(self, worker: Worker) -> int:
        """Ends a worker with all that it started, and returns its exit code."""
        self._workers.remove(worker)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(worker.pid, signal.SIGKILL)
        worker.connection.close()
        worker.output.close()
        return os.waitstatus_to_exitcode(os.waitpid(worker.pid, 0)[1])

    def _fork(self, request: Request) -> Worker:
        ours, theirs = Pipe()
        output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed in _dismiss
        # The worker shares our position in the file, which reading moves.
        fcntl.fcntl(output, fcntl.F_SETFL, os.O_APPEND)
        sys.stdout.flush()
        pid = os.fork()
        if pid:
            os.setpgid(pid, pid)
            theirs.close()
            return Worker(pid, ours, output)
        try:
            for connection in (ours, self.channel, *(w.connection for w in self._workers)):
                connection.close()
            for stream in (sys.stdout, sys.stderr):
                os.dup2(output.fileno(), stream.fileno())
            self._work(theirs, request)
        except BaseException:
            traceback.print_exc()
        os._exit(1)

    def _work(self, connection: Connection, request: Request) -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        faulthandler.register(PRINT_STACK, chain=True)
        with contextlib.suppress(OSError):  # Linux: short of memory, kill a worker first
            Path("/proc/self/oom_score_adj").write_text("1000")
        start = _peak_memory()

        def send(event: Event) -> None:
            connection.send((event, _peak_memory() - start))

        while True:
            test, recipe = connection.recv()
            send(self.run_test(test, recipe, request, send))


def _peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _describe_exit(code: int) -> str:
    if code == -signal.SIGKILL:
        return "the process was killed (SIGKILL), most likely for lack of memory"
    if code < 0:
        return f"the process crashed ({signal.Signals(-code).name})"
    return f"the process exited with status {code}"
