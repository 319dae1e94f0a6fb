"""Tries something in a silent child process, so that nothing of it stays."""

import marshal
import math
import os
import signal
from collections.abc import Callable
from typing import Any


def in_child(seconds: float, function: Callable[..., Any], *arguments: object) -> Any:
    """Returns its plain value. Raises ChildProcessError if it fails, crashes or hangs."""
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        with os.fdopen(reader, "rb") as pipe:
            answer = pipe.read()
        if os.waitpid(child, 0)[1]:
            raise ChildProcessError
        return marshal.loads(answer)
    status = 1
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(math.ceil(seconds))
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        os.write(writer, marshal.dumps(function(*arguments)))
        status = 0
    finally:
        os._exit(status)
