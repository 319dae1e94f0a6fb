"""Stands in for torch's export and decomposition, with a stored result where the key matches."""

import contextlib
import functools
import hashlib
import random
import sys
import weakref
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

    def files(self, key: str) -> list[Path]:
        """Another commit may have written them, so their name also covers what this one ran."""
        parts = key, self.config.setup, *calls.code_near_torch(self.ran, None)
        name = hashlib.sha256(" ".join(parts).encode()).hexdigest()
        return [Path(folder, name) for folder in self.config.shared_work]


_current: list[_Lowering] = []
_at_work: list[bool] = []
_scratch: list[str] = []
_patterns: dict[str, bytes] = {}
_pattern_programs: weakref.WeakSet[Any] = weakref.WeakSet()


@contextlib.contextmanager
def sharing(config: Config) -> Iterator[None]:
    """Shares torch's work during one lowering. The model must hold no team's code or data."""
    calls.set_aside()
    _current[:] = [_Lowering(config)] if config.shared_work else []
    try:
        yield
    finally:
        _current.clear()


def share_patterns(scratch: str) -> None:
    """Keeps in memory what a backend exports for itself, even outside `sharing`."""
    _scratch[:] = [scratch]


def sharing_exports(export: Any) -> Any:
    @functools.wraps(export)
    def shared_export(*arguments: Any, **keywords: Any) -> Any:
        return _shared(
            lambda: export(*arguments, **keywords),
            lambda: (arguments, keywords),
            any(map(_is_a_pattern, [*arguments, *keywords.values()][:1])),
        )

    return shared_export


def _is_a_pattern(model: object) -> bool:
    module = type(model).__module__
    is_of_a_backend = module.startswith("executorch.backends.") and ".test" not in module
    return is_of_a_backend or module.endswith(".shortcuts.trials")


def sharing_decompositions(decompose: Any) -> Any:
    @functools.wraps(decompose)
    def shared_decompose(program: Any, decomp_table: Any = None, **keywords: Any) -> Any:
        if _at_work or not (_current or program in _pattern_programs):
            return decompose(program, decomp_table, **keywords)
        table = decomp_table if decomp_table is None else dict(decomp_table)
        return _shared(
            lambda: decompose(program, table, **keywords),
            lambda: (program, table and described(table), keywords),
            program in _pattern_programs,
        )

    return shared_decompose


def _shared(compute: Callable[[], Any], arguments: Callable[[], object], is_pattern: bool) -> Any:
    if _at_work or not (_current or (is_pattern and _scratch)):
        return compute()
    _at_work.append(True)  # what torch calls meanwhile is not shared apart
    try:
        program = _looked_up(compute, arguments, is_pattern)
    finally:
        _at_work.clear()
    if is_pattern:
        _pattern_programs.add(program)
    return program


def _looked_up(compute: Callable[[], Any], arguments: Any, is_pattern: bool) -> Any:
    given, ran = Given(_current[0].config.scratch if _current else _scratch[0]), calls.set_aside()
    for lowering in _current:
        calls.add_to(lowering.ran, ran)
    try:
        key = key_of(given, " ".join(calls.code_near_torch({}, sys._getframe())), arguments())
    except Exception:  # no key can be made of it
        return compute()
    files = [file for lowering in _current for file in lowering.files(key)]
    for file in (None, *files):
        with contextlib.suppress(Exception):  # absent, or another run is still writing it
            content = zlib.decompress(file.read_bytes()) if file else _patterns[key]
            program = unpacked(content, given)
            _patterns.update({key: content} if is_pattern else {})
            return program
    chance = _state_of_chance()
    program = compute()
    # If the commit's own code took part, the result is not torch's alone.
    if not calls.set_aside() and chance == _state_of_chance():
        with contextlib.suppress(Exception):
            content = Packer(given, is_key=False).packed(program)
            _patterns.update({key: content} if is_pattern else {})
            for file in files[:1]:
                file.write_bytes(zlib.compress(content, 1))
    return program


def _state_of_chance() -> object:
    return hashlib.sha256(torch.get_rng_state().numpy()).digest(), random.getstate()
