"""Measures the time to load a program, and the resident memory to load and call it."""

import contextlib
import ctypes
import re
from collections.abc import Iterator
from pathlib import Path

from ..protocol import Fields
from .examples import Example
from .isolation import isolated
from .loading import Loadable, passable

PROCESS = Path("/proc/self")
RESET_THE_PEAK, PR_SET_THP_DISABLE = "5", 41


def footprint(loadable: Loadable, calls: list[Example]) -> Fields:
    measured = isolated(lambda: _measured(loadable, calls))
    return measured[0] if measured else {"error": "it takes Linux, and a backend that can fork"}


def _measured(loadable: Loadable, calls: list[Example]) -> Iterator[Fields]:
    inputs = {call.method: passable(call.inputs) for call in calls}
    # The first failure pages in tables for C++ exceptions, which are no part of the program's cost.
    loadable.loads("")
    # Free pages that are resident already would hide growth, and huge pages would round it up.
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
    with contextlib.suppress(AttributeError):  # Only glibc has it.
        libc.malloc_trim(0)
    (PROCESS / "clear_refs").write_text(RESET_THE_PEAK)
    before, start = _bytes("VmRSS"), loadable.clock()
    module = loadable.module()
    for method in inputs:
        with contextlib.suppress(RuntimeError):  # It loads the method, and then lacks the inputs.
            module.plan_execute(method)
    milliseconds = float(f"{1000 * (loadable.clock() - start):.4g}")
    for method, values in inputs.items():
        module.run_method(method, values, False)
    yield {"peak_memory": max(0, _bytes("VmHWM") - before), "load_ms": milliseconds}


def _bytes(name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+)", (PROCESS / "status").read_text())[0])
