"""Records which of the commit's functions run.

A tracer would slow all of torch. Instead each of the commit's modules is compiled with one more
statement at the top of each function. Its source, line numbers and results stay as they are.
"""

import _imp
import ast
import builtins
import contextlib
import functools
import hashlib
import importlib.machinery
import importlib.util
import marshal
import os
import re
import sys
import traceback
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch

from ..protocol import Config
from .functions import UNSEEN, functions_of
from .reads import hash_of_source
from .torch_mentions import TorchMarks, marks_of

# Dynamo knows the first of these to be true, so it never traces the second into a graph.
IS_TRACED, NOTE = "__drpte_is_traced__", "__drpte_ran__"
CACHES = "__drpte_caches__"  # named by each function that a decorator caches
TEST_CODE = re.compile(r"/tests?/|/test_[^/]*$|/conftest\.py$")
CACHING = re.compile(r"cache(?!d_property)|memo", re.IGNORECASE)
SOURCES = sorted(Path(__file__).parent.glob("*.py"))
COMPILER = importlib.util.MAGIC_NUMBER + b"".join(file.read_bytes() for file in SOURCES)

_ran: set[str] = set()
_aside: set[str] = set()  # these ran too, since the last drain
_files: dict[int, str] = {}  # each module, by the hash of its source
_marks = TorchMarks({}, set(), set())  # of all that has been imported


def record(config: Config) -> None:
    """Call it before any of the commit's code is imported."""
    vars(builtins).update({IS_TRACED: torch.compiler.is_dynamo_compiling, NOTE: _ran.add})
    setattr(builtins, CACHES, None)
    prefixes = tuple(folder + os.sep for folder in config.watched)
    loader_class: Any = importlib.machinery.SourceFileLoader
    original = loader_class.get_code

    def get_code(loader: Any, module: str) -> Any:
        name = loader.path.removeprefix(config.scratch + os.sep)
        if not loader.path.startswith(prefixes):
            return original(loader, module)
        if TEST_CODE.search(name):
            _marks.statements.add(hashlib.sha256(Path(loader.path).read_bytes()).hexdigest())
            return original(loader, module)
        _ran.add(f"{name}:")
        code, marks = _compiled(loader.path, name, Path(config.code_cache))
        _marks.functions.update(marks.functions)
        _marks.naming_torch.update(marks.naming_torch)
        _marks.statements.update(marks.statements)
        return code

    loader_class.get_code = get_code


def drain() -> list[str]:
    """The functions that have run since the last call."""
    set_aside()
    ran = sorted(_aside)
    _aside.clear()
    return ran


def set_aside() -> set[str]:
    """Likewise, but `drain` will return them again."""
    ran = set(_ran)
    _aside.update(ran)
    _ran.clear()
    return ran


def end_imports() -> None:
    """What has run by now counts like the modules' own statements."""
    _marks.statements.update(_marks.functions[name] for name in _ran & _marks.naming_torch)


def marks_on_torch(ran: set[str], frame: FrameType | None) -> list[str]:
    """Digests of the commit's code that may have changed torch, or has led to this frame."""
    functions = ran & _marks.naming_torch
    while frame:
        constants = {each for each in frame.f_code.co_consts if type(each) is str}
        functions |= constants & _marks.functions.keys()
        frame = frame.f_back
    return sorted(_marks.statements | {_marks.functions[name] for name in functions})


def names_of(functions: Iterable[Any], config: Config) -> list[str]:
    """Of those that are the commit's own. A nested function has none."""
    names = set()
    for code in {function.__code__ for function in functions}:
        if (file := code.co_filename.removeprefix(config.scratch + os.sep)) != code.co_filename:
            names |= {c for c in code.co_consts if type(c) is str and c.startswith(f"{file}:")}
    return sorted(names)


def run_unseen(compiled: set[int]) -> list[str]:
    """The modules that were also run from their text, in which no function leaves a note."""
    return [f"{_files[each]}:{UNSEEN}" for each in compiled & _files.keys()]


def private_overrides(config: Config) -> list[str]:
    """Code outside the commit can call these, so no diff shows whether they are used."""
    prefixes = tuple(folder + os.sep for folder in config.watched)
    modules = [
        (name, vars(module))
        for name, module in list(sys.modules.items())
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(prefixes)
    ]
    found = []
    for name, members in modules:
        for kind in [each for each in members.values() if issubclass(type(each), type)]:
            if kind.__module__ == name:
                counts = Counter(n for base in kind.__mro__ for n in _private_names(base))
                found += [f"{name}.{kind.__name__}.{n}{counts[n]}" for n in counts if counts[n] > 1]
    return sorted(found)


@functools.cache
def _private_names(kind: type) -> list[str]:
    return [name for name in vars(kind) if re.match("_(?!_|abc_impl)", str(name))]


@contextlib.contextmanager
def counting(functions: Collection[str]) -> Iterator[Counter[str]]:
    counts: Counter[str] = Counter()
    wanted = frozenset(functions)

    def note(function: str) -> None:
        _ran.add(function)
        if function in wanted:
            counts[function] += 1
            stack = traceback.walk_stack(sys._getframe())
            if any(CACHES in frame.f_code.co_names for frame, _ in stack):
                counts[CACHES] = 1

    setattr(builtins, NOTE, note if wanted else _ran.add)
    try:
        yield counts
    finally:
        setattr(builtins, NOTE, _ran.add)


def _compiled(path: str, name: str, cache: Path) -> tuple[CodeType, TorchMarks]:
    source = Path(path).read_bytes()
    _files[hash_of_source(source)] = name
    file = cache / hashlib.sha256(b"\0".join([COMPILER, os.fsencode(name), source])).hexdigest()
    with contextlib.suppress(OSError):
        stored = file.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:  # another run may be writing it
            code, *marks = marshal.loads(stored[32:])
            _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
            return code, TorchMarks(*marks)
    tree = ast.parse(source + b"\n#", path)  # which `run_unseen` does not take for the module
    found = marks_of(tree, source, f"{name}:")
    _add_notes(tree, f"{name}:")
    code = compile(tree, path, "exec", dont_inherit=True)
    with contextlib.suppress(OSError):
        content = marshal.dumps((code, *found))
        file.write_bytes(hashlib.sha256(content).digest() + content)
    return code, found


def _add_notes(tree: ast.Module, prefix: str) -> None:
    for name, node in functions_of(tree).items():
        text = f"{IS_TRACED}() or {NOTE}({prefix + name!r})"
        is_cached = any(CACHING.search(ast.unparse(each)) for each in node.decorator_list)
        note = ast.parse(f"{text} or {CACHES}" if is_cached else text).body[0]
        for each in ast.walk(note):
            ast.copy_location(each, node.body[0])
        node.body.insert(0 if ast.get_docstring(node) is None else 1, note)
