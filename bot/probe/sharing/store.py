"""Stands in for torch's export and decomposition, with a stored result where the key matches."""

import contextlib
import functools
import hashlib
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from ..protocol import Config
from ..trace import calls
from .keys import described, key_of
from .packing import Given, Packer, unpacked


@dataclass
class _Lowering:
    config: Config
    ran: calls.Ran = field(default_factory=dict)  # of the commit's code, so far


_current: list[_Lowering] = []


@contextlib.contextmanager
def sharing(config: Config) -> Iterator[None]:
    """Shares torch's work during one lowering. The model must hold no team's code or data."""
    calls.set_aside()
    _current[:] = [_Lowering(config)] if config.shared_work else []
    try:
        yield
    finally:
        _current.clear()


def sharing_exports(export: Any) -> Any:
    @functools.wraps(export)
    def shared_export(*arguments: Any, **keywords: Any) -> Any:
        return _shared(lambda: export(*arguments, **keywords), lambda: (arguments, keywords))

    return shared_export


def sharing_decompositions(decompose: Any) -> Any:
    @functools.wraps(decompose)
    def shared_decompose(program: Any, decomp_table: Any = None, **keywords: Any) -> Any:
        table = decomp_table if decomp_table is None else dict(decomp_table)
        return _shared(
            lambda: decompose(program, table, **keywords),
            lambda: (program, table and described(table), keywords),
        )

    return shared_decompose


def _shared(compute: Callable[[], Any], arguments: Callable[[], object]) -> Any:
    if not _current:
        return compute()
    lowering = _current.pop()  # what torch calls meanwhile is not shared apart
    try:
        return _looked_up(lowering, compute, arguments)
    finally:
        _current.append(lowering)


def _looked_up(lowering: _Lowering, compute: Callable[[], Any], arguments: Any) -> Any:
    given, folders = Given(lowering.config.scratch), list(map(Path, lowering.config.shared_work))
    calls.add_to(lowering.ran, calls.set_aside())
    try:
        code = calls.code_near_torch(lowering.ran, sys._getframe())
        key = key_of(given, lowering.config.setup, " ".join(code), arguments())
    except Exception:  # no key can be made of it
        key = ""
    for folder in folders if key else ():
        with contextlib.suppress(Exception):  # absent, or another run is still writing it
            return unpacked(zlib.decompress((folder / key).read_bytes()), given)
    chance = _state_of_chance()
    program = compute()
    # If the commit's own code took part, the result is not torch's alone.
    if key and not calls.set_aside() and chance == _state_of_chance():
        with contextlib.suppress(Exception):
            content = Packer(given, is_key=False).packed(program)
            (folders[0] / key).write_bytes(zlib.compress(content, 1))
    return program


def _state_of_chance() -> object:
    return hashlib.sha256(torch.get_rng_state().numpy()).digest(), random.getstate()
