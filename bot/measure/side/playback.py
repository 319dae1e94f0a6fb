"""One side's player: the process that runs finished programs."""

import contextlib
import json
import signal
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import Any

import msgspec

from bot.core.pte import Pte
from bot.formats.pte.measuring import Layouts
from bot.measure.side.diagnoses import runtime_message, short_error
from bot.measure.side.launch import launched
from bot.measure.side.workspace import Workspace
from bot.probe.protocol import Fields, Kit, Order, encode
from bot.system.processes import end_of

LEAST_SECONDS_TO_START = 300


def kit_of(layouts: Layouts, pte: Pte, record: Fields) -> Kit:
    (program, layout), *data = layouts.items()
    methods = {name: each for name, each in (pte.methods or {}).items() if each.computes}
    return Kit(
        program=str(program),
        start=layout.start,
        size=layout.size,
        data_files=[str(file) for file, _ in data],
        inputs={name: msgspec.to_builtins(each.inputs) for name, each in methods.items()},
        backends=sorted(pte.delegate_calls or ()),
        kernels=sorted(pte.kernel_calls or ()),
        examples=record.get("examples", ""),
        libraries=tuple(record.get("libraries", ())),
        with_state=tuple(name for name, each in methods.items() if each.state),
    )


class Playback:
    """Starts its process when it is first needed, and again after a crash."""

    def __init__(self, workspace: Workspace, stack: ExitStack) -> None:
        self.workspace = workspace
        self._running = stack.enter_context(ExitStack())
        self._channel: Connection | None = None
        self._is_ready = False
        self._output = workspace.folder / "player.out"

    def start(self) -> Connection:
        if self._channel is None:
            workspace = self.workspace
            workspace.prepare()
            arguments = [workspace.folder / "tmp", self._output]
            player = launched(workspace, "player", arguments, workspace.log("player"))
            (self._process, self._channel), self._is_ready = (
                self._running.enter_context(player),
                False,
            )
        return self._channel

    def ask(self, action: Any, kit: Kit, *arguments: Any) -> Fields:
        """An order that goes wrong gets the fields of a failed case."""
        channel, timeout = self.start(), self.workspace.setup.timeout
        self._output.write_bytes(b"")
        if not self._is_ready:
            if failure := self._receive(channel, max(LEAST_SECONDS_TO_START, timeout)):
                return failure
            self._is_ready = True
        with contextlib.suppress(OSError):  # a dead player is noticed by the next read
            channel.send_bytes(encode(Order(action, kit, arguments)))
        return self._receive(channel, timeout)

    @property
    def output(self) -> str:
        """What the last order made the runtime print."""
        return end_of(self._output)

    def explained(self, error: str) -> str:
        """An error of the last order, with the check that the runtime says it failed."""
        said = runtime_message(self.output).partition("\n")[0].partition(": ")[2]
        return short_error(self.workspace.shareable(f"{error} ({said})" if said else error))

    def _receive(self, channel: Connection, patience: float) -> Fields:
        stage, error = "timeout", f"no result after {patience:.0f} s"
        try:
            if channel.poll(patience):
                return dict(json.loads(channel.recv_bytes()))
        except (EOFError, OSError):
            status = self._process.wait()
            why = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            stage, error = "crash", f"the process crashed ({why})"
        self._running.close()
        self._channel = None
        return {"outcome": "failed", "stage": stage, "error": error}
