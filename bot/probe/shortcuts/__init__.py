"""Removes work that torch and other libraries repeat. ExecuTorch's own code is never replaced.

No shortcut is tied to a version. It applies wherever its trial gives what the plain path gives.
"""

import contextlib
import gc
import sys
from pathlib import Path

import torch

from ..protocol import Config
from ..sharing import store
from . import in_torch, in_torchao  # noqa: F401 - they list their shortcuts
from .checking import those_that_hold
from .parsing import parse_yaml_once
from .registry import SHORTCUTS


def apply(config: Config) -> list[str]:
    """Call it before ExecuTorch is imported. Returns the shortcuts that apply here."""
    gc.set_threshold(50_000, 10, 10)
    cache = Path(config.code_cache)
    parse_yaml_once(cache)
    store.share_patterns(config.scratch)
    valid = those_that_hold(cache)
    for name in valid:
        SHORTCUTS[name].install(*SHORTCUTS[name].originals())
    if off := sorted(SHORTCUTS.keys() - valid):
        print("These shortcuts failed their check here, and are off:", *off, file=sys.stderr)
    return valid


def warm_up() -> None:
    """Does torch's lazy imports once, ahead of the forks."""
    with contextlib.suppress(Exception):  # a PR can break even this, and its cases will say so
        torch.export.export(torch.nn.ReLU(), (torch.ones(2),), strict=True).run_decompositions()
