"""Stops at the first failure, on the user's terminal."""

import os
import pdb
from pathlib import Path

from .errors import root_cause
from .protocol import Config, Debugging, Send


def debug_if_first(error: BaseException, config: Config, send: Send) -> None:
    if not config.terminal:
        return
    try:
        # Workers share no memory, so a file marks that one of them has stopped already.
        Path(config.scratch, "debugged").touch(exist_ok=False)
    except FileExistsError:
        return
    send(Debugging())
    cause = root_cause(error)
    descriptor = os.open(config.terminal, os.O_RDWR | os.O_NOCTTY)
    with os.fdopen(descriptor) as keys, os.fdopen(os.dup(descriptor), "w", buffering=1) as screen:
        print(f"\nStopped at a {type(cause).__name__}. `continue` goes on.", file=screen)
        debugger = pdb.Pdb(stdin=keys, stdout=screen, nosigint=True, readrc=False)
        debugger.reset()
        debugger.interaction(None, cause.__traceback__ or error.__traceback__)
