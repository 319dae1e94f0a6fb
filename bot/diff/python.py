"""The one reading of a Python file: its blocks, and how an edit changes them.

A block is a function, by its qualified name, or all that lies outside the functions.
"""

import ast
import marshal
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from bot.core.usage import TOP_LEVEL, CodeStretch
from bot.diff.branches import stretches_between
from bot.probe.trace.functions import Function, functions_of

UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
COMPILE = """
import marshal, sys
errors = {}
for path, source in marshal.load(sys.stdin.buffer).items():
    try:
        compile(source, path, "exec", dont_inherit=True)
    except Exception as error:
        errors[path] = f"{error}, in Python {sys.version_info[0]}.{sys.version_info[1]}"
marshal.dump(errors, sys.stdout.buffer)
"""


def parsed(source: bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source)


class Outline:
    """A file's code, without comments or formatting. Raises one of UNREADABLE."""

    def __init__(self, source: bytes) -> None:
        self._tree = parsed(source)
        self.docstrings = _take_docstrings(self._tree)
        if b"__doc__" in source:  # they are then data, which the file may read as it is imported
            self._tree.body.append(ast.Expr(ast.Constant(repr(self.docstrings))))
        self.functions = functions_of(self._tree)
        self.bodies = {name: _take_body(node) for name, node in self.functions.items()}
        self.headers = {name: ast.dump(node) for name, node in self.functions.items()}

    @property
    def code(self) -> str:
        return repr([self.on_import(set()), self.bodies])

    def on_import(self, without: set[str]) -> str:
        """Everything that importing the file evaluates, but for the functions named."""
        return _dump(self._tree, {self.functions.get(name) for name in without})

    def statements(self, without_classes: set[str]) -> str:
        """What lies outside the functions, other than imports and the classes named."""
        left_out = {
            node
            for node in ast.walk(self._tree)
            if isinstance(node, Function | ast.Import | ast.ImportFrom)
            or (isinstance(node, ast.ClassDef) and node.name in without_classes)
        }
        return _dump(self._tree, left_out)

    def methods_beside(self, name: str) -> set[str]:
        """Whoever calls a new method has made an instance, and so has run one of these.

        The set is empty if that does not follow, as for a static method or an inherited `__init__`.
        """
        owner, node = name.rpartition(".")[0], self.functions[name]
        is_plain = not any(isinstance(each, ast.Call) for each in ast.walk(node))  # its header
        is_special = node.decorator_list or node.name.startswith("__") or "#" in name
        if is_special or not is_plain or f"{owner}.__init__" not in self.functions:
            return set()
        return {each for each in self.functions if each.startswith(f"{owner}.")}


class PythonEdit(NamedTuple):
    base_blocks: frozenset[str]  # the changed blocks that the base has
    head_blocks: frozenset[str]
    # By function. Only the tests that ran one of these can notice the edit. None: any test can.
    reach: Mapping[str, Sequence[CodeStretch]] | None = None
    has_new_docstrings: bool = False
    is_wiring: bool = False  # only imports changed, or the order of definitions


def python_edit(old_source: bytes, new_source: bytes) -> PythonEdit:
    try:
        old, new = Outline(old_source), Outline(new_source)
        with warnings.catch_warnings():  # Some errors in a body show only now, and fail the import.
            warnings.simplefilter("ignore")
            compile(new_source, "", "exec", dont_inherit=True)
    except UNREADABLE:
        return PythonEdit(frozenset([TOP_LEVEL]), frozenset([TOP_LEVEL]))
    edited = {name for name, _ in old.bodies.items() ^ new.bodies.items()}
    blocks = edited | {name for name, _ in old.headers.items() ^ new.headers.items()}
    added = new.functions.keys() - old.functions.keys()
    classes = [{name.rpartition(".")[0] for name in each.functions} for each in (old, new)]
    # A class that comes or goes is judged by its methods alone.
    if old.statements(classes[0] ^ classes[1]) != new.statements(classes[0] ^ classes[1]):
        blocks.add(TOP_LEVEL)
    beside = [new.methods_beside(name) for name in added]
    is_confined = all(beside) and old.on_import(set()) == new.on_import(added)
    is_wiring = not (blocks or is_confined)
    blocks |= {TOP_LEVEL} if is_wiring else set()
    reach = {name: [CodeStretch()] for name in edited.union(*beside)}
    if is_confined and (narrow := edited.difference(*beside)):
        with suppress(*UNREADABLE), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            before, after = (functions_of(parsed(each)) for each in (old_source, new_source))
            reach |= {name: stretches_between(before[name], after[name]) for name in narrow}
    return PythonEdit(
        frozenset(blocks & {TOP_LEVEL, *old.functions}),
        frozenset(blocks & {TOP_LEVEL, *new.functions}),
        reach if is_confined else None,
        old.docstrings != new.docstrings,
        is_wiring,
    )


def syntax_errors(sources: Mapping[str, bytes], python: Path) -> dict[str, str]:
    """The measured Python compiles the files, since the grammar grows with each version."""
    if not sources:
        return {}
    command = [str(python), "-ISB", "-Wignore", "-c", COMPILE]
    output = subprocess.check_output(command, input=marshal.dumps(dict(sources), 4))
    return dict(marshal.loads(output))


def _take_docstrings(tree: ast.Module) -> list[tuple[str, str]]:
    scopes = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    found = []
    for node in ast.walk(tree):
        if isinstance(node, scopes) and (text := ast.get_docstring(node, clean=False)) is not None:
            found.append((getattr(node, "name", ""), text))
            del node.body[0]
    return found


def _take_body(function: Function) -> str:
    """Leaves a mark of a generator in its place, since calling one does not run its body."""
    body = "".join(map(ast.dump, function.body))
    yields = "Yield" in body and any(map(_yields, function.body))  # walking is slow
    function.body = [ast.Expr(ast.Yield())] if yields else []
    return body


def _yields(node: ast.AST) -> bool:
    """A `yield` in the body of a nested function is that function's own."""
    nested = [node.body] if isinstance(node, ast.Lambda) else []
    own = {*ast.iter_child_nodes(node)} - {*(node.body if isinstance(node, Function) else nested)}
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(_yields, own))


def _dump(node: Any, left_out: set[Any]) -> str:
    if isinstance(node, list):
        return f"[{' '.join(_dump(each, left_out) for each in node if each not in left_out)}]"
    if isinstance(node, ast.expr):
        return ast.dump(node)
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = (_dump(value, left_out) for _, value in ast.iter_fields(node))
    return f"{type(node).__name__}({' '.join(fields)})"
