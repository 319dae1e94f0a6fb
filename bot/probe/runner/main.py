"""Imports the suite once, then runs the tests that each request names, in forked workers."""

import faulthandler
import gc
import os
import sys
from multiprocessing.connection import Connection
from pathlib import Path

from ..errors import describe_error
from ..protocol import Event, SuiteBroken, encode, read_config
from ..trace.reads import ReadLog
from .bytecode import keep_bytecode
from .provenance import redirect_imports


def main() -> None:
    faulthandler.enable()
    config = read_config(Path(sys.argv[1]))
    channel = Connection(int(sys.argv[2]))
    os.set_inheritable(channel.fileno(), False)

    def send(event: Event) -> None:
        channel.send_bytes(encode(event))

    reads = ReadLog(config)
    reads.start()
    redirect_imports(config)
    keep_bytecode(Path(config.code_cache))
    # Imports make next to no garbage, and collecting during them takes seconds.
    gc.disable()
    try:
        from .. import shortcuts
        from ..trace import calls
        from . import flows

        flows.forbid_imports(config.forbidden_modules)
        calls.record(config)
        if config.shortcuts:
            shortcuts.apply(config)
        from .plugin import run_pytest

        run_pytest(config, channel, send, reads)
    except Exception as error:
        send(SuiteBroken(describe_error(error)))
        raise
