"""Checks each shortcut against the plain path, once for each environment."""

import contextlib
import inspect
import os
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy
import torch

from ..forks import in_child
from ..memory import remembered
from ..sharing.store import share_patterns
from ..trace.reads import PROBE
from .registry import SHORTCUTS, SampleJob

SECONDS_TO_CHECK = 60


def those_that_hold(cache: Path) -> list[str]:
    found = {}
    for name, shortcut in SHORTCUTS.items():
        with contextlib.suppress(Exception):  # this version has nothing of that name
            found[name] = list(map(_source_file, shortcut.originals()))
    ours = sorted([*PROBE.glob("shortcuts/*.py"), *PROBE.glob("sharing/*.py")])
    libraries = torch, numpy, sys.modules.get("torchao")
    versions = [sys.version, *(getattr(each, "__version__", "") for each in libraries)]
    key = ascii((versions, torch.version.git_version, found, [f.read_bytes() for f in ours]))
    check = partial(in_child, SECONDS_TO_CHECK, _checked, list(found))
    try:
        return list(remembered(cache, key.encode(), check))
    except OSError:  # The check came to no end, so the next run tries again.
        return []


def _source_file(original: Any) -> bytes:
    return Path(inspect.getfile(inspect.unwrap(original))).read_bytes()


def _checked(names: list[str]) -> list[str]:
    """Tries them all at once, and only if that fails, one more at a time."""
    torch.set_num_threads(1)
    share_patterns(scratch=os.devnull)
    plain = {}
    for trial in dict.fromkeys(SHORTCUTS[name].trial for name in names):
        with contextlib.suppress(Exception):
            plain[trial] = trial()

    def hold(chosen: list[str]) -> bool:
        with contextlib.suppress(ChildProcessError):
            return bool(in_child(SECONDS_TO_CHECK, _give_the_same, chosen, plain))
        return False

    names = [name for name in names if SHORTCUTS[name].trial in plain]
    if hold(names):
        return names
    valid: list[str] = []
    for name in names:
        valid += [name] if hold([*valid, name]) else []
    return valid


def _give_the_same(names: list[str], plain: Mapping[SampleJob, object]) -> bool:
    for name in names:
        SHORTCUTS[name].install(*SHORTCUTS[name].originals())
    # The first round fills the shortcuts' caches, and the second is answered from them.
    trials = dict.fromkeys(SHORTCUTS[name].trial for name in names)
    return all(trial() == plain[trial] for trial in [*trials, *trials])
