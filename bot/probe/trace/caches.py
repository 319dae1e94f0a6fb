"""Notices code whose result outlives a test, by whatever means it is kept.

A later test in the same worker then depends on that code without running it.
"""

import math
import os
import signal
import sys
from collections import Counter
from collections.abc import Callable

from . import calls


def is_any_cached(first: Counter[str], run_test: Callable[[], object], seconds: float) -> bool:
    """Runs the test again, in a child. Cached code is then entered less often than at first.

    A child that crashes or hangs has shown nothing, which counts as cached.
    """
    if first[calls.CACHES]:  # a small cache can be emptied and filled alike each time
        return True
    if child := os.fork():
        return os.waitpid(child, 0)[1] != 0
    status = 1
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(math.ceil(seconds))
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        with calls.counting(first) as second:
            run_test()
        status = int(bool(first - second))
    finally:
        os._exit(status)
