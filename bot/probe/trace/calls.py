"""Records which of the commit's statements run.

A tracer would slow all of torch. Instead each of the commit's modules is compiled with a note
before each statement. Its source, line numbers and results stay as they are.
"""

import _imp
import ast
import builtins
import contextlib
import hashlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import traceback
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch

from ..memory import remembered
from ..protocol import Config
from .functions import Statement, functions_of, statements_of
from .reads import hash_of_source
from .torch_mentions import TorchMentions, mentions_in

# Dynamo knows the first of these to be true, so it never traces the second into a graph.
IS_TRACED, NOTE = "__drpte_is_traced__", "__drpte_ran__"
# A function's first note gives its name. The others give its key plus the statement's number.
NOTE_NUMBER, NUMBER_BITS = "__drpte_reached__", 20
CACHES = "__drpte_caches__"  # named by each function that a decorator caches
CACHING = re.compile(r"cache(?!d_property)|memo", re.IGNORECASE)
SOURCES = sorted(Path(__file__).parent.glob("*.py"))
COMPILER = importlib.util.MAGIC_NUMBER + b"".join(file.read_bytes() for file in SOURCES)

Ran = dict[str, int]  # by function: bit n is set if its statement n ran

_ran: set[str] = set()
_reached: set[int] = set()
_aside: Ran = defaultdict(int)  # these ran too, since the last drain
_names: dict[int, str] = {}  # each function, by its key
_files: dict[int, str] = {}  # each module, by the hash of its source
_mentions = TorchMentions({}, set(), set())  # of all that has been imported


def record(config: Config) -> None:
    """Call it before any of the commit's code is imported."""
    vars(builtins).update({IS_TRACED: torch.compiler.is_dynamo_compiling, NOTE: _ran.add})
    vars(builtins).update({NOTE_NUMBER: _reached.add, CACHES: None})
    prefixes = tuple(folder + os.sep for folder in config.watched)
    loader_class: Any = importlib.machinery.SourceFileLoader
    original = loader_class.get_code

    def get_code(loader: Any, module: str) -> Any:
        name = loader.path.removeprefix(config.scratch + os.sep)
        if not loader.path.startswith(prefixes):
            return original(loader, module)
        if re.search(config.test_code, name):
            _mentions.statements.add(hashlib.sha256(Path(loader.path).read_bytes()).hexdigest())
            return original(loader, module)
        _ran.add(f"{name}:")
        code, found = _compiled(loader.path, name, Path(config.code_cache))
        _names.update({_key(each): each for each in (f"{name}:", *found.functions)})
        _mentions.functions.update(found.functions)
        _mentions.naming_torch.update(found.naming_torch)
        _mentions.statements.update(found.statements)
        return code

    loader_class.get_code = get_code


def drain() -> list[str]:
    """What has run since the last call, in the form of `Touched.functions`."""
    set_aside()
    ran = [f"{name}@{statements:x}" for name, statements in _aside.items()]
    _aside.clear()
    return ran


def set_aside() -> Ran:
    """Returns what has run since the last call, and keeps it for `drain`."""
    ran = defaultdict(int, dict.fromkeys(_taken(_ran), 1))
    for note in _taken(_reached):
        key, number = divmod(note, 1 << NUMBER_BITS)
        ran[_names[key]] |= 1 << number
    add_to(_aside, ran)
    return ran


def _taken(notes: set[Any]) -> set[Any]:
    """Another thread can add a note meanwhile, which must not be lost."""
    taken = notes.copy()
    notes -= taken
    return taken


def add_to(whole: Ran, part: Ran) -> None:
    for name, statements in part.items():
        whole[name] = whole.get(name, 0) | statements


def end_imports(config: Config) -> None:
    """What has run by now counts like the modules' own statements.

    So does each plain constant, since a flag in one module can turn on a statement in another.
    """
    _mentions.statements.update(_naming_torch(set_aside()))
    prefixes = tuple(folder + os.sep for folder in config.watched)
    modules = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    constants = sorted(
        f"{members['__name__']}.{name}={value!r}".replace(config.scratch, "")
        for members in modules
        if str(members.get("__file__")).startswith(prefixes)
        for name, value in members.items()
        if _is_plain(value) and not name.startswith("__")
    )
    _mentions.statements.add(
        hashlib.sha256(repr([constants, sorted(_python_kernels())]).encode()).hexdigest()
    )


def _is_plain(value: Any, depth: int = 4) -> bool:
    if type(value) in (tuple, list, set, frozenset, dict):
        members = value.items() if type(value) is dict else value
        return depth > 0 and all(_is_plain(each, depth - 1) for each in members)
    return type(value) in (bool, int, float, str, bytes, type(None))


def _python_kernels() -> Iterator[str]:
    """Whatever made the commit give one of torch's ops a kernel, the kernel itself shows."""
    packets = (getattr(torch.ops.aten, name) for name in list(torch.ops.aten))
    for op in (getattr(packet, name) for packet in packets for name in list(packet)):
        for key, kernel in (op.py_kernels | op.python_key_table).items():
            yield f"{op} {key} {getattr(kernel, '__qualname__', type(kernel))}"


