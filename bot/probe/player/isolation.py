"""Does work in a copy of this process, since a kernel may abort on an input that it refuses."""

import contextlib
import os
import pickle
import resource
import tempfile
from collections.abc import Callable, Iterable
from typing import Any


def isolated(work: Callable[[], Iterable[Any]]) -> list[Any]:
    """Returns what the work yielded before it ended, raised or crashed."""
    with tempfile.TemporaryFile() as file:
        if not (child := os.fork()):
            try:
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                pickler = pickle.Pickler(file)  # It writes a tensor that recurs only once.
                for item in work():
                    pickler.dump(item)
                    file.flush()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        file.seek(0)
        items, unpickler = [], pickle.Unpickler(file)
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                items.append(unpickler.load())
        return items