def code_near_torch(ran: Ran, frame: FrameType | None) -> list[str]:
    """Digests of the commit's code that may have changed torch, or has led to this frame."""
    callers: set[str] = set()
    while frame:
        constants = {each for each in frame.f_code.co_consts if type(each) is str}
        callers |= {_mentions.functions[name] for name in constants & _mentions.functions.keys()}
        frame = frame.f_back
    return sorted(_mentions.statements | callers | _naming_torch(ran))


def _naming_torch(ran: Ran) -> set[str]:
    """The statements that ran count too, since a flag from elsewhere can turn one on."""
    return {f"{_mentions.functions[n]}@{ran[n]:x}" for n in ran.keys() & _mentions.naming_torch}


def names_of(functions: Iterable[Any], config: Config) -> list[str]:
    """Names those of the functions that are the commit's own and are not nested."""
    names = set()
    for code in {function.__code__ for function in functions}:
        if (file := code.co_filename.removeprefix(config.scratch + os.sep)) != code.co_filename:
            names |= {c for c in code.co_consts if type(c) is str and c.startswith(f"{file}:")}
    return sorted(names)


def run_unseen(compiled: set[int]) -> list[str]:
    """The modules that were also run from their text, in which no function leaves a note."""
    return [f"{_files[each]}:*" for each in compiled & _files.keys()]


@contextlib.contextmanager
def counting(statements: Collection[str]) -> Iterator[Counter[str]]:
    """Each statement is given as "path:function@number"."""
    counts: Counter[str] = Counter()
    wanted: dict[str | int, str] = {}  # by their notes
    for statement in statements:
        function, _, number = statement.rpartition("@")
        key = _key(function) << NUMBER_BITS
        wanted[key + int(number) if int(number) else function] = statement

    def count(note: Any) -> None:
        (_ran if type(note) is str else _reached).add(note)
        if note in wanted:
            counts[wanted[note]] += 1
            stack = traceback.walk_stack(sys._getframe())
            if any(CACHES in frame.f_code.co_names for frame, _ in stack):
                counts[CACHES] = 1

    vars(builtins).update({NOTE if type(note) is str else NOTE_NUMBER: count for note in wanted})
    try:
        yield counts
    finally:
        vars(builtins).update({NOTE: _ran.add, NOTE_NUMBER: _reached.add})


def _compiled(path: str, name: str, cache: Path) -> tuple[CodeType, TorchMentions]:
    source = Path(path).read_bytes()
    _files[hash_of_source(source)] = name

    def compiled() -> tuple[object, ...]:
        tree = ast.parse(source + b"\n#", path)  # which `run_unseen` does not take for the module
        found = mentions_in(tree, source, f"{name}:")
        _add_notes(tree, f"{name}:")
        return compile(tree, path, "exec", dont_inherit=True), *found

    code, *mentions = remembered(cache, b"\0".join([COMPILER, os.fsencode(name), source]), compiled)
    _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
    return code, TorchMentions(*mentions)


def _key(function: str) -> int:
    return int(hashlib.sha256(os.fsencode(function)).hexdigest()[:10], 16)


def _add_notes(tree: ast.Module, prefix: str) -> None:
    functions = functions_of(tree)
    for name, owner in {"": tree, **functions}.items():
        first = _key(prefix + name) << NUMBER_BITS
        statements = list(enumerate(statements_of(owner), first))
        _put_before([(each, _note(NOTE_NUMBER, number)) for number, each in statements[1:]])
    for name, node in functions.items():
        is_cached = any(CACHING.search(ast.unparse(each)) for each in node.decorator_list)
        note = _note(NOTE, prefix + name, *[CACHES] * is_cached)
        node.body.insert(0 if ast.get_docstring(node) is None else 1, _at(node.body[0], note))


def _put_before(notes: list[tuple[Statement, ast.stmt]]) -> None:
    """Nothing can stand before an `except` or a `case`, so its note opens its body."""
    before = {}
    for (node, _, _), note in notes:
        if not isinstance(node, ast.stmt):
            node.body.insert(0, _at(node.body[0], note))
        else:
            before[node] = _at(node, note)
    for body in {id(each.siblings): each.siblings for each, _ in notes}.values():
        body[:] = [each for node in body for each in (before.get(node), node) if each]


def _note(function: str, value: str | int, *names: str) -> ast.stmt:
    is_traced = ast.Call(ast.Name(IS_TRACED, ast.Load()), [], [])
    call = ast.Call(ast.Name(function, ast.Load()), [ast.Constant(value)], [])
    others = (ast.Name(name, ast.Load()) for name in names)
    return ast.Expr(ast.BoolOp(ast.Or(), [is_traced, call, *others]))


def _at(place: ast.stmt, note: ast.stmt) -> ast.stmt:
    note.lineno = note.end_lineno = place.lineno
    note.col_offset = note.end_col_offset = place.col_offset
    return ast.fix_missing_locations(note)
